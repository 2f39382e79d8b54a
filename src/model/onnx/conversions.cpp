// Each conversion copies the file field by field, and so keeps all that the importer does not read.
#include "model/onnx/conversions.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/limits.h"
#include "model/onnx/external_data.h"
#include "model/onnx/proto.h"
#include "model/onnx/wire.h"

namespace tensorpass::onnx {
namespace {

constexpr uint64_t kModelFunction = 25, kFunctionNode = 7, kFunctionDefault = 11;
constexpr uint64_t kNodeOutput = 2, kNodeType = 4, kNodeAttribute = 5;
constexpr uint64_t kAttributeName = 1, kAttributeInteger = 3, kAttributeTensor = 5, kAttributeGraph = 6;
constexpr uint64_t kAttributeType = 20, kIntegerAttribute = 2;
constexpr uint64_t kTensorRaw = 9, kTensorExternal = 13, kTensorLocation = 14;

enum class Message : uint8_t { Model, Function, Graph, Node, Attribute, Tensor };

// The kind of message in a field, if it can lead to a tensor.
std::optional<Message> child_of(Message parent, uint64_t number) {
  using enum Message;
  static const std::map<std::pair<Message, uint64_t>, Message> children{
      {{Model, kModelGraph}, Graph},        {{Model, kModelFunction}, Function},
      {{Function, kFunctionNode}, Node},    {{Function, kFunctionDefault}, Attribute},
      {{Graph, kGraphNode}, Node},          {{Graph, kGraphInitializer}, Tensor},
      {{Node, kNodeAttribute}, Attribute},  {{Attribute, kAttributeTensor}, Tensor},
      {{Attribute, kAttributeGraph}, Graph}};
  const auto found = children.find({parent, number});
  return found != children.end() ? std::optional(found->second) : std::nullopt;
}

std::string first_text(std::string_view message, uint64_t number) {
  WireReader reader(message);
  for (Field field; reader.next(field);) {
    if (field.number == number) return field.text();
  }
  return {};
}

std::string tensor_with_weights(std::string_view tensor, ExternalData& files) {
  std::map<std::string, std::string> keys;
  bool is_external = false;
  const std::string rest = map_fields(tensor, [&](const Field& field) {
    if (field.number == kTensorExternal) keys.emplace(first_text(field.bytes(), 1), first_text(field.bytes(), 2));
    if (field.number == kTensorLocation) is_external = field.integer() == 1;
    return field.number == kTensorExternal || field.number == kTensorLocation ? "" : field.encoded;
  });
  return is_external ? rest + encode_bytes(kTensorRaw, files.read(keys)) : rest;
}

// The parser has already bounded the depth.
std::string with_weights(std::string_view message, Message kind, ExternalData& files) {
  if (kind == Message::Tensor) return tensor_with_weights(message, files);
  return map_fields(message, [&](const Field& field) {
    const std::optional<Message> child = child_of(kind, field.number);
    return child ? encode_bytes(field.number, with_weights(field.bytes(), *child, files)) : std::string(field.encoded);
  });
}

template <typename Rewrite>
std::string rewrite_graph(std::string_view model, const Rewrite& rewrite) {
  return map_fields(model, [&](const Field& field) {
    return field.number == kModelGraph ? encode_bytes(kModelGraph, rewrite(field.bytes())) : std::string(field.encoded);
  });
}

std::string cast_node(std::string_view from, std::string_view to, ElementType type) {
  const std::string attribute = encode_bytes(kAttributeName, "to") +
                                encode_integer(kAttributeInteger, static_cast<int64_t>(type)) +
                                encode_integer(kAttributeType, kIntegerAttribute);
  return encode_bytes(kGraphNode, encode_bytes(kNodeInput, from) + encode_bytes(kNodeOutput, to) +
                                      encode_bytes(kNodeType, "Cast") + encode_bytes(kNodeAttribute, attribute));
}

// An input or output under another name and with other elements. Its shape stays.
std::string retyped(const Field& value, std::string_view name, ElementType type) {
  const auto in_tensor_type = [&](const Field& field) {
    return field.number == kTensorTypeElement ? encode_integer(field.number, static_cast<int64_t>(type))
                                              : std::string(field.encoded);
  };
  const auto in_type = [&](const Field& field) {
    return field.number == kTypeTensor ? encode_bytes(kTypeTensor, map_fields(field.bytes(), in_tensor_type))
                                       : std::string(field.encoded);
  };
  return encode_bytes(value.number, map_fields(value.bytes(), [&](const Field& field) {
                        if (field.number == kValueName) return encode_bytes(kValueName, name);
                        return field.number == kValueType ? encode_bytes(kValueType, map_fields(field.bytes(), in_type))
                                                          : std::string(field.encoded);
                      }));
}

// Chooses the nodes that work on halves. Only a float weight, or a value from such a node, proves that a node's
// operands are floats, so no types need to be inferred.
class HalfPlan {
 public:
  HalfPlan(const GraphProto& graph, std::span<const std::string> fp32_nodes) : graph_(graph) {
    for (const TensorProto& initializer : graph.initializers) note_constant(initializer.name, initializer);
    for (const NodeProto& node : graph.nodes) {
      const bool is_plain = node.domain.empty() && node.outputs.size() == 1;
      if (is_plain && node.op_type == "Constant" && !node.attributes.empty() && node.attributes[0].tensor) {
        note_constant(node.outputs[0], *node.attributes[0].tensor);
      }
      const bool allowed = is_plain && !node.inputs.empty() && std::ranges::count(fp32_nodes, node.name) == 0;
      half_inputs_.push_back(allowed ? count_half_inputs(node) : 0);
      if (half_inputs_.back() > 0) halves_.insert(node.outputs[0]);
      wanted_as_floats_.insert(node.inputs.begin() + static_cast<ptrdiff_t>(half_inputs_.back()), node.inputs.end());
      for (const Attribute& attribute : node.attributes) has_subgraph_ = has_subgraph_ || attribute.graph != nullptr;
    }
    for (const TensorSignature& output : graph.outputs) wanted_as_floats_.insert(output.name);
  }

  // Node `index`, after the casts that it needs and before the one that others need.
  std::string rewrite(const Field& node, size_t index) {
    if (half_inputs_[index] == 0) return std::string(node.encoded);
    std::string casts;
    size_t input = 0;
    const std::string changed = map_fields(node.bytes(), [&](const Field& field) {
      const bool is_operand = field.number == kNodeInput && input++ < half_inputs_[index] && !field.bytes().empty();
      if (!is_operand && field.number != kNodeOutput) return std::string(field.encoded);
      if (halves_.insert(field.text()).second)
        casts += cast_node(field.bytes(), half_name(field.bytes()), ElementType::Float16);
      return encode_bytes(field.number, half_name(field.bytes()));
    });
    const std::string& output = graph_.nodes[index].outputs[0];
    const bool wanted = has_subgraph_ || wanted_as_floats_.contains(output);
    return casts + encode_bytes(kGraphNode, changed) +
           (wanted ? cast_node(half_name(output), output, ElementType::Float) : "");
  }

 private:
  static std::string half_name(std::string_view name) { return fmt::format("tensorpass_half_{}", name); }

  void note_constant(const std::string& name, const TensorProto& constant) {
    constexpr float kLargestHalf = 65504;
    if (constant.type != ElementType::Float) return;
    const bool fits =
        std::ranges::all_of(constant.tensor->floats, [](float value) { return std::abs(value) <= kLargestHalf; });
    (fits ? weights_ : too_large_).insert(name);
  }

  // How many of its inputs, from the first on, the node is to take as halves.
  size_t count_half_inputs(const NodeProto& node) const {
    static const std::set<std::string_view> products{"Conv", "ConvTranspose", "Gemm", "MatMul"};
    static const std::set<std::string_view> of_one_tensor{
        "AveragePool", "DepthToSpace", "Elu",     "HardSigmoid", "Identity", "LeakyRelu",    "MaxPool",   "Relu",
        "Reshape",     "Resize",       "Sigmoid", "Slice",       "Tanh",     "SpaceToDepth", "Transpose", "Upsample"};
    const auto is_half = [&](const std::string& name) { return halves_.contains(name); };
    const auto is_too_large = [&](const std::string& name) { return too_large_.contains(name); };
    if (of_one_tensor.contains(node.op_type)) return is_half(node.inputs[0]) ? 1 : 0;
    const bool has_weights = node.inputs.size() > 1 && weights_.contains(node.inputs[1]);
    bool takes_all = (node.op_type == "Add" || node.op_type == "Concat") && std::ranges::all_of(node.inputs, is_half);
    if (products.contains(node.op_type)) takes_all = has_weights && std::ranges::none_of(node.inputs, is_too_large);
    if (node.op_type == "PRelu") takes_all = has_weights && is_half(node.inputs[0]);
    return takes_all ? node.inputs.size() : 0;
  }

  const GraphProto& graph_;
  std::set<std::string> weights_, too_large_;
  std::vector<size_t> half_inputs_;  // by node
  std::set<std::string> halves_;     // the values that have a twin of halves
  std::set<std::string> wanted_as_floats_;
  bool has_subgraph_ = false;  // which may read any value
};

}  // namespace

std::string with_weights_inside(const Model& model) {
  ExternalData files(model.proto->folder);
  std::string bytes = with_weights(model.proto->bytes, Message::Model, files);
  if (bytes.size() > limits::kModelBytes) {
    fail(ErrorCode::InvalidInput, "{}: with its weights it is past the limit of {} MiB", model.name,
         limits::kModelBytes >> 20);
  }
  return bytes;
}

std::string in_half_precision(const Model& model, std::string_view bytes, std::span<const std::string> fp32_nodes) {
  HalfPlan plan(model.proto->graph, fp32_nodes);
  return rewrite_graph(bytes, [&](std::string_view graph) {
    size_t index = 0;
    return map_fields(graph, [&](const Field& field) {
      if (field.number == kGraphValueInfo) return std::string();
      return field.number == kGraphNode ? plan.rewrite(field, index++) : std::string(field.encoded);
    });
  });
}

std::string dense_input_name(size_t index) { return fmt::format("tensorpass_input_{}", index); }
std::string dense_output_name(size_t index) { return fmt::format("tensorpass_output_{}", index); }

ElementType dense_type(ElementType type) {
  const std::optional<Type> held = ir_type(type);
  if (!held) return ElementType::Undefined;
  return held == Type::Float ? ElementType::Float : ElementType::Int32;
}

std::string with_dense_ports(const Model& model, std::string_view bytes) {
  return rewrite_graph(bytes, [&](std::string_view graph) {
    std::string first;
    std::string last;
    size_t next_output = 0;
    const std::string middle = map_fields(graph, [&](const Field& field) {
      if (field.number == kGraphOutput) {
        const std::string name = dense_output_name(next_output);
        const TensorSignature& output = model.outputs.at(next_output++);
        const ElementType type = dense_type(output.element_type);
        if (type == ElementType::Undefined) return std::string();
        last += cast_node(output.name, name, type);
        return retyped(field, name, type);
      }
      if (field.number != kGraphInput) return std::string(field.encoded);
      const auto input = std::ranges::find(model.inputs, first_text(field.bytes(), kValueName), &TensorSignature::name);
      if (input == model.inputs.end()) return std::string(field.encoded);
      const std::string name = dense_input_name(static_cast<size_t>(input - model.inputs.begin()));
      first += cast_node(name, input->name, input->element_type);
      return retyped(field, name, dense_type(input->element_type));
    });
    return first + middle + last;
  });
}

}  // namespace tensorpass::onnx
