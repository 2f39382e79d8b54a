// Evaluates a program's sizes, grids and arguments for one frame.
#include <bit>
#include <cstring>

#include "base/error.h"
#include "base/limits.h"
#include "codegen/program.h"
#include "model/routine.h"

namespace tensorpass {
namespace {

constexpr int64_t kMostGroups = 65535;  // along y or z

int64_t most_groups_along_x(const Routine& routine) {
  return routine.kind == RoutineKind::CudaKernel ? INT32_MAX : kMostGroups;
}

uint32_t port_word(const PortState& port, int word) {
  if (!port.values.empty()) return word < std::ssize(port.values) ? std::bit_cast<uint32_t>(port.values[word]) : 0;
  switch (word) {
    case kAddressLow: return static_cast<uint32_t>(port.address);
    case kAddressHigh: return static_cast<uint32_t>(port.address >> 32);
    case kOriginX: return port.origin_x;
    case kOriginY: return port.origin_y;
    case kFirstRow: return port.first_row;
    case kEndRow: return port.end_row;
    default: return port.encode_srgb ? 1 : 0;
  }
}

uint32_t argument_word(const Argument& argument, const FrameState& frame) {
  switch (argument.kind) {
    case Argument::Kind::Extent: return static_cast<uint32_t>(argument.extent.evaluate(frame.symbols));
    case Argument::Kind::TensorOffset: return static_cast<uint32_t>(frame.tensor_byte_offsets[argument.index] / 16);
    case Argument::Kind::Input: return port_word(frame.inputs[argument.index], argument.word);
    case Argument::Kind::Output: return port_word(frame.outputs[argument.index], argument.word);
    case Argument::Kind::Report: return port_word({.address = frame.report_address}, argument.word);
  }
  return 0;
}

}  // namespace

std::vector<ArenaRequest> arena_requests(const Program& program, std::span<const int64_t> symbols) {
  for (const Launch& launch : program.launches) {
    if (launch.groups[1].evaluate(symbols) > kMostGroups || launch.groups[2].evaluate(symbols) > kMostGroups ||
        (launch.call && launch.groups[0].evaluate(symbols) > most_groups_along_x(*launch.call->routine))) {
      fail(ErrorCode::Unsupported,
           "node '{}' has too many rows or images for one launch\n  use a smaller batch or extent", launch.label);
    }
  }
  std::vector<ArenaRequest> requests;
  for (const ArenaTensor& tensor : program.tensors) {
    const int64_t bytes = std::max<int64_t>(tensor.bytes.evaluate(symbols), 0);
    if (bytes >= limits::kTensorBytes) {
      fail(ErrorCode::Unsupported,
           "node '{}' makes a tensor of {} MiB, and the limit is {} MiB\n  use a smaller extent",
           program.launches[tensor.first_launch].label, bytes >> 20, limits::kTensorBytes >> 20);
    }
    requests.push_back({static_cast<uint64_t>(bytes), tensor.first_launch, tensor.last_launch});
  }
  return requests;
}

Dispatch prepare_dispatch(const Launch& launch, const FrameState& frame) {
  Dispatch dispatch;
  for (size_t axis = 0; axis < 3; ++axis) {
    dispatch.groups[axis] = static_cast<uint32_t>(std::max<int64_t>(launch.groups[axis].evaluate(frame.symbols), 0));
  }
  const std::array addresses{frame.arena_address, frame.constants_address};
  std::memcpy(dispatch.arguments.data(), addresses.data(), sizeof addresses);
  uint32_t words = kAddressWords;
  for (const Argument& argument : launch.arguments) dispatch.arguments[words++] = argument_word(argument, frame);
  dispatch.argument_bytes = (words + 1) / 2 * 8;
  return dispatch;
}

}  // namespace tensorpass
