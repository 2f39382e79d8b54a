// Records a program's launches with their barriers, timestamps, poison and guards.
#include "backends/workspace.h"

#include <algorithm>
#include <random>

#include "backends/cuda/stream_detour.h"
#include "backends/onnxruntime/cpu_detour.h"
#include "base/half.h"
#include "base/median.h"
#include "base/stopwatch.h"

namespace tensorpass {
namespace {

constexpr int kTimingRuns = 7;
constexpr double kWarmUpMilliseconds = 500;  // the GPU's clocks fall while kernels compile

// Halves between -1 and 1. Constant data would flatter the kernels: it draws less power, so the clock runs faster.
std::vector<uint8_t> random_activations() {
  std::minstd_rand random;  // NOLINT(cert-msc32-c,cert-msc51-cpp,bugprone-random-generator-seed): any sequence will do
  std::uniform_real_distribution<float> uniform(-1, 1);
  std::vector<uint8_t> bytes(size_t{1} << 20);
  for (size_t index = 0; index < bytes.size(); index += 2) {
    const uint16_t half = to_half(uniform(random));
    bytes[index] = static_cast<uint8_t>(half);
    bytes[index + 1] = static_cast<uint8_t>(half >> 8);
  }
  return bytes;
}

bool reads_ports(const Launch& launch) { return launch.stage != Stage::Network || launch.call; }

}  // namespace

ArenaLayout plan_arena(const Program& program, Symbols symbols, const PassOptions& options) {
  return lay_out_arena(arena_requests(program, symbols), options.debug ? kGuardBytes : 0);
}

Workspace::Workspace(const Platform& platform, std::shared_ptr<const LoadedProgram> loaded, Symbols largest,
                     PassOptions options, const Timelines* timelines)
    : loaded_(std::move(loaded)),
      device_(loaded_->device()),
      options_(std::move(options)),
      splits_(find_splits(program(), loaded_->route())),
      parts_{{0, program().launches.size()}},
      layout_(plan_arena(program(), largest, options_)),
      arena_(device_, layout_.bytes, loaded_->route() == CudaRoute::Stream ? MemoryKind::Exported : MemoryKind::Device),
      dispatches_(program().launches.size()),
      prepared_symbols_(largest.size()) {
  for (const ArenaTensor& tensor : program().tensors) capacities_.push_back(tensor.bytes.evaluate(largest));
  for (const Split& split : splits_) {
    parts_.back().end = split.launches.first;
    parts_.push_back({split.launches.end, program().launches.size()});
  }
  prepare_network(largest);
  create_descriptor_sets();
  if (options_.debug) guards_.emplace(device_, program(), arena_, layout_.byte_offsets, options_.frames_in_flight);
  create_detours(platform, largest, timelines);
  if (options_.time_launches) create_timestamps();
}

void Workspace::create_detours(const Platform& platform, Symbols largest, const Timelines* timelines) {
  if (splits_.empty()) return;
  const DetourContext context{
      platform, *loaded_, options_, *timelines, arena_, layout_.byte_offsets, largest, guards_ ? &*guards_ : nullptr};
  std::vector<LaunchRange> on_stream;
  for (const Split& split : splits_) {
    if (!split.on_cpu) on_stream.push_back(split.launches);
  }
  std::vector<std::unique_ptr<Detour>> streamed = make_stream_detours(context, on_stream);
  auto next = streamed.begin();
  for (const Split& split : splits_) {
    detours_.push_back(split.on_cpu ? make_cpu_detour(context, split.launches.first) : std::move(*next++));
  }
}

void Workspace::create_timestamps() {
  if (device_.physical().queue_families[device_.queue_family()].timestampValidBits == 0) {
    fail(ErrorCode::Unavailable, "launches cannot be timed: queue family {} has no timestamps", device_.queue_family());
  }
  timestamps_ = {device_.handle(), device_.vk().vkCreateQueryPool, device_.vk().vkDestroyQueryPool,
                 VkQueryPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                       .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                       .queryCount = static_cast<uint32_t>(program().launches.size() + parts_.size())},
                 "create a query pool"};
}

void Workspace::create_descriptor_sets() {
  if (loaded_->image_slots().empty()) return;
  const uint32_t count = options_.frames_in_flight;
  std::vector<VkDescriptorPoolSize> sizes;
  for (const VkDescriptorSetLayoutBinding& slot : loaded_->image_slots()) sizes.push_back({slot.descriptorType, count});
  pool_ = {device_.handle(), device_.vk().vkCreateDescriptorPool, device_.vk().vkDestroyDescriptorPool,
           VkDescriptorPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                      .maxSets = count,
                                      .poolSizeCount = static_cast<uint32_t>(sizes.size()),
                                      .pPoolSizes = sizes.data()},
           "create a descriptor pool"};
  const std::vector<VkDescriptorSetLayout> layouts(count, loaded_->set_layout());
  const VkDescriptorSetAllocateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                         .descriptorPool = pool_.get(),
                                         .descriptorSetCount = count,
                                         .pSetLayouts = layouts.data()};
  sets_.resize(count);
  check_vulkan(device_.vk().vkAllocateDescriptorSets(device_.handle(), &info, sets_.data()),
               "allocate descriptor sets");
}

void Workspace::check_health() const {
  for (const auto& detour : detours_) detour->check_health();
}

bool Workspace::fits(Symbols symbols) const {
  if (std::ranges::equal(symbols, prepared_symbols_)) return true;
  return std::ranges::equal(program().tensors, capacities_, [&](const ArenaTensor& tensor, int64_t capacity) {
    return tensor.bytes.evaluate(symbols) <= capacity;
  });
}

void Workspace::begin_frame(uint32_t slot) {
  if (guards_) guards_->begin_frame(slot);
}

void Workspace::bind_images(uint32_t slot, std::span<const ImageBinding> inputs,
                            std::span<const ImageBinding> outputs) {
  if (sets_.empty()) return;
  images_ = sets_[slot];
  const size_t input_count = loaded_->input_count();
  for (const VkDescriptorSetLayoutBinding& place : loaded_->image_slots()) {
    const ImageBinding& image =
        place.binding < input_count ? inputs[place.binding] : outputs[place.binding - input_count];
    const VkDescriptorImageInfo info{.imageView = image.view, .imageLayout = image.layout};
    const VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                     .dstSet = images_,
                                     .dstBinding = place.binding,
                                     .descriptorCount = 1,
                                     .descriptorType = place.descriptorType,
                                     .pImageInfo = &info};
    device_.vk().vkUpdateDescriptorSets(device_.handle(), 1, &write, 0, nullptr);
  }
}

FrameState Workspace::frame_state(const Run& run) const {
  return {run.symbols, arena_.address(),  loaded_->constants_address(), layout_.byte_offsets, run.inputs,
          run.outputs, run.report_address};
}

void Workspace::prepare_network(Symbols symbols) {
  const FrameState frame = frame_state({symbols});
  for (const LaunchRange& part : parts_) {
    for (size_t index = part.first; index < part.end; ++index) {
      const Launch& launch = program().launches[index];
      if (!reads_ports(launch)) dispatches_[index] = prepare_dispatch(launch, frame);
    }
  }
  std::ranges::copy(symbols, prepared_symbols_.begin());
}

void Workspace::record_part(VkCommandBuffer commands, const Run& run, size_t part) {
  part == 0 ? record_prologue(commands) : detours_[part - 1]->record_return(commands, run);
  record_launches(commands, run, part);
  if (part < detours_.size()) {
    detours_[part]->record_departure(commands, run);
  } else if (program().tallies) {
    device_.barrier(commands, kComputeAccess, kHostRead);
  }
}

void Workspace::record_prologue(VkCommandBuffer commands) {
  const std::optional<size_t> tallies = program().tallies;
  if (!tallies || std::exchange(tallies_are_clear_, true)) return;
  device_.barrier(commands, kAnyAccess, kAnyAccess);
  device_.vk().vkCmdFillBuffer(commands, arena_.handle(), layout_.byte_offsets[*tallies], capacities_[*tallies], 0);
  device_.barrier(commands, kAnyAccess, kAnyAccess);
}

void Workspace::record_launches(VkCommandBuffer commands, const Run& run, size_t part) {
  const LaunchRange range = parts_[part];
  auto query = static_cast<uint32_t>(range.first + part);
  const auto timestamp = [&] {
    if (!options_.time_launches) return;
    device_.vk().vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, timestamps_.get(), query++);
  };
  if (options_.time_launches) {
    device_.vk().vkCmdResetQueryPool(commands, timestamps_.get(), query,
                                     static_cast<uint32_t>(range.end - range.first + 1));
  }
  timestamp();
  const FrameState frame = frame_state(run);
  if (!std::ranges::equal(run.symbols, prepared_symbols_)) prepare_network(run.symbols);
  for (size_t index = range.first; index < range.end; ++index) {
    if (const Launch& launch = program().launches[index]; run.includes(launch)) {
      // The first launch follows the last one of the run before. The driver counts a CUDA kernel as a compute shader.
      device_.barrier(commands, kComputeAccess, kComputeAccess);
      if (reads_ports(launch)) dispatches_[index] = prepare_dispatch(launch, frame);
      if (guards_) guards_->record_before(commands, index, run.symbols);
      loaded_->record(commands, index, dispatches_[index], images_);
      if (guards_) guards_->record_after(commands, index, run.symbols);
    }
    timestamp();
  }
}

std::vector<double> Workspace::launch_times() const {
  std::vector<double> milliseconds(program().launches.size());
  for (const auto& detour : detours_) detour->report_times(milliseconds);
  for (size_t part = 0; part < parts_.size() && options_.time_launches; ++part) {
    const LaunchRange& range = parts_[part];
    std::vector<uint64_t> ticks(range.end - range.first + 1);
    const VkResult result = device_.vk().vkGetQueryPoolResults(
        device_.handle(), timestamps_.get(), static_cast<uint32_t>(range.first + part),
        static_cast<uint32_t>(ticks.size()), ticks.size() * sizeof(uint64_t), ticks.data(), sizeof(uint64_t),
        VK_QUERY_RESULT_64_BIT);
    if (result == VK_NOT_READY) fail(ErrorCode::InvalidArgument, "the latest frame has not finished");
    check_vulkan(result, "read timestamps");
    for (size_t index = 0; index + 1 < ticks.size(); ++index) {
      milliseconds[range.first + index] = static_cast<double>(ticks[index + 1] - ticks[index]) *
                                          device_.physical().properties.limits.timestampPeriod / 1e6;
    }
  }
  return milliseconds;
}

std::vector<double> Workspace::collect() {
  if (guards_) guards_->check();
  return launch_times();
}

void Workspace::rehearse(Symbols symbols) {
  const Run run{.symbols = symbols, .rehearsal = true};
  for (size_t part = 0; part < parts_.size(); ++part) {
    device_.run([&](VkCommandBuffer commands) { record_launches(commands, run, part); });
    // The arena's ownership is not transferred: only the time matters here.
    if (part < detours_.size()) detours_[part]->run_now(run);
  }
}

void Workspace::run_alone(Run run, size_t launch) {
  run.only = &program().launches[launch];
  const auto part = static_cast<size_t>(
      std::ranges::count_if(splits_, [&](const Split& split) { return split.launches.end <= launch; }));
  if (launch < parts_[part].end) {
    try {
      device_.run([&](VkCommandBuffer commands) { record_launches(commands, run, part); });
    } catch (const Error& error) {
      if (error.code() != ErrorCode::DeviceFault) throw;
      throw LaunchFault(*run.only, fmt::format("faulted: {}", error.what()));
    }
  } else {
    device_.run([&](VkCommandBuffer commands) { detours_[part]->record_departure(commands, run); });
    detours_[part]->run_now(run);
    device_.run([&](VkCommandBuffer commands) { detours_[part]->record_return(commands, run); });
  }
  guards_->check(launch);
}

void Workspace::copy_tensor(size_t tensor, Symbols symbols, const DeviceBuffer& destination) const {
  const int64_t bytes = program().tensors[tensor].bytes.evaluate(symbols);
  if (bytes <= 0) return;
  const VkBufferCopy region{layout_.byte_offsets[tensor], 0, static_cast<uint64_t>(bytes)};
  device_.run([&](VkCommandBuffer commands) {
    device_.vk().vkCmdCopyBuffer(commands, arena_.handle(), destination.handle(), 1, &region);
  });
}

std::vector<double> Workspace::time_network(Symbols symbols) {
  fill_buffer(device_, arena_, random_activations());
  const Stopwatch stopwatch;
  while (!device_.physical().is_software() && stopwatch.milliseconds() < kWarmUpMilliseconds) rehearse(symbols);
  std::vector<std::vector<double>> samples(program().launches.size());
  for (int repeat = 0; repeat < kTimingRuns; ++repeat) {
    rehearse(symbols);
    size_t launch = 0;
    for (const double milliseconds : launch_times()) samples[launch++].push_back(milliseconds);
  }
  std::vector<double> medians(samples.size());
  std::ranges::transform(samples, medians.begin(), median<double>);
  return medians;
}

}  // namespace tensorpass
