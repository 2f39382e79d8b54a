// Turns a StreamCall into the C API's structs.
#include "api/callbacks.h"

#include <algorithm>

#include "api/boundary.h"

namespace tensorpass {
namespace {

static_assert(static_cast<int>(Element::Float16) == TP_ELEMENT_FLOAT16);

std::vector<tp_stream_tensor> public_tensors(const std::vector<StreamTensor>& tensors) {
  std::vector<tp_stream_tensor> result;
  for (const StreamTensor& tensor : tensors) {
    if (tensor.shape.size() > TP_MAX_RANK) {
      fail(ErrorCode::Unsupported, "'{}' has {} axes, and a callback takes {}", tensor.declared.name,
           tensor.shape.size(), +TP_MAX_RANK);
    }
    result.push_back({tensor.declared.name.c_str(),
                      reinterpret_cast<void*>(tensor.address),
                      static_cast<tp_element_type>(tensor.declared.element),
                      {static_cast<uint32_t>(tensor.shape.size())}});
    std::ranges::copy(tensor.shape, result.back().shape.extents);
  }
  return result;
}

void call_host(const std::string& name, tp_stream_callback function, void* user_data, const StreamCall& call) {
  const std::vector<tp_stream_tensor> inputs = public_tensors(call.inputs);
  const std::vector<tp_stream_tensor> outputs = public_tensors(call.outputs);
  const tp_stream_call given{.stream = call.stream,
                             .inputs = inputs.data(),
                             .input_count = static_cast<uint32_t>(inputs.size()),
                             .outputs = outputs.data(),
                             .output_count = static_cast<uint32_t>(outputs.size()),
                             .scratch = reinterpret_cast<void*>(call.scratch_address),
                             .scratch_bytes = call.scratch_bytes,
                             .parameters = call.parameters.data(),
                             .parameter_count = static_cast<uint32_t>(call.parameters.size())};
  if (const char* complaint = function(user_data, &given)) {
    fail(ErrorCode::DeviceFault, "the callback '{}' failed: {}", name, complaint);
  }
}

}  // namespace

std::map<std::string, StreamFunction> read_callbacks(const tp_pass_desc& desc) {
  std::map<std::string, StreamFunction> functions;
  for (size_t index = 0; index < desc.callback_count; ++index) {
    const tp_callback& given = read_sized(desc.callbacks, "desc.callbacks", index);
    if (given.name == nullptr || given.function == nullptr) {
      fail(ErrorCode::InvalidArgument, "each of `desc.callbacks` needs a `name` and a `function`");
    }
    functions[given.name] = [name = std::string(given.name), function = given.function, user_data = given.user_data](
                                const StreamCall& call) { call_host(name, function, user_data, call); };
  }
  return functions;
}

}  // namespace tensorpass
