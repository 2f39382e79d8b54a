// A model on a back end, and the protocol by which a host puts it into a frame. tensorpass.h states the contract.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "pass/host_run.h"
#include "pass/preparer.h"

namespace tensorpass {

struct Job {
  const Timelines* timelines = nullptr;
  uint64_t split_value = 0;  // of both timelines; 0 if there is no split
};

struct LaunchReport {
  const Launch& launch;
  int64_t flops = 0, bytes = 0;
  double milliseconds = 0;
};

// Only preparer() is for other threads than the one that records.
class Pass {
 public:
  Pass(std::shared_ptr<const Platform> platform, std::shared_ptr<const PassModel> model, PassRequest request)
      : preparer_(std::move(platform), std::move(model), std::move(request)) {}

  Preparer& preparer() { return preparer_; }
  const Preparer& preparer() const { return preparer_; }

  // Comes before each begin(), and gives the version whose ports that frame is to bind. The last job cannot then be
  // cancelled, even if the frame is refused.
  Build& start_frame();
  Job begin(VkCommandBuffer commands, const FrameBindings& frame);
  void launch(uint64_t split_value);
  Job resume(VkCommandBuffer commands, uint64_t split_value);
  void cancel();

  // For a context with no device, in place of start_frame() and begin().
  Build& start_host_frame();
  void run_on_host(const FrameBindings& frame);

  void collect();
  std::optional<Sighting> poll_watch() { return build_ ? build_->watch.poll() : std::nullopt; }
  size_t launch_count() const { return has_job() ? workspace().program().launches.size() : 0; }
  LaunchReport launch_report(size_t index) const;

 private:
  enum class Phase : uint8_t { Idle, Recorded, AwaitingLaunch, AwaitingResume };

  bool has_job() const { return phase_ != Phase::Idle; }
  Workspace& workspace() const { return *reservation_->workspace; }
  void fit_frame(const FrameBindings& frame);
  void take_ports(const FrameBindings& frame);
  void expect(Phase phase, uint64_t split_value, const char* call) const;
  Run band_run();
  Job record_until_split(VkCommandBuffer commands);
  void drop_job();

  Preparer preparer_;
  std::optional<HostRun> host_run_;

  // The latest frame.
  std::shared_ptr<Build> build_;
  Reservation* reservation_ = nullptr;
  Phase phase_ = Phase::Idle;
  uint64_t frame_count_ = 0, split_count_ = 0, report_address_ = 0;
  Bands::Cover cover_;
  int64_t band_ = 0;
  size_t part_ = 0;  // of the band
  bool launched_ = false;
  std::vector<double> launch_times_;
};

}  // namespace tensorpass
