// Binds a graph's symbols, checks its requirements, and runs it node by node.
#include "model/interpreter.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "model/routine.h"

namespace tensorpass {
namespace {

// How far from a refused size to look for one that fits.
constexpr int64_t kSearchRange = 2048;
constexpr int64_t kMaxHostElements = int64_t{1} << 31;

int64_t count_failures(const Graph& graph, std::span<const int64_t> symbols) {
  return std::ranges::count_if(graph.requirements, [&](const Requirement& each) { return !holds(each, symbols); });
}

// Moves one symbol to the nearest value, a larger one if possible, at which the fewest requirements fail.
void improve_symbol(const Graph& graph, std::vector<int64_t>& symbols, size_t index) {
  const int64_t given = symbols[index];
  int64_t best = given;
  int64_t fewest = count_failures(graph, symbols);
  const auto consider = [&](int64_t value) {
    symbols[index] = value;
    if (const int64_t failures = count_failures(graph, symbols); failures < fewest) {
      best = value;
      fewest = failures;
    }
  };
  for (int64_t step = 1; step <= kSearchRange && fewest > 0; ++step) consider(given + step);
  for (int64_t value = std::min(given - 1, kSearchRange); value >= 1 && fewest > 0; --value) consider(value);
  symbols[index] = best;
}

std::string suggest_sizes(const Graph& graph, std::span<const int64_t> symbols) {
  std::vector<int64_t> fitting(symbols.begin(), symbols.end());
  for (size_t i = 0; i < fitting.size(); ++i) improve_symbol(graph, fitting, i);
  if (count_failures(graph, fitting) != 0) return {};
  std::string text;
  for (size_t i = 0; i < fitting.size(); ++i) {
    if (fitting[i] == symbols[i]) continue;
    text += fmt::format("\n  the input's {} is {}, and the network would take {}", graph.symbols[i], symbols[i],
                        fitting[i]);
  }
  return text;
}

[[noreturn]] void refuse_shape(const Graph& graph, const Port& port, const std::vector<int64_t>& shape) {
  fail(ErrorCode::InvalidInput, "input '{}' has the shape {}, and the network takes {}", port.name, shape,
       to_string(graph[port.value].shape, graph.symbols));
}

void check_tensor(const Graph& graph, const Port& port, const Tensor& tensor, std::span<const int64_t> symbols) {
  const Node& node = graph[port.value];
  if (tensor.shape != evaluate(node.shape, symbols)) refuse_shape(graph, port, tensor.shape);
  const auto count = node.type == Type::Float ? std::ssize(tensor.floats) : std::ssize(tensor.ints);
  if (count != element_count(node.shape).evaluate(symbols)) {
    fail(ErrorCode::InvalidInput, "input '{}' does not hold the {} that its shape calls for", port.name,
         node.type == Type::Float ? "floats" : "integers");
  }
}

void check_input_count(const Graph& graph, size_t count) {
  if (count != graph.inputs.size()) {
    fail(ErrorCode::InvalidInput, "the network takes {} inputs, and {} were given", graph.inputs.size(), count);
  }
}

}  // namespace

std::vector<size_t> last_uses(const Graph& graph) {
  std::vector<size_t> last(graph.nodes.size());
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const ValueId input : graph.nodes[i].inputs) last[static_cast<size_t>(input)] = i;
  }
  for (const Port& port : graph.outputs) last[static_cast<size_t>(port.value)] = graph.nodes.size();
  return last;
}

std::vector<int64_t> bind_symbols(const Graph& graph, std::span<const std::vector<int64_t>> input_shapes) {
  check_input_count(graph, input_shapes.size());
  std::vector<int64_t> symbols(graph.symbols.size(), 0);
  for (size_t i = 0; i < input_shapes.size(); ++i) {
    const Shape& shape = graph[graph.inputs[i].value].shape;
    for (size_t axis = 0; axis < std::min(shape.size(), input_shapes[i].size()); ++axis) {
      const Dim::Form form = shape[axis].form();
      if (form.kind != Dim::Kind::Symbol) continue;
      int64_t& symbol = symbols[static_cast<size_t>(form.value)];
      if (symbol == 0) symbol = input_shapes[i][axis];
    }
  }
  for (int64_t& symbol : symbols) symbol = std::max<int64_t>(symbol, 1);
  for (size_t i = 0; i < input_shapes.size(); ++i) {
    const Port& port = graph.inputs[i];
    if (evaluate(graph[port.value].shape, symbols) != input_shapes[i]) refuse_shape(graph, port, input_shapes[i]);
  }
  return symbols;
}

std::string describe(const Requirement& requirement, const std::string& left, const std::string& right) {
  return fmt::format(fmt::runtime(requirement.message), left, right);
}

bool holds(const Requirement& requirement, std::span<const int64_t> symbols) {
  const int64_t left = requirement.left.evaluate(symbols);
  const int64_t right = requirement.right.evaluate(symbols);
  return requirement.at_least ? left >= right : left == right;
}

void check_requirements(const Graph& graph, std::span<const int64_t> symbols) {
  for (const Requirement& requirement : graph.requirements) {
    if (holds(requirement, symbols)) continue;
    const std::string left = std::to_string(requirement.left.evaluate(symbols));
    const std::string right = std::to_string(requirement.right.evaluate(symbols));
    throw Error(ErrorCode::InvalidInput, describe(requirement, left, right) + suggest_sizes(graph, symbols));
  }
}

std::vector<Tensor> run_routine(const op::Call& call, std::span<const Tensor> inputs,
                                std::span<const int64_t> symbols) {
  std::vector<Tensor> outputs = call.routine->run(inputs);
  for (size_t index = 0; index < outputs.size(); ++index) {
    const std::vector<int64_t> expected = evaluate(call.shapes[inputs.size() + index], symbols);
    if (outputs[index].shape == expected) continue;
    fail(ErrorCode::InvalidInput,
         "the network gave '{}' the shape {}, where {} was expected\n  an output's shape must follow from the inputs' "
         "shapes",
         call.routine->outputs[index].name, outputs[index].shape, expected);
  }
  return outputs;
}

std::vector<Tensor> interpret(const Graph& graph, std::span<const Tensor> inputs) {
  std::vector<std::vector<int64_t>> shapes;
  for (const Tensor& input : inputs) shapes.push_back(input.shape);
  const std::vector<int64_t> symbols = bind_symbols(graph, shapes);
  check_requirements(graph, symbols);
  return interpret(graph, inputs, symbols);
}

std::vector<Tensor> interpret(const Graph& graph, std::span<const Tensor> inputs, std::span<const int64_t> symbols) {
  check_input_count(graph, inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) check_tensor(graph, graph.inputs[i], inputs[i], symbols);
  const std::vector<size_t> last = last_uses(graph);
  std::vector<Tensor> computed(graph.nodes.size());
  std::map<ValueId, std::vector<Tensor>> results;  // of each Call
  const auto tensor_of = [&](ValueId value) -> const Tensor* {
    if (const auto* input = graph[value].as<op::Input>()) return &inputs[static_cast<size_t>(input->port)];
    if (const auto* constant = graph[value].as<op::Constant>()) return constant->tensor.get();
    return &computed[static_cast<size_t>(value)];
  };
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    if (node.as<op::Input>() != nullptr || node.as<op::Constant>() != nullptr) continue;
    if (element_count(node.shape).evaluate(symbols) > kMaxHostElements) {
      fail(ErrorCode::OutOfMemory, "node '{}' gives {}, which is too large for the interpreter", node.name,
           evaluate(node.shape, symbols));
    }
    std::vector<const Tensor*> operands(node.inputs.size());
    std::ranges::transform(node.inputs, operands.begin(), tensor_of);
    if (const auto* call = node.as<op::Call>(); call != nullptr && call->routine->run) {
      std::vector<Tensor> arguments;
      for (const Tensor* operand : operands) arguments.push_back(*operand);
      results[static_cast<ValueId>(i)] = run_routine(*call, arguments, symbols);
    } else if (const auto* result = node.as<op::Result>()) {
      computed[i] = std::move(results.at(node.inputs[0])[static_cast<size_t>(result->index)]);
    } else {
      computed[i] = evaluate_node(node, operands, symbols);
    }
    for (const ValueId input : node.inputs) {
      if (last[static_cast<size_t>(input)] == i) computed[static_cast<size_t>(input)] = {};
    }
  }
  std::vector<Tensor> outputs;
  outputs.reserve(graph.outputs.size());
  for (const Port& port : graph.outputs) outputs.push_back(*tensor_of(port.value));
  return outputs;
}

}  // namespace tensorpass
