// Rewrites a model's bytes for another runtime, which would hold it to the shapes that it declares.
#include <algorithm>

#include "model/onnx/baked_sizes.h"
#include "model/onnx/wire.h"

namespace tensorpass::onnx {
namespace {

std::string without_shape(const Field& value) {
  const auto in_tensor_type = [](const Field& field) {
    return field.number == kTensorTypeElement ? field.encoded : "";
  };
  const auto in_type = [&](const Field& field) {
    if (field.number != kTypeTensor) return std::string(field.encoded);
    return encode_bytes(kTypeTensor, map_fields(field.bytes(), in_tensor_type));
  };
  return encode_bytes(value.number, map_fields(value.bytes(), [&](const Field& field) {
                        return field.number == kValueType ? encode_bytes(kValueType, map_fields(field.bytes(), in_type))
                                                          : std::string(field.encoded);
                      }));
}

// The node, reading a new initializer in place of one input; then that initializer.
std::string overridden(const Field& node, const Override& change, const std::string& name) {
  size_t input = 0;
  const std::string changed = map_fields(node.bytes(), [&](const Field& field) {
    const bool replaced = field.number == kNodeInput && input++ == change.input;
    return replaced ? encode_bytes(kNodeInput, name) : std::string(field.encoded);
  });
  std::string tensor = encode_integer(kTensorDims, std::ssize(change.values)) +
                       encode_integer(kTensorType, static_cast<int64_t>(ElementType::Int64)) +
                       encode_bytes(kTensorName, name);
  for (const Dim& value : change.values) tensor += encode_integer(kTensorInt64s, value.evaluate({}));
  return encode_bytes(kGraphNode, changed) + encode_bytes(kGraphInitializer, tensor);
}

}  // namespace

bool declares_shapes(const Model& model, std::span<const std::vector<int64_t>> input_shapes) {
  const auto fits = [](const DeclaredDim& dim, int64_t extent) { return dim.extent.value_or(extent) == extent; };
  return std::ranges::equal(model.inputs, input_shapes, [&](const TensorSignature& input, const Integers& shape) {
    return !input.shape || std::ranges::equal(*input.shape, shape, fits);
  });
}

std::string bytes_for_shapes(const Model& model, std::span<const std::vector<int64_t>> input_shapes) {
  const bool resized = !input_shapes.empty() && !declares_shapes(model, input_shapes);
  const std::vector<Override> overrides = resized ? find_overrides(model, input_shapes) : std::vector<Override>{};
  ptrdiff_t next_node = 0;
  const auto in_graph = [&](const Field& field) {
    if (field.number == kGraphValueInfo) return std::string();
    if (field.number == kGraphOutput || (field.number == kGraphInput && resized)) return without_shape(field);
    if (field.number != kGraphNode) return std::string(field.encoded);
    const ptrdiff_t index = next_node++;
    const auto change = std::ranges::find(
        overrides, index, [&](const Override& each) { return each.node - model.proto->graph.nodes.data(); });
    if (change == overrides.end()) return std::string(field.encoded);
    return overridden(field, *change, fmt::format("tensorpass:sizes:{}", index));
  };
  return map_fields(model.proto->bytes, [&](const Field& field) {
    if (field.number != kModelGraph) return std::string(field.encoded);
    return encode_bytes(kModelGraph, map_fields(field.bytes(), in_graph));
  });
}

}  // namespace tensorpass::onnx
