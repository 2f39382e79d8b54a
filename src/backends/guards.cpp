// Decides which guards each launch answers for, and words the blame.
#include "backends/guards.h"

#include <algorithm>
#include <cstring>

namespace tensorpass {
namespace {

bool is_disturbed(std::byte byte) { return byte != std::byte{0xff}; }

std::string describe(const Launch& launch) {
  if (!launch.call) return fmt::format("the kernel of '{}' ({})", launch.label, launch.summary);
  const Routine& routine = *launch.call->routine;
  const std::string name = fmt::format("{} '{}'", launch.kernel < 0 ? "callback" : "kernel", routine.name);
  return launch.label.empty() || launch.label == routine.name ? name : fmt::format("{} in '{}'", name, launch.label);
}

std::string describe_tensor(const Program& program, const Launch& launch, size_t tensor) {
  if (launch.call) {
    const Routine& routine = *launch.call->routine;
    const size_t inputs = routine.inputs.size();
    for (size_t index = 0; index <= inputs + routine.outputs.size(); ++index) {
      if (std::cmp_not_equal(launch.arguments[index].index, tensor)) continue;
      if (index < inputs) return fmt::format("its input '{}'", routine.inputs[index].name);
      if (index == inputs + routine.outputs.size()) return "its scratch memory";
      return fmt::format("its output '{}'", routine.outputs[index - inputs].name);
    }
  }
  return fmt::format("the tensor that '{}' makes", program.launches[program.tensors[tensor].first_launch].label);
}

}  // namespace

LaunchFault::LaunchFault(const Launch& launch, const std::string& what)
    : Error(ErrorCode::DeviceFault, describe(launch) + " " + what), launch_(&launch) {}

Guards::Guards(const VulkanDevice& device, const Program& program, const DeviceBuffer& arena,
               std::span<const uint64_t> tensor_byte_offsets, uint32_t slot_count)
    : device_(device),
      program_(program),
      arena_(arena),
      offsets_(tensor_byte_offsets),
      launches_(program.launches.size()),
      slot_count_(slot_count) {
  for (size_t tensor = 0; tensor < program.tensors.size(); ++tensor) {
    if (tensor == program.tallies) continue;  // which must keep its zeros
    const ArenaTensor& lifetime = program.tensors[tensor];
    for (int index = lifetime.first_launch; index <= lifetime.last_launch; ++index) {
      const Launch& launch = program.launches[index];
      const auto is_it = [&](const Argument& argument) {
        return argument.kind == Argument::Kind::TensorOffset && std::cmp_equal(argument.index, tensor);
      };
      if (index == lifetime.first_launch) launches_[index].made.push_back(tensor);
      // A user's code may reach any tensor.
      if (launch.call || std::ranges::any_of(launch.arguments, is_it)) launches_[index].guarded.push_back(tensor);
    }
  }
  for (LaunchGuards& launch : launches_) {
    launch.first_copy = std::exchange(slot_bytes_, slot_bytes_ + 2 * kGuardBytes * launch.guarded.size());
  }
  copies_ = DeviceBuffer(device, slot_bytes_ * slot_count, MemoryKind::Host);
  std::memset(copies(), 0xff, slot_bytes_ * slot_count);
}

uint64_t Guards::size_of(size_t tensor, Symbols symbols) const {
  int64_t bytes = program_.tensors[tensor].bytes.evaluate(symbols);
  // An odd count of halves leaves a spare one in the last word, which belongs to the guard.
  if (const Launch& maker = program_.launches[program_.tensors[tensor].first_launch]; maker.call) {
    size_t index = maker.call->routine->inputs.size();
    for (const RoutineTensor& output : maker.call->routine->outputs) {
      const bool is_it = std::cmp_equal(maker.arguments[index].index, tensor) && output.element == Element::Float16;
      const auto is_odd = [&](const Dim& extent) { return extent.evaluate(symbols) % 2 == 1; };
      if (is_it && std::ranges::all_of(maker.call->shapes[index], is_odd)) bytes -= 2;
      ++index;
    }
  }
  return static_cast<uint64_t>(std::max<int64_t>(bytes, 0));
}

void Guards::begin_frame(uint32_t slot) {
  check_copies(slot, 0, slot_bytes_);
  slot_ = slot;
}

void Guards::check() {
  for (uint32_t age = 1; age <= slot_count_; ++age) check_copies((slot_ + age) % slot_count_, 0, slot_bytes_);
}

void Guards::check(size_t launch) {
  check_copies(slot_, launches_[launch].first_copy, 2 * kGuardBytes * launches_[launch].guarded.size());
}

void Guards::check_copies(uint32_t slot, uint64_t first, uint64_t count) {
  const std::span<std::byte> bytes(copies() + slot * slot_bytes_, slot_bytes_);
  const std::span<std::byte> part = bytes.subspan(first, count);
  const auto disturbed = std::ranges::find_if(part, is_disturbed);
  if (disturbed == part.end()) return;
  const std::vector<std::byte> evidence(bytes.begin(), bytes.end());
  std::ranges::fill(bytes, std::byte{0xff});
  blame(evidence, first + static_cast<uint64_t>(disturbed - part.begin()));
}

void Guards::blame(std::span<const std::byte> slot, uint64_t position) const {
  if (uint32_t running = 0; position < sizeof running) {
    std::memcpy(&running, slot.data(), sizeof running);
    throw LaunchFault(program_.launches.at(running),
                      "began and did not finish\n  if the device was lost, it touched memory that it was not given, or "
                      "ran for too long");
  }
  const auto guards = std::ranges::upper_bound(launches_, position, {}, &LaunchGuards::first_copy) - 1;
  const Launch& launch = program_.launches[guards - launches_.begin()];
  const uint64_t index = (position - guards->first_copy) / kGuardBytes;
  const std::span<const std::byte> guard = slot.subspan(guards->first_copy + index * kGuardBytes, kGuardBytes);
  const bool is_after = index % 2 == 1;
  const auto reach = is_after ? guard.rend() - std::find_if(guard.rbegin(), guard.rend(), is_disturbed)
                              : guard.end() - std::ranges::find_if(guard, is_disturbed);
  throw LaunchFault(launch, fmt::format("wrote {} {} bytes {} of {}\n  check its indices against the tensor's extents",
                                        std::cmp_equal(reach, kGuardBytes) ? "at least" : "up to", reach,
                                        is_after ? "past the end" : "before the start",
                                        describe_tensor(program_, launch, guards->guarded[index / 2])));
}

void Guards::record_poison(VkCommandBuffer commands, size_t launch, Symbols symbols) const {
  const auto& vk = device_.vk();
  device_.barrier(commands, kAnyAccess, kAnyAccess);
  poison(launch, symbols, [&](uint64_t offset, uint64_t bytes) {
    vk.vkCmdFillBuffer(commands, arena_.handle(), offset, bytes, kPoison);
  });
  device_.barrier(commands, kAnyAccess, kAnyAccess);
}

void Guards::record_before(VkCommandBuffer commands, size_t launch, Symbols symbols) const {
  record_poison(commands, launch, symbols);
  device_.vk().vkCmdFillBuffer(commands, copies_.handle(), slot_ * slot_bytes_, sizeof(uint32_t),
                               static_cast<uint32_t>(launch));
  device_.barrier(commands, kAnyAccess, kAnyAccess);
}

void Guards::record_after(VkCommandBuffer commands, size_t launch, Symbols symbols) const {
  const auto& vk = device_.vk();
  device_.barrier(commands, kAnyAccess, kAnyAccess);
  copy_out(launch, symbols, [&](uint64_t from, uint64_t to) {
    const VkBufferCopy region{from, to, kGuardBytes};
    vk.vkCmdCopyBuffer(commands, arena_.handle(), copies_.handle(), 1, &region);
  });
  vk.vkCmdFillBuffer(commands, copies_.handle(), slot_ * slot_bytes_, sizeof(uint32_t), kPoison);
  device_.barrier(commands, kAnyAccess, kHostRead);
}

}  // namespace tensorpass
