// Adds nodes to a graph: folds what is known, shares what is equal, and collects requirements.
#include "model/builder.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.h"
#include "base/limits.h"
#include "model/interpreter.h"
#include "model/node_kinds.h"
#include "model/operations.h"

namespace tensorpass {
namespace {

// Folding may grow its inputs up to this size; a larger table is cheaper to compute where it is used.
constexpr int64_t kMaxGrownElements = int64_t{1} << 18;
// Of the folding budget, for each element of a given constant: room for a chain such as dequantise, transpose, scale.
constexpr int64_t kFoldsPerConstant = 12;

// Spells a node so that equal nodes, and only those, are spelled alike.
class KeyWriter {
 public:
  explicit KeyWriter(const Node& node) {
    write(node.op.index(), node.type, node.inputs, node.shape);
    std::visit([this](const auto& op) { write_op(op); }, node.op);
  }
  std::string take() { return std::move(key_); }

 private:
  template <typename... Fields>
  void write(const Fields&... fields) {
    (write_field(fields), ...);
  }

  template <typename T>
  void write_field(const T& field) {
    if constexpr (std::is_same_v<T, Dim>) {
      key_ += field.to_string();
    } else if constexpr (std::is_same_v<T, float>) {
      key_ += std::to_string(std::bit_cast<uint32_t>(field));
    } else if constexpr (std::is_same_v<T, std::shared_ptr<const Routine>>) {
      key_ += std::to_string(reinterpret_cast<uintptr_t>(field.get()));
    } else if constexpr (std::is_scalar_v<T>) {
      key_ += std::to_string(static_cast<int64_t>(field));
    } else {
      for (const auto& element : field) write_field(element);
    }
    key_ += ';';
  }

  void write_op(const op::Input& op) { write(op.port); }
  void write_op(const op::Constant& op) {
    if (op.tensor->floats.size() + op.tensor->ints.size() <= kMaxSymbolicElements) {
      write(op.tensor->floats, op.tensor->ints);
    } else {
      key_ += fmt::format("{}", fmt::ptr(op.tensor.get()));
    }
  }
  void write_op(const op::Extent& op) { write(op.value); }
  void write_op(const op::Iota& op) { write(op.axis); }
  void write_op(const op::Elementwise& op) { write(op.op, op.function); }
  void write_op(const op::Conv& op) { write(op.strides, op.dilations, op.pads, op.groups); }
  void write_op(const op::ConvTranspose& op) { write(op.strides, op.dilations, op.pads, op.groups); }
  void write_op(const op::Pool& op) { write(op.reduction, op.window, op.strides, op.dilations); }
  void write_op(const op::Upsample& op) { write(op.factors); }
  void write_op(const op::DepthToSpace& op) { write(op.block, op.crd); }
  void write_op(const op::Pad& op) { write(op.mode, op.before, op.value); }
  void write_op(const op::Slice& op) { write(op.starts, op.steps); }
  void write_op(const op::Concat& op) { write(op.axis); }
  void write_op(const op::Transpose& op) { write(op.order); }
  void write_op(const op::Reduce& op) { write(op.reduction, op.axes); }
  void write_op(const op::Call& op) { write(op.routine, op.shapes); }
  void write_op(const op::Result& op) { write(op.index); }
  template <typename T>
    requires std::is_empty_v<T>
  void write_op(const T& /*op*/) {}

  std::string key_;
};

void check_shape(const Shape& shape) {
  if (shape.size() > limits::kRank) fail(ErrorCode::Unsupported, "a tensor has more than {} axes", limits::kRank);
  Dim known = 1;
  for (const Dim& dim : shape) {
    const int64_t extent = dim.constant().value_or(1);
    known = known * std::max<int64_t>(extent, 1);
    if (extent < 0) fail(ErrorCode::InvalidInput, "a tensor cannot have the shape {}", to_string(shape));
    if (!known_at_least(limits::kTensorElements, known)) {
      fail(ErrorCode::InvalidInput, "the shape {} is past the limit of {} elements", to_string(shape),
           limits::kTensorElements);
    }
  }
}

bool has_symbolic_attribute(const Node& node) {
  if (const auto* slice = node.as<op::Slice>()) return !constant_shape(slice->starts);
  if (const auto* pad = node.as<op::Pad>()) return !constant_shape(pad->before);
  return node.as<op::Extent>() != nullptr;
}

// Roughly how many operations each element of the node takes.
Dim work_per_element(const Node& node, const std::vector<const Tensor*>& inputs) {
  if (const auto* pool = node.as<op::Pool>()) return Dim(pool->window[0]) * pool->window[1];
  if (node.as<op::MatMul>() != nullptr) return inputs[0]->shape.back();
  if (node.as<op::Conv>() != nullptr || node.as<op::ConvTranspose>() != nullptr) return std::ssize(inputs[1]->floats);
  return 1;
}

}  // namespace

const Node& Value::node() const { return builder_->nodes_[static_cast<size_t>(id_)]; }

const Dim& Value::dim(int axis) const { return shape()[static_cast<size_t>(normalize_axis(axis, rank()))]; }

const Tensor* Value::tensor() const {
  const auto* constant = node().as<op::Constant>();
  return constant != nullptr ? constant->tensor.get() : nullptr;
}

Dim GraphBuilder::symbol(const std::string& name) {
  const auto index = std::ranges::find(graph_.symbols, name) - graph_.symbols.begin();
  if (index == std::ssize(graph_.symbols)) graph_.symbols.push_back(name);
  return Dim::symbol(static_cast<int>(index));
}

Value GraphBuilder::input(const std::string& name, PortKind kind, Shape shape, Type type) {
  check_shape(shape);
  const Value value = intern({op::Input{static_cast<int>(graph_.inputs.size())}, {}, type, std::move(shape), name});
  graph_.inputs.push_back({name, kind, value.id()});
  return value;
}

void GraphBuilder::output(const std::string& name, PortKind kind, Value value) {
  graph_.outputs.push_back({name, kind, value.id()});
}

bool GraphBuilder::is_parameter(Value value) const {
  const auto* input = value.node().as<op::Input>();
  return input != nullptr && graph_.inputs[static_cast<size_t>(input->port)].kind == PortKind::Parameter;
}

Value GraphBuilder::constant(Tensor tensor) { return constant(std::make_shared<const Tensor>(std::move(tensor))); }

Value GraphBuilder::constant(const std::shared_ptr<const Tensor>& tensor) {
  return add(op::Constant{tensor}, {}, tensor->type, {tensor->shape.begin(), tensor->shape.end()});
}

Value GraphBuilder::scalar(double value, Type type) {
  if (type == Type::Float) return constant({type, {}, {static_cast<float>(value)}, {}});
  constexpr double kPastLargest = 0x1p63;
  const bool fits = std::abs(value) < kPastLargest;
  return constant({type, {}, {}, {fits ? static_cast<int64_t>(value) : value < 0 ? INT64_MIN : INT64_MAX}});
}

Value GraphBuilder::extent(const Dim& value) {
  if (const auto known = value.constant()) return constant({Type::Int, {}, {}, {*known}});
  return add(op::Extent{value}, {}, Type::Int, {});
}

Value GraphBuilder::iota(const Dim& count, int axis, int rank) {
  axis = normalize_axis(axis, rank);
  Shape shape(static_cast<size_t>(rank), 1);
  shape[static_cast<size_t>(axis)] = count;
  return add(op::Iota{axis}, {}, Type::Int, std::move(shape));
}

Value GraphBuilder::add(Op op, const std::vector<Value>& inputs, Type type, Shape shape) {
  check_shape(shape);
  Node node{std::move(op), {}, type, std::move(shape), prefix_ + name_, fp32_};
  for (const Value input : inputs) node.inputs.push_back(input.id());
  if (const auto* given = node.as<op::Constant>()) {
    folding_budget_ += kFoldsPerConstant * (std::ssize(given->tensor->floats) + std::ssize(given->tensor->ints));
    return intern(std::move(node));
  }
  if (is_opaque(node)) return intern(std::move(node));
  if (const Value folded = fold_constants(node)) return folded;
  if (const Value folded = fold_symbolic(node)) return folded;
  return intern(std::move(node));
}

Value GraphBuilder::intern(Node node) {
  if (nodes_.size() >= limits::kGraphNodes)
    fail(ErrorCode::Unsupported, "the graph has more than {} nodes", limits::kGraphNodes);
  const auto [entry, is_new] = by_key_.try_emplace(KeyWriter(node).take(), static_cast<ValueId>(nodes_.size()));
  if (is_new) {
    nodes_.push_back(std::move(node));
  } else if (node.fp32) {
    nodes_[static_cast<size_t>(entry->second)].fp32 = true;
  }
  return {*this, entry->second};
}

Value GraphBuilder::fold_constants(const Node& node) {
  const auto shape = constant_shape(node.shape);
  if (!shape) return {};
  const int64_t count = element_count(node.shape).evaluate({});
  if (count == 0) return constant({node.type, *shape, {}, {}});
  if (has_symbolic_attribute(node)) return {};
  std::vector<const Tensor*> inputs;
  int64_t given = 0;
  for (const ValueId input : node.inputs) {
    inputs.push_back(Value(*this, input).tensor());
    if (inputs.back() == nullptr) return {};
    given += std::ssize(inputs.back()->floats) + std::ssize(inputs.back()->ints);
  }
  const int64_t cost = std::max(count, (work_per_element(node, inputs) * count).evaluate({}) / 16);
  if (count > std::max(given, kMaxGrownElements) || cost > folding_budget_) return {};
  folding_budget_ -= cost;
  const auto tensor = std::make_shared<const Tensor>(evaluate_node(node, inputs, {}));
  return intern({op::Constant{tensor}, {}, node.type, node.shape, node.name});
}

Value GraphBuilder::fold_symbolic(const Node& node) {
  const auto shape = constant_shape(node.shape);
  if (!shape || node.inputs.empty() || has_symbolic_attribute(node)) return {};
  if (!known_at_least(kMaxSymbolicElements, element_count(node.shape))) return {};
  std::vector<const Node*> inputs;
  std::vector<std::vector<Ratio>> elements;
  for (const ValueId input : node.inputs) {
    auto known = symbolic({*this, input});
    if (!known) return {};
    inputs.push_back(&Value(*this, input).node());
    elements.push_back(std::move(*known));
  }
  auto result = evaluate_symbolic(*this, node, inputs, elements);
  if (!result) return {};

  const auto is_known = [](const Ratio& ratio) { return ratio.numerator.constant() && ratio.denominator.constant(); };
  if (std::ranges::all_of(*result, is_known)) {
    Tensor tensor{node.type, *shape, {}, {}};
    for (const Ratio& ratio : *result) {
      const int64_t numerator = ratio.numerator.evaluate({});
      if (node.type == Type::Float) {
        tensor.floats.push_back(static_cast<float>(numerator) / static_cast<float>(ratio.denominator.evaluate({})));
      } else {
        tensor.ints.push_back(numerator);
      }
    }
    return constant(std::move(tensor));
  }
  const bool is_shaped_extent = node.as<op::Reshape>() != nullptr && inputs[0]->as<op::Extent>() != nullptr;
  if (node.type == Type::Int && result->size() == 1 && !is_shaped_extent) {
    return reshape(extent(result->front().numerator), node.shape);
  }
  const Value value = intern(node);
  symbolic_[value.id()] = std::move(*result);
  return value;
}

std::optional<std::vector<Ratio>> GraphBuilder::symbolic(Value value) const {
  if (const auto* extent = value.node().as<op::Extent>()) return std::vector{Ratio{extent->value}};
  if (const auto found = symbolic_.find(value.id()); found != symbolic_.end()) return found->second;
  const Tensor* tensor = value.tensor();
  if (tensor == nullptr || tensor->floats.size() + tensor->ints.size() > kMaxSymbolicElements) return std::nullopt;
  std::vector<Ratio> elements;
  for (const int64_t element : tensor->ints) elements.push_back({element});
  for (const float element : tensor->floats) {
    const auto ratio = to_ratio(element);
    if (!ratio) return std::nullopt;
    elements.push_back(*ratio);
  }
  return elements;
}

void GraphBuilder::require(Requirement requirement) {
  const Dim& left = requirement.left;
  const Dim& right = requirement.right;
  if (requirement.at_least ? proves_at_least(left, right) : left == right) return;
  if (known_at_least(right, left + 1) || (!requirement.at_least && known_at_least(left, right + 1))) {
    throw Error(ErrorCode::InvalidInput, describe(requirement, left.to_string(symbols()), right.to_string(symbols())));
  }
  const Dim difference = left - right;
  if (requirement.at_least) {
    std::erase_if(never_negative_, [&](const Dim& known) { return known_at_least(known, difference); });
  } else if (zero_.contains((0 - difference).to_string()) || !zero_.insert(difference.to_string()).second) {
    return;
  }
  if (never_negative_.size() >= limits::kSizeConditions) {
    fail(ErrorCode::Unsupported, "the graph puts more than {} conditions on its input's size", limits::kSizeConditions);
  }
  never_negative_.push_back(difference);
  graph_.requirements.push_back(std::move(requirement));
}

void GraphBuilder::require_equal(const Dim& left, const Dim& right, const std::string& what) {
  if (left != right) require({left, right, false, fmt::format("node '{}' {}", escape_braces(prefix_ + name_), what)});
}

void GraphBuilder::require_at_least(const Dim& left, const Dim& right, const std::string& what) {
  require({left, right, true, fmt::format("node '{}' {}", escape_braces(prefix_ + name_), what)});
}

bool GraphBuilder::proves_at_least(const Dim& a, const Dim& b) const {
  if (known_at_least(a, b)) return true;
  if (known_at_least(b, a + 1)) return false;
  const Dim difference = a - b;
  return std::ranges::any_of(never_negative_, [&](const Dim& known) { return known_at_least(difference, known); });
}

Graph GraphBuilder::finish() const {
  Graph graph = graph_;
  graph.nodes.assign(nodes_.begin(), nodes_.end());
  std::vector<bool> live(graph.nodes.size());
  for (const auto* ports : {&graph.inputs, &graph.outputs}) {
    for (const Port& port : *ports) live[static_cast<size_t>(port.value)] = true;
  }
  for (size_t i = live.size(); i-- > 0;) {
    if (!live[i]) continue;
    for (const ValueId input : graph.nodes[i].inputs) live[static_cast<size_t>(input)] = true;
  }
  std::vector<Node> kept;
  std::vector<ValueId> moved(live.size());
  for (size_t i = 0; i < live.size(); ++i) {
    if (!live[i]) continue;
    for (ValueId& input : graph.nodes[i].inputs) input = moved[static_cast<size_t>(input)];
    moved[i] = static_cast<ValueId>(kept.size());
    kept.push_back(std::move(graph.nodes[i]));
  }
  graph.nodes = std::move(kept);
  for (auto* ports : {&graph.inputs, &graph.outputs}) {
    for (Port& port : *ports) port.value = moved[static_cast<size_t>(port.value)];
  }
  return graph;
}

std::string escape_braces(const std::string& text) {
  std::string escaped;
  for (const char c : text) escaped.append(c == '{' || c == '}' ? 2 : 1, c);
  return escaped;
}

}  // namespace tensorpass
