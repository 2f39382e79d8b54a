// A model on a back end, and the protocol by which a host puts it into a frame. tensorpass.h states the contract.
#pragma once

#include <atomic>
#include <memory>
#include <string_view>
#include <vector>

#include "pass/ports.h"
#include "pass/reservations.h"
#include "pass/selection.h"

namespace tensorpass {

struct Job {
  uint64_t split_value = 0;  // of both timelines; 0 if there is no split
};

struct LaunchReport {
  const Launch& launch;
  int64_t flops = 0, bytes = 0;
  double milliseconds = 0;
};

class Pass {
 public:
  Pass(std::shared_ptr<const Platform> platform, std::shared_ptr<const PassModel> model, std::string_view backends,
       const PassOptions& options);

  const PassModel& model() const { return *model_; }
  const Selection& selection() const { return selection_; }
  // Of the latest reservation.
  uint64_t arena_bytes() const { return arena_bytes_; }
  uint32_t band_count() const { return band_count_; }

  void reserve(std::span<const PortBinding> largest);

  // Comes before each begin(), so that the last job cannot be cancelled after a frame is refused.
  void end_job();
  Job begin(VkCommandBuffer commands, const FrameBindings& frame);
  void launch(const Job& job);
  Job resume(VkCommandBuffer commands, const Job& job);
  void cancel();

  void run_on_host(const FrameBindings& frame);

  void collect();
  size_t launch_count() const { return current_ != nullptr ? current_->launches.size() : 0; }
  LaunchReport launch_report(size_t index) const;

 private:
  enum class Phase : uint8_t { Idle, Recorded, AwaitingLaunch, AwaitingResume };

  Backend& backend() const { return *selection_.backend; }
  void fit_frame(const Reservation& reservation, const FrameBindings& frame);
  void expect(Phase phase, const Job& job, const char* call) const;
  Run band_run();
  Job record_bands(VkCommandBuffer commands);

  std::shared_ptr<const Platform> platform_;
  std::shared_ptr<const PassModel> model_;
  PassOptions options_;
  Selection selection_;
  Reservations reservations_;
  std::atomic<uint64_t> arena_bytes_ = 0;
  std::atomic<uint32_t> band_count_ = 1;

  // The latest job. The vectors have their sizes from the start.
  Phase phase_ = Phase::Idle;
  uint64_t frame_count_ = 0, split_count_ = 0;
  Reservation* current_ = nullptr;
  FrameSizes sizes_;
  std::vector<int64_t> symbols_;  // of a band
  Bands::Cover cover_;
  int64_t band_ = 0;
  std::vector<PortState> states_, band_states_;  // of the inputs, then the outputs
  std::vector<ImageBinding> images_;
  std::vector<std::array<float, kMaxParameterValues>> parameters_;
  std::vector<double> launch_times_;
};

}  // namespace tensorpass
