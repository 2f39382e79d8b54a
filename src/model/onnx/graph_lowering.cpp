// Resolves names, inlines functions, and goes on past a refused node so that all refusals are reported at once.
#include "model/onnx/graph_lowering.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <unordered_map>
#include <utility>

#include "base/limits.h"
#include "model/onnx/custom_operator.h"
#include "model/onnx/functions.h"
#include "model/onnx/import.h"
#include "model/onnx/node_order.h"

namespace tensorpass::onnx {
namespace {

// A long name costs as much as several short ones, each time that its function is inlined.
constexpr size_t kNameBytesPerStep = 256;

constexpr std::string_view kUsualRemedy =
    "run it on the cpu back end, or export it with the operators of docs/operators.md";

struct Binding {
  Slot slot;
  bool refused = false;                    // it comes from a refused node
  std::optional<UnsupportedNode> if_used;  // what to report should a node read it
};

struct Scope {
  Scope* outer = nullptr;
  int64_t opset = 0;
  int depth = 0;
  std::string prefix;     // of node names
  Attributes attributes;  // of the function that is being called
  std::unordered_map<std::string_view, Binding> names;

  Scope inner(const std::string& node_name) {
    if (depth >= limits::kCallDepth)
      fail(ErrorCode::InvalidInput, "its functions nest more than {} deep", limits::kCallDepth);
    return {this, opset, depth + 1, node_name.substr(0, 200) + "/", attributes, {}};
  }
};

// An error that already names its node.
class NodeError : public Error {
  using Error::Error;
};

template <typename T>
std::string list_text(const std::vector<T>& values) {
  constexpr size_t kShown = 8;
  if (values.size() == 1) return fmt::format("{}", values[0]);
  return fmt::format("[{}{}]", fmt::join(std::span(values).first(std::min(values.size(), kShown)), ", "),
                     values.size() > kShown ? ", ..." : "");
}

std::string attribute_text(const Attribute& attribute) {
  if (attribute.graph) return "(a graph)";
  if (attribute.tensor) return fmt::format("(a {} tensor)", to_string(attribute.tensor->type));
  if (!attribute.reals.empty()) return list_text(attribute.reals);
  return attribute.integers.empty() ? attribute.text.substr(0, 80) : list_text(attribute.integers);
}

// `message` is the reason, then perhaps an indented line of remedy.
UnsupportedNode describe_refusal(const NodeProto& node, const Scope& scope, const Attributes& attributes,
                                 std::string_view message) {
  std::vector<std::string> listed;
  for (const auto& [name, attribute] : attributes)
    listed.push_back(fmt::format("{}={}", name, attribute_text(*attribute)));
  const size_t line_end = message.find("\n  ");
  return {scope.prefix + node.name, node.domain.empty() ? node.op_type : node.domain + "." + node.op_type,
          fmt::format("{}", fmt::join(listed, ", ")), std::string(message.substr(0, line_end)),
          std::string(line_end == std::string_view::npos ? kUsualRemedy : message.substr(line_end + 3))};
}

Attributes resolve_attributes(const NodeProto& node, const Scope& scope) {
  Attributes attributes;
  for (const Attribute& attribute : node.attributes) {
    if (attribute.reference.empty()) {
      attributes[attribute.name] = &attribute;
    } else if (const auto given = scope.attributes.find(attribute.reference); given != scope.attributes.end()) {
      attributes[attribute.name] = given->second;
    }
  }
  return attributes;
}

const Operator* find_operator(const NodeProto& node) {
  const auto found = std::ranges::lower_bound(all_operators(), node.op_type, {}, &Operator::name);
  return node.domain.empty() && found != all_operators().end() && found->name == node.op_type ? &*found : nullptr;
}

// An attribute that a later opset adds must not be ignored.
void check_attributes(const Operator& known, const Attributes& attributes) {
  const std::string understood = fmt::format(" {} ", known.attributes);
  for (const auto& [name, attribute] : attributes) {
    if (understood.find(fmt::format(" {} ", name)) != std::string::npos) continue;
    fail(ErrorCode::Unsupported, "its attribute '{}' is not supported", name);
  }
}

std::vector<std::string> output_names(const GraphProto& graph) {
  std::vector<std::string> names;
  names.reserve(graph.outputs.size());
  for (const TensorSignature& output : graph.outputs) names.push_back(output.name);
  return names;
}

class Lowering {
 public:
  Lowering(GraphBuilder& builder, const Model& model, BakedSizes* sizes)
      : builder_(builder), model_(model), functions_(*model.proto), sizes_(sizes) {}

  std::vector<Value> run(std::span<const Value> inputs) {
    Scope scope{.opset = model_.opset};
    for (size_t i = 0; i < inputs.size(); ++i) {
      const TensorSignature& input = model_.inputs[i];
      scope.names[input.name] = tensor_binding(input.name, "input", input.element_type, inputs[i]);
    }
    const std::vector<Binding> results = lower_subgraph(model_.proto->graph, scope);
    if (!refusals_.empty()) throw UnsupportedModel(model_.name, std::move(refusals_));
    std::vector<Value> outputs;
    for (const Binding& result : results) {
      const std::string& name = model_.outputs[outputs.size()].name;
      if (!result.slot.value)
        throw UnsupportedModel(model_.name, {{name, "output", "", "it is not a tensor", std::string(kUsualRemedy)}});
      outputs.push_back(result.slot.value);
    }
    return outputs;
  }

 private:
  static Binding tensor_binding(const std::string& name, const char* role, ElementType type, Value value) {
    if (ir_type(type)) return {{value, type, {}}};
    const std::string reason = type == ElementType::Undefined ? "it is not a dense tensor"
                                                              : fmt::format("it holds {} elements", to_string(type));
    return {{}, true, UnsupportedNode{name, role, "", reason, std::string(kUsualRemedy)}};
  }

  void take_steps(size_t count) {
    steps_ += static_cast<int64_t>(count);
    if (steps_ <= limits::kModelFields) return;
    fail(ErrorCode::InvalidInput, "it expands past the limit of {} names and attributes", limits::kModelFields);
  }

  Binding read(const std::string& name, Scope& scope) {
    if (name.empty()) return {};
    for (Scope* level = &scope; level != nullptr; level = level->outer) {
      const auto found = level->names.find(name);
      if (found == level->names.end()) continue;
      Binding& binding = found->second;
      if (binding.if_used) refusals_.push_back(*std::exchange(binding.if_used, std::nullopt));
      return binding;
    }
    fail(ErrorCode::InvalidInput, "nothing gives the tensor '{}'", name);
  }

  std::vector<Binding> lower_subgraph(const GraphProto& graph, Scope& scope) {
    take_steps(graph.initializers.size());
    for (const TensorProto& initializer : graph.initializers) {
      builder_.set_name(initializer.name);
      const Value value = initializer.tensor ? builder_.constant(initializer.tensor) : Value();
      scope.names[initializer.name] = tensor_binding(initializer.name, "initializer", initializer.type, value);
    }
    return lower_nodes(graph.nodes, output_names(graph), scope);
  }

  std::vector<Binding> lower_nodes(const std::vector<NodeProto>& nodes, const std::vector<std::string>& outputs,
                                   Scope& scope) {
    for (const NodeProto& node : nodes) {
      take_steps(1 + node.name.size() / kNameBytesPerStep + node.attributes.size());
      for (const auto* names : {&node.inputs, &node.outputs}) {
        for (const std::string& name : *names) take_steps(1 + name.size() / kNameBytesPerStep);
      }
    }
    for (const NodeProto* node : lowering_order(nodes, outputs)) {
      std::vector<Binding> results = lower_or_refuse(*node, scope);
      results.resize(node->outputs.size(), {{}, true});
      for (size_t i = 0; i < results.size(); ++i) scope.names[node->outputs[i]] = std::move(results[i]);
    }
    std::vector<Binding> results;
    results.reserve(outputs.size());
    for (const std::string& name : outputs) results.push_back(read(name, scope));
    return results;
  }

  // No results if the node, or one that it reads from, is refused.
  std::vector<Binding> lower_or_refuse(const NodeProto& node, Scope& scope) {
    const Attributes attributes = resolve_attributes(node, scope);
    try {
      return lower_node(node, attributes, scope);
    } catch (const NodeError&) {
      throw;
    } catch (const Error& error) {
      const std::string_view message = error.what();
      if (error.code() == ErrorCode::Unsupported) {
        refusals_.push_back(describe_refusal(node, scope, attributes, message));
        return {};
      }
      if (message.starts_with("node '")) throw NodeError(error.code(), error.what());
      throw NodeError(error.code(),
                      fmt::format("node '{}{}' ({}): {}", scope.prefix, node.name, node.op_type, message));
    }
  }

  std::vector<Binding> lower_node(const NodeProto& node, const Attributes& attributes, Scope& scope) {
    std::vector<Binding> inputs;
    inputs.reserve(node.inputs.size());
    for (const std::string& name : node.inputs) inputs.push_back(read(name, scope));
    if (const auto routine = find_custom_operator(model_, node)) {
      return lower_operator([&](Call& call) { lower_custom_operator(call, routine); }, node, attributes, inputs, scope);
    }
    if (const Operator* known = find_operator(node)) {
      check_attributes(*known, attributes);
      return lower_operator(known->lower, node, attributes, inputs, scope);
    }
    if (node.domain.empty() && node.op_type == "If") return lower_if(node, attributes, inputs, scope);
    if (const FunctionProto* function = functions_.find(node)) {
      return lower_function(*function, node, attributes, inputs, scope);
    }
    fail(ErrorCode::Unsupported, "this operator is not supported");
  }

  std::vector<Binding> lower_operator(const std::function<void(Call&)>& lower, const NodeProto& node,
                                      const Attributes& attributes, const std::vector<Binding>& inputs,
                                      const Scope& scope) {
    if (std::ranges::any_of(inputs, &Binding::refused)) return {};
    std::vector<Slot> slots(inputs.size());
    std::ranges::transform(inputs, slots.begin(), &Binding::slot);
    Call call(builder_, scope.opset, attributes, std::move(slots), node.outputs.size());
    builder_.set_name(scope.prefix + node.name);
    const bool adapts = sizes_ != nullptr && scope.depth == 0;
    if (adapts) sizes_->before(node, call);
    lower(call);
    if (adapts) sizes_->after(node, call);
    std::vector<Binding> results;
    for (const Slot& slot : call.outputs()) {
      if (slot.value || slot.sequence) {
        results.push_back({slot});
      } else {
        results.push_back(
            {{},
             true,
             describe_refusal(node, scope, attributes, fmt::format("its output {} is not supported", results.size()))});
      }
    }
    return results;
  }

  std::vector<Binding> lower_if(const NodeProto& node, const Attributes& attributes, const std::vector<Binding>& inputs,
                                Scope& scope) {
    if (std::ranges::any_of(inputs, &Binding::refused)) return {};
    const Tensor* condition = !inputs.empty() && inputs[0].slot.value ? inputs[0].slot.value.tensor() : nullptr;
    if (condition == nullptr || condition->ints.size() != 1) {
      fail(ErrorCode::Unsupported,
           "its condition is not constant\n  export the network at a fixed size, or choose with Where");
    }
    const auto branch = attributes.find(condition->ints[0] != 0 ? "then_branch" : "else_branch");
    if (branch == attributes.end() || !branch->second->graph) fail(ErrorCode::InvalidInput, "it lacks a branch");
    Scope inner = scope.inner(scope.prefix + node.name);
    return checked_results(node, lower_subgraph(*branch->second->graph, inner));
  }

  std::vector<Binding> lower_function(const FunctionProto& function, const NodeProto& node,
                                      const Attributes& attributes, const std::vector<Binding>& inputs, Scope& scope) {
    take_steps(function.inputs.size() + function.outputs.size() + function.defaults.size());
    Scope inner = scope.inner(scope.prefix + node.name);
    inner.outer = nullptr;
    if (function.opset != 0) inner.opset = function.opset;
    inner.attributes = attributes;
    for (const Attribute& otherwise : function.defaults) inner.attributes.emplace(otherwise.name, &otherwise);
    for (size_t i = 0; i < function.inputs.size(); ++i)
      inner.names[function.inputs[i]] = i < inputs.size() ? inputs[i] : Binding{};
    return checked_results(node, lower_nodes(function.nodes, function.outputs, inner));
  }

  static std::vector<Binding> checked_results(const NodeProto& node, std::vector<Binding> results) {
    if (results.size() < node.outputs.size()) {
      fail(ErrorCode::InvalidInput, "it has {} outputs, and its body gives {}", node.outputs.size(), results.size());
    }
    return results;
  }

  GraphBuilder& builder_;
  const Model& model_;
  FunctionTable functions_;
  BakedSizes* sizes_;
  std::vector<UnsupportedNode> refusals_;
  int64_t steps_ = 0;
};

}  // namespace

std::span<const Operator> all_operators() {
  static const std::vector<Operator> table = [] {
    std::vector<Operator> all;
    for (const auto group : {elementwise_operators(), shape_operators(), index_operators(), window_operators(),
                             resample_operators(), reduction_operators(), matrix_operators()}) {
      all.insert(all.end(), group.begin(), group.end());
    }
    std::ranges::sort(all, {}, &Operator::name);
    return all;
  }();
  return table;
}

std::vector<Value> lower_graph(GraphBuilder& builder, const Model& model, std::span<const Value> inputs,
                               BakedSizes* sizes) {
  return Lowering(builder, model, sizes).run(inputs);
}

}  // namespace tensorpass::onnx
