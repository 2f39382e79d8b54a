// Checks each frame in full before recording any of it, and steps through its bands and splits.
#include "pass/pass.h"

#include <algorithm>

namespace tensorpass {
namespace {

bool overlap(const PortBinding& a, const PortBinding& b) {
  const auto meet = [](int64_t first, int64_t first_size, int64_t second, int64_t second_size) {
    return first < second + second_size && second < first + first_size;
  };
  return meet(a.state.origin_x, a.extents[3], b.state.origin_x, b.extents[3]) &&
         meet(a.state.origin_y, a.extents[2], b.state.origin_y, b.extents[2]);
}

// Each band reads rows that its neighbour writes. Two views tell nothing of whether they are of one image.
void refuse_shared_images(const FrameBindings& frame) {
  for (const PortBinding& input : frame.inputs) {
    for (const PortBinding& output : frame.outputs) {
      if (input.image.view == VK_NULL_HANDLE || output.image.view == VK_NULL_HANDLE || !overlap(input, output))
        continue;
      if (input.image.image == VK_NULL_HANDLE || output.image.image == VK_NULL_HANDLE) {
        fail(ErrorCode::InvalidArgument,
             "the pass runs in bands, and so must know that no output is also an input\n"
             "  set each binding's `image`, or raise the memory budget");
      }
      if (input.image.image != output.image.image) continue;
      fail(ErrorCode::InvalidArgument,
           "one image is both input and output, but the pass runs in bands\n  use two images, or raise the memory "
           "budget");
    }
  }
}

}  // namespace

Build& Pass::start_frame() {
  if (phase_ == Phase::AwaitingLaunch || phase_ == Phase::AwaitingResume) {
    fail(ErrorCode::InvalidArgument,
         "the pass's last job is still split\n  launch and resume it, or call tp_pass_cancel");
  }
  phase_ = Phase::Idle;
  reservation_ = preparer_.take(frame_count_);
  build_ = reservation_ != nullptr ? reservation_->build : preparer_.latest().build;
  return *build_;
}

void Pass::fit_frame(const FrameBindings& frame) {
  FrameScratch& scratch = build_->frame;
  std::ranges::copy(scratch.sizes.symbols(), scratch.band_symbols.begin());
  const bool within = std::ranges::equal(scratch.band_symbols, reservation_->symbols, std::less_equal());
  cover_ = within && reservation_->bands ? reservation_->bands->cover(scratch.band_symbols) : Bands::Cover();
  if (!within || !workspace().fits(scratch.band_symbols)) {
    fail(ErrorCode::InvalidArgument,
         "{}, but the pass has room only where {}\n  call tp_pass_reserve with the larger size",
         scratch.sizes.describe(scratch.sizes.symbols()), scratch.sizes.describe(reservation_->symbols));
  }
  if (cover_.count > 1) refuse_shared_images(frame);
}

void Pass::take_ports(const FrameBindings& frame) {
  FrameScratch& scratch = build_->frame;
  for (size_t index = 0; index < frame.inputs.size(); ++index) {
    const PortBinding& port = frame.inputs[index];
    scratch.input_images[index] = port.image;
    scratch.states.inputs[index] = port.state;
    std::ranges::copy(port.state.values, scratch.parameters[index].begin());
    scratch.states.inputs[index].values = std::span(scratch.parameters[index]).first(port.state.values.size());
  }
  std::ranges::transform(frame.outputs, scratch.output_images.begin(), &PortBinding::image);
  std::ranges::transform(frame.outputs, scratch.states.outputs.begin(), &PortBinding::state);
  report_address_ = build_->watch.begin_frame(frame_count_);
  reservation_->history->bind(scratch.sizes.symbols(), frame, scratch.states);
  workspace().bind_images(static_cast<uint32_t>(frame_count_++ % preparer_.frames_in_flight()), scratch.input_images,
                          scratch.output_images);
}

Job Pass::begin(VkCommandBuffer commands, const FrameBindings& frame) {
  if (reservation_ != nullptr && frame.reset) reservation_->history->reset();  // even if the frame is empty or refused
  FrameSizes& sizes = build_->frame.sizes;
  if (!sizes.solve(frame.inputs)) return {};
  sizes.check_room(frame.outputs);
  if (reservation_ == nullptr) {
    fail(ErrorCode::InvalidArgument, "the pass has no memory yet\n  call tp_pass_reserve first");
  }
  workspace().check_health();
  fit_frame(frame);
  workspace().begin_frame(static_cast<uint32_t>(frame_count_ % preparer_.frames_in_flight()));
  take_ports(frame);
  band_ = 0;
  part_ = 0;
  launched_ = false;
  launch_times_.clear();
  return record_until_split(commands);
}

Run Pass::band_run() {
  FrameScratch& scratch = build_->frame;
  if (!reservation_->bands)
    return {scratch.band_symbols, scratch.states.inputs, scratch.states.outputs, report_address_};
  PortStates& states = scratch.band_states;
  std::ranges::copy(scratch.states.inputs, states.inputs.begin());
  std::ranges::copy(scratch.states.outputs, states.outputs.begin());
  reservation_->bands->place(cover_, band_, states.inputs, states.outputs);
  return {scratch.band_symbols, states.inputs, states.outputs, report_address_};
}

Job Pass::record_until_split(VkCommandBuffer commands) {
  for (; band_ < cover_.count; ++band_, part_ = 0) {
    workspace().record_part(commands, band_run(), part_);
    if (part_ == workspace().split_count()) continue;
    phase_ = Phase::AwaitingLaunch;
    return {build_->selection.backend->timelines(), ++split_count_};
  }
  phase_ = Phase::Recorded;
  return {};
}

void Pass::expect(Phase phase, uint64_t split_value, const char* call) const {
  if (phase_ == phase && split_value == split_count_) return;
  fail(ErrorCode::InvalidArgument,
       "{} was called out of turn\n  for each split of the latest job, launch once and then resume once", call);
}

void Pass::launch(uint64_t split_value) {
  expect(Phase::AwaitingLaunch, split_value, "tp_pass_launch");
  launched_ = true;
  try {
    workspace().launch(band_run(), part_, split_value);
  } catch (...) {
    drop_job();
    build_->selection.backend->timelines()->abandon(split_value);
    throw;
  }
  phase_ = Phase::AwaitingResume;
}

Job Pass::resume(VkCommandBuffer commands, uint64_t split_value) {
  expect(Phase::AwaitingResume, split_value, "tp_pass_resume");
  ++part_;
  return record_until_split(commands);
}

void Pass::drop_job() {
  phase_ = Phase::Idle;
  reservation_->history->reset();
  workspace().drop_frame();
}

void Pass::cancel() {
  if (!has_job()) return;
  if (launched_) {
    fail(ErrorCode::InvalidArgument, "a job that has been launched cannot be cancelled\n  resume it to its end");
  }
  --frame_count_;
  drop_job();
}

Build& Pass::start_host_frame() {
  if (preparer_.platform().has_device()) {
    fail(ErrorCode::InvalidArgument, "the pass's context has a device\n  use tp_pass_begin, or a context with none");
  }
  build_ = preparer_.latest().build;
  if (!host_run_ || &host_run_->build() != build_.get()) host_run_.emplace(build_);
  return *build_;
}

void Pass::run_on_host(const FrameBindings& frame) {
  if (host_run_->run(frame, frame_count_)) ++frame_count_;
}

void Pass::collect() {
  if (has_job() && phase_ != Phase::Recorded) fail(ErrorCode::InvalidArgument, "the pass's last job is still split");
  if (build_) build_->watch.gather_all();  // also of the frames before an empty or a refused one
  if (!has_job()) return;
  workspace().check_health();
  launch_times_ = workspace().collect();
}

LaunchReport Pass::launch_report(size_t index) const {
  if (index >= launch_count()) {
    fail(ErrorCode::InvalidArgument, "there is no launch {}: the latest frame has {}", index, launch_count());
  }
  const Launch& launch = workspace().program().launches[index];
  const Symbols symbols = build_->frame.band_symbols;
  return {launch, launch.flops.evaluate(symbols), launch.bytes.evaluate(symbols),
          launch_times_.empty() ? 0 : launch_times_[index]};
}

}  // namespace tensorpass
