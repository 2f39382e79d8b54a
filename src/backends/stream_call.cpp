// Reads a call's tensors and parameters out of its launch.
#include "backends/stream_call.h"

#include <bit>

namespace tensorpass {

StreamCall make_stream_call(void* stream, const Launch& launch, Symbols symbols, const Dispatch& dispatch,
                            const std::function<uint64_t(size_t)>& address_of) {
  const op::Call& call = *launch.call;
  size_t next = 0;
  const auto take_tensors = [&](const std::vector<RoutineTensor>& declared) {
    std::vector<StreamTensor> tensors;
    for (const RoutineTensor& tensor : declared) {
      tensors.push_back({tensor, address_of(next), evaluate(call.shapes[next], symbols)});
      ++next;
    }
    return tensors;
  };
  StreamCall result{stream, take_tensors(call.routine->inputs), take_tensors(call.routine->outputs), address_of(next++),
                    static_cast<uint64_t>(call.scratch_bytes.evaluate(symbols))};
  for (; next < launch.arguments.size(); ++next) {
    result.parameters.push_back(std::bit_cast<float>(dispatch.arguments[kAddressWords + next]));
  }
  return result;
}

}  // namespace tensorpass
