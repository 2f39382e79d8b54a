// Runs a pass on images and tensors in host memory, with or without a Vulkan device, and times it inside a frame.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kit/recorder.h"
#include "kit/resources.h"

namespace kit {

// The value of one port. An image has the shape {height, width, 4}: rows of RGBA.
struct HostValue {
  std::string name;  // of the port; empty means the port with the same index
  std::vector<int64_t> shape;
  std::vector<float> floats;  // for images, parameters and float buffers
  std::vector<int32_t> ints;  // for integer and Boolean buffers
};

// The place of one port's value on the device: an image, or else a buffer.
struct DeviceValue {
  std::vector<int64_t> shape;
  const GpuImage* image = nullptr;
  const Buffer* buffer = nullptr;
};

// Records what fills a frame's inputs or takes its outputs. Parameters are left out.
using Transfer = std::function<void(Recorder&, std::span<const DeviceValue>)>;

// As in tp_frame.
struct Moment {
  bool reset = false;
  std::array<float, 2> jitter{};
};

struct TimingOptions {
  int frames = 100;
  int warm_up_frames = 10;
  double warm_up_milliseconds = 700;  // of frames before those, on a GPU, whose clocks are slow to rise
  VkFormat image_format = VK_FORMAT_R16G16B16A16_SFLOAT;
};

// All in milliseconds.
struct Timings {
  // For each frame, between GPU timestamps on either side of the pass, so with its bindings and any split. Frames are
  // submitted back to back, two in flight. With no device, by the clock.
  std::vector<double> frame;
  // For each frame, the CPU time in tp_pass_begin and tp_pass_resume. Empty with no device.
  std::vector<double> record;
  // With TP_PASS_TIME_LAUNCHES, each launch's median, in the order of tp::Pass::launches.
  std::vector<double> launches;
  double reserve = 0;  // tp_pass_reserve, with any tuning
  // The CPU time to record and launch a frame whose extent differs from the last; 0 if the inputs cannot shrink.
  double resize = 0;
};

class Runner {
 public:
  // Compiles. `host` and `model` must outlive the runner.
  Runner(const Host& host, const tp::Model& model, const tp::PassDesc& desc = {});
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner();

  tp::Pass& pass() { return pass_; }

  // Gives every output, in port order. Images travel as RGBA32F. Reserves when the sizes differ from the last run's,
  // and fails if tp_pass_collect does.
  std::vector<HostValue> run(std::span<const HostValue> inputs, const Moment& moment = {});
  // The same for values that stay on the device, so that of `inputs` only parameters have data.
  void run_on_device(std::span<const HostValue> inputs, const Moment& moment, const Transfer& fill,
                     const Transfer& take_outputs);
  Timings time(std::span<const HostValue> inputs, const TimingOptions& options = {});

 private:
  class Frame;
  using Shapes = std::map<std::string, std::vector<int64_t>>;  // of the inputs that are not parameters

  // Records, submits and waits.
  void run_recorded(const std::function<void(Recorder&)>& record);
  Frame& frame_for(std::span<const HostValue> inputs, VkFormat image_format);

  const Host& host_;
  const tp::Model& model_;
  tp::Pass pass_;
  bool times_launches_;
  std::unique_ptr<Frame> frame_;
  std::unique_ptr<Recorder> idle_recorder_;  // making one takes a driver longer than a small frame does
  std::optional<Shapes> reserved_;
  double reserve_milliseconds_ = 0;
};

// tp_model_check on these frames, which take the place of those in `desc`.
std::string check_model(const Host& host, const tp::Model& model, std::span<const std::vector<HostValue>> frames,
                        tp::CheckDesc desc = {});

// As "input 'color' has a NaN or an infinity at pixel (5, 7) of frame 0".
std::string describe(const tp::WatchReport& report);

}  // namespace kit
