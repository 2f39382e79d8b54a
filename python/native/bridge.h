// Shows images and buffers to Python as CUDA memory, in the middle of a frame.
#pragma once

#include "kit/runner.h"
#include "python/native/calls.h"

namespace python {

// It is a pass of one callback, so the library does the sharing and the waiting. All the values of one call lie in one
// buffer, and so cost one split. Python sees an image's texels as they are, and a buffer as floats.
class Bridge {
 public:
  // `backend` is the callback's: "cuda-interop", or "cpu".
  Bridge(const kit::Device& device, const std::string& backend);
  Bridge(const Bridge&) = delete;
  Bridge& operator=(const Bridge&) = delete;
  ~Bridge() = default;

  // Calls the Python function "<fill>" with the values as its outputs.
  void fill(kit::Recorder& recorder, std::span<const kit::DeviceValue> values);
  // Calls the Python function "<take>" with the values as its inputs.
  void take(kit::Recorder& recorder, std::span<const kit::DeviceValue> values);

 private:
  struct Part {
    VkDeviceSize byte_offset = 0, bytes = 0;
    View view;  // without its address
  };

  void lay_out(std::span<const kit::DeviceValue> values);
  void record_copies(VkCommandBuffer commands, std::span<const kit::DeviceValue> values) const;
  void cross(kit::Recorder& recorder);
  const char* call(const tp_stream_call& call) const;

  const kit::Device& device_;
  tp::Pass pass_;
  // One for each direction, since a frame may have recorded the one when the other must grow.
  kit::Buffer filled_, taken_;
  VkDeviceSize reserved_bytes_ = 0;
  // Of the crossing that is under way.
  bool fills_ = false;
  std::vector<Part> parts_;
  VkDeviceSize bytes_ = 0;
};

}  // namespace python
