// Checks each frame in full before recording any of it, and steps through its bands and splits.
#include "pass/pass.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "backends/onnxruntime/port_data.h"

namespace tensorpass {
namespace {

// As "'color' is 1920x1080".
std::string describe_inputs(const Graph& graph, Symbols symbols) {
  std::vector<std::string> parts;
  for (const Port& port : graph.inputs) {
    const std::vector<int64_t> shape = evaluate_shape(graph[port.value].shape, symbols);
    if (port.kind == PortKind::Image) parts.push_back(fmt::format("'{}' is {}x{}", port.name, shape[3], shape[2]));
    if (port.kind == PortKind::Buffer) parts.push_back(fmt::format("'{}' is {}", port.name, shape));
  }
  return fmt::to_string(fmt::join(parts, " and "));
}

// Each band reads rows that its neighbour writes.
void refuse_shared_images(const FrameBindings& frame) {
  for (const PortBinding& input : frame.inputs) {
    for (const PortBinding& output : frame.outputs) {
      if (input.image.view == VK_NULL_HANDLE || input.image.view != output.image.view) continue;
      fail(ErrorCode::InvalidArgument,
           "one image is both input and output, but the pass runs in bands\n  use two images, or raise the memory "
           "budget");
    }
  }
}

}  // namespace

Pass::Pass(std::shared_ptr<const Platform> platform, std::shared_ptr<const PassModel> model, std::string_view backends,
           const PassOptions& options)
    : platform_(std::move(platform)),
      model_(std::move(model)),
      options_(options),
      selection_(select_backend(*platform_, *model_, backends, options)),
      sizes_(backend().signature()),
      symbols_(sizes_.symbols()),
      states_(model_->inputs().size() + model_->outputs().size()),
      band_states_(states_.size()),
      images_(states_.size()),
      parameters_(model_->inputs().size()) {}

void Pass::reserve(std::span<const PortBinding> largest) {
  FrameSizes sizes(backend().signature());
  if (!sizes.solve(largest)) return;
  Reservation reservation{.symbols = sizes.symbols()};
  std::vector<int64_t> band_symbols = reservation.symbols;
  int64_t band_count = 1;
  if (!backend().can_hold(reservation.symbols)) {
    const Graph& graph = backend().signature().for_inputs;
    try {
      reservation.bands.emplace(graph, reservation.symbols,
                                [&](Symbols symbols) { return backend().can_hold(symbols); });
    } catch (const Error& error) {
      if (error.code() != ErrorCode::Unsupported) throw;
      const uint64_t limit =
          std::min(options_.memory_budget_bytes, platform_->device().physical().max_allocation_bytes);
      fail(ErrorCode::Unsupported,
           "{}: where {}, the tensors do not fit in {} bytes or the kernels' 32-bit indices\n"
           "  nor can it run in bands: {}\n  use a smaller input or a larger memory budget",
           model_->description().path, describe_inputs(graph, reservation.symbols), limit, error.what());
    }
    band_count = reservation.bands->cover(band_symbols).count;
    band_symbols = reservation.bands->largest();
    platform_->log(LogLevel::Info,
                   fmt::format("{} runs in {} bands, to fit in memory", model_->description().path, band_count));
  }
  reservation.workspace = backend().reserve(band_symbols);
  reservation.launches = reservation.workspace->launches();
  arena_bytes_ = reservation.workspace->arena_bytes();
  band_count_ = static_cast<uint32_t>(band_count);
  reservations_.offer(std::move(reservation));
}

void Pass::fit_frame(const Reservation& reservation, const FrameBindings& frame) {
  std::ranges::copy(sizes_.symbols(), symbols_.begin());
  const bool within = std::ranges::equal(symbols_, reservation.symbols, std::less_equal());
  cover_ = within && reservation.bands ? reservation.bands->cover(symbols_) : Bands::Cover();
  if (!within || !reservation.workspace->fits(symbols_)) {
    const Graph& graph = backend().signature().for_inputs;
    fail(ErrorCode::InvalidArgument,
         "{}, but the pass has room only where {}\n  call tp_pass_reserve with the larger size",
         describe_inputs(graph, sizes_.symbols()), describe_inputs(graph, reservation.symbols));
  }
  if (cover_.count > 1) refuse_shared_images(frame);
  size_t index = 0;
  for (const std::span<const PortBinding> side : {frame.inputs, frame.outputs}) {
    for (const PortBinding& port : side) {
      images_[index] = port.image;
      states_[index] = port.state;
      if (!port.state.values.empty()) {
        std::ranges::copy(port.state.values, parameters_[index].begin());
        states_[index].values = std::span(parameters_[index]).first(port.state.values.size());
      }
      ++index;
    }
  }
}

void Pass::end_job() {
  if (phase_ == Phase::AwaitingLaunch || phase_ == Phase::AwaitingResume) {
    fail(ErrorCode::InvalidArgument,
         "the pass's last job is still split\n  launch and resume it, or call tp_pass_cancel");
  }
  phase_ = Phase::Idle;
  current_ = nullptr;
}

Job Pass::begin(VkCommandBuffer commands, const FrameBindings& frame) {
  if (!sizes_.solve(frame.inputs)) return {};
  sizes_.check_room(frame.outputs);
  Reservation* reservation = reservations_.take(frame_count_, options_.frames_in_flight);
  if (reservation == nullptr)
    fail(ErrorCode::InvalidArgument, "the pass has no memory yet\n  call tp_pass_reserve first");
  reservation->workspace->check_health();
  fit_frame(*reservation, frame);

  current_ = reservation;
  const std::span<const ImageBinding> images(images_);
  current_->workspace->bind_images(static_cast<uint32_t>(frame_count_++ % options_.frames_in_flight),
                                   images.first(frame.inputs.size()), images.last(frame.outputs.size()));
  band_ = 0;
  launch_times_.clear();
  return record_bands(commands);
}

Run Pass::band_run() {
  std::ranges::copy(states_, band_states_.begin());
  const std::span<PortState> inputs = std::span(band_states_).first(model_->inputs().size());
  const std::span<PortState> outputs = std::span(band_states_).last(model_->outputs().size());
  if (current_->bands) current_->bands->place(cover_, band_, inputs, outputs);
  return {symbols_, inputs, outputs};
}

// Up to the next split or the end.
Job Pass::record_bands(VkCommandBuffer commands) {
  for (; band_ < cover_.count; ++band_) {
    current_->workspace->record_before_split(commands, band_run());
    if (backend().timelines() != nullptr) {
      phase_ = Phase::AwaitingLaunch;
      return {++split_count_};
    }
  }
  phase_ = Phase::Recorded;
  return {};
}

void Pass::expect(Phase phase, const Job& job, const char* call) const {
  if (phase_ == phase && job.split_value == split_count_) return;
  fail(ErrorCode::InvalidArgument,
       "{} was called out of turn\n  for each split of the latest job, launch once and then resume once", call);
}

void Pass::launch(const Job& job) {
  expect(Phase::AwaitingLaunch, job, "tp_pass_launch");
  phase_ = Phase::Idle;
  try {
    current_->workspace->launch(band_run(), job.split_value);
  } catch (...) {
    current_ = nullptr;
    backend().timelines()->abandon(job.split_value);
    throw;
  }
  phase_ = Phase::AwaitingResume;
}

Job Pass::resume(VkCommandBuffer commands, const Job& job) {
  expect(Phase::AwaitingResume, job, "tp_pass_resume");
  current_->workspace->record_after_split(commands, band_run());
  ++band_;
  return record_bands(commands);
}

void Pass::cancel() {
  if (phase_ == Phase::Idle) return;
  if (backend().timelines() != nullptr && (phase_ != Phase::AwaitingLaunch || band_ != 0)) {
    fail(ErrorCode::InvalidArgument, "a job that has been launched cannot be cancelled\n  resume it to its end");
  }
  --frame_count_;
  phase_ = Phase::Idle;
  current_ = nullptr;
}

void Pass::run_on_host(const FrameBindings& frame) {
  if (platform_->has_device()) {
    fail(ErrorCode::InvalidArgument, "the pass's context has a device\n  use tp_pass_begin, or a context with none");
  }
  if (!sizes_.solve(frame.inputs)) return;
  sizes_.check_room(frame.outputs);
  const Graph& graph = backend().signature().for_inputs;
  std::vector<Tensor> inputs;
  for (const Port& port : graph.inputs) {
    const PortBinding& given = frame.inputs[inputs.size()];
    const Node& node = graph[port.value];
    std::vector<int64_t> shape = evaluate_shape(node.shape, sizes_.symbols());
    if (port.kind == PortKind::Image) {
      inputs.push_back(read_rgba(static_cast<const float*>(given.host_data), shape[3], shape[2]));
    } else {
      const void* data =
          port.kind == PortKind::Buffer ? given.host_data : static_cast<const void*>(given.state.values.data());
      inputs.push_back(read_dense(node.type, std::move(shape), data));
    }
  }
  const std::vector<Tensor> outputs = model_->cpu_network().run_pass(std::move(inputs), sizes_.symbols());
  for (size_t index = 0; index < outputs.size(); ++index) {
    const PortBinding& room = frame.outputs[index];
    if (model_->outputs()[index].kind == PortKind::Image) {
      write_rgba(outputs[index], static_cast<float*>(room.host_data), room.extents[3]);
    } else {
      write_dense(outputs[index], room.host_data);
    }
  }
}

void Pass::collect() {
  if (current_ == nullptr) return;
  if (phase_ != Phase::Recorded) fail(ErrorCode::InvalidArgument, "the pass's last job is still split");
  current_->workspace->check_health();
  launch_times_ = current_->workspace->collect();
}

LaunchReport Pass::launch_report(size_t index) const {
  if (index >= launch_count()) {
    fail(ErrorCode::InvalidArgument, "there is no launch {}: the latest frame has {}", index, launch_count());
  }
  const Launch& launch = *current_->launches[index];
  return {launch, launch.flops.evaluate(symbols_), launch.bytes.evaluate(symbols_),
          launch_times_.empty() ? 0 : launch_times_[index]};
}

}  // namespace tensorpass
