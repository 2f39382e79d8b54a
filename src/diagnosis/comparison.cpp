// Follows NaNs and infinities forwards to see whether they matter, and overflow and drift backwards to their start.
#include "diagnosis/comparison.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/error.h"
#include "model/interpreter.h"
#include "model/node_kinds.h"
#include "plan/graph_facts.h"

namespace tensorpass {
namespace {

using enum ScalarOp;

constexpr const char* kFp32Remedy = "\n  `tensorpass check --fix` finds the nodes to keep in fp32";

bool only_moves(const Node& node) { return compiler::is_index_map(node) || is_any<op::Gather>(node); }

// Whether leaving out a NaN or an infinity is the node's purpose, and not an accident that differs between devices.
bool discards(const Node& node) { return only_moves(node) || is_elementwise(node, Select) || node.type == Type::Bool; }

class Walk {
 public:
  // `as_stored` computes each kernel from what the run stored before it, and not from the reference's own values.
  Walk(PlanRun& run, const ComparisonRules& rules, bool as_stored)
      : graph_(run.reference()), run_(run), rules_(rules), as_stored_(as_stored), traces_(graph_.nodes.size()) {
    result_.values.resize(graph_.nodes.size());
  }

  Comparison finish() && {
    run_.restart();
    try {
      visit_all();
      for (size_t port = 0; port < graph_.outputs.size(); ++port) judge_output(port);
    } catch (const LaunchFault& fault) {
      const auto node = std::ranges::find(graph_.nodes, fault.launch().label, &Node::name);
      const auto value = static_cast<ValueId>(std::min(node, graph_.nodes.end() - 1) - graph_.nodes.begin());
      result_.faults.push_back({.kind = FaultKind::Kernel, .value = value, .message = fault.what()});
    }
    std::ranges::sort(result_.faults, {}, [](const Fault& fault) { return std::pair(fault.value, fault.kind); });
    return std::move(result_);
  }

 private:
  struct Trace {
    SharedTensor tensor;               // null between a user's function and the next stored value
    bool varies = false;               // with the inputs
    bool spoiled = false;              // by a fault before it
    std::optional<ValueId> origin;     // of its NaNs and infinities
    std::optional<ValueId> user_code;  // that it is the first known value after
  };

  // Where NaNs or infinities first appear. An infinite constant, such as an attention mask, is `meant`.
  struct Origin {
    Fault fault;
    bool meant = false, reported = false;
  };

  void visit_all() {
    const std::vector<size_t> last = last_uses(graph_);
    for (ValueId value = 0; value < std::ssize(graph_.nodes); ++value) {
      visit(value);
      for (const ValueId input : graph_[value].inputs) {
        if (std::cmp_equal(last[input], value)) traces_[input].tensor.reset();
      }
    }
  }

  void visit(ValueId value) {
    const Node& node = graph_[value];
    Trace& trace = traces_[value];
    trace.varies = is_any<op::Input>(node) || is_opaque(node);
    if (is_opaque(node)) trace.user_code = value;
    for (const ValueId input : node.inputs) {
      trace.varies = trace.varies || traces_[input].varies;
      trace.spoiled = trace.spoiled || traces_[input].spoiled;
      if (!traces_[input].tensor && !trace.user_code) trace.user_code = traces_[input].user_code;
    }
    std::optional<StoredValue> stored = run_.take(value);
    if (!trace.user_code) {
      trace.tensor = compute(node);
    } else if (stored) {
      trace.tensor = stored->tensor;
    }
    Measured& measured = result_.values[value];
    if (trace.tensor && node.type == Type::Float) measured.range = measure_spread(*trace.tensor);
    if (!trace.varies) return;
    follow_non_finite(value);
    if (is_elementwise(node, PackHalves)) {
      for (const ValueId input : node.inputs) judge_as_half(input, value);
    }
    if (!stored || node.type != Type::Float) return;
    measured.is_half = stored->is_half;
    if (!trace.user_code) judge_stored(value, *stored);
    if (as_stored_) trace.tensor = stored->tensor;
  }

  SharedTensor compute(const Node& node) const {
    if (const auto* input = node.as<op::Input>()) return run_.input(input->port);
    if (const auto* constant = node.as<op::Constant>()) return constant->tensor;
    std::vector<const Tensor*> operands;
    for (const ValueId input : node.inputs) operands.push_back(traces_[input].tensor.get());
    return std::make_shared<const Tensor>(evaluate_node(node, operands, run_.symbols()));
  }

  void follow_non_finite(ValueId value) {
    const Node& node = graph_[value];
    Trace& trace = traces_[value];
    const std::optional<Spread>& range = result_.values[value].range;
    const bool holds_some = range ? !range->is_finite() : !trace.tensor || is_elementwise(node, PackHalves);
    for (const ValueId input : node.inputs) {
      const std::optional<ValueId> from = traces_[input].origin;
      if (!from) continue;
      const bool meant = origins_.at(*from).meant;
      const bool is_bad_input = is_any<op::Input>(graph_[*from]) && !only_moves(node);
      const bool is_absorbed = !holds_some && !discards(node) && !meant && graph_[*from].name != node.name;
      if (is_bad_input || is_absorbed || (is_opaque(node) && !meant)) report_origin(*from, value);
      if (holds_some && !(meant && range && range->nans.count > 0)) {
        trace.origin = std::min(trace.origin.value_or(*from), *from);
      }
    }
    if (!range || range->is_finite()) return;
    if (!trace.origin) {
      trace.origin = value;
      origins_[value] = {describe_non_finite(value, *range), range->nans.count == 0 && has_infinite_constant(node)};
    } else if (only_moves(node) && graph_[*trace.origin].name == node.name && !graph_[*trace.origin].inputs.empty()) {
      // The model's node goes on to arrange its result, and the user knows only that last shape.
      Fault& fault = origins_.at(*trace.origin).fault;
      fault = describe_non_finite(value, *range, std::move(fault.message));
    }
  }

  bool has_infinite_constant(const Node& node) const {
    if (const auto* pad = node.as<op::Pad>()) return std::isinf(pad->value);
    return !compiler::is_anchor(node) && std::ranges::any_of(node.inputs, [&](ValueId input) {
      const std::optional<Spread>& range = result_.values[input].range;
      return !traces_[input].varies && range && range->infinities.count > 0;
    });
  }

  Fault describe_non_finite(ValueId value, const Spread& range, std::string message = {}) const {
    const bool is_nan = range.nans.count > 0;
    if (message.empty()) {
      message = fmt::format("{} {}\n  {}", is_any<op::Input>(graph_[value]) ? "holds" : "gives",
                            is_nan ? "NaN" : "an infinity", explain(value));
    }
    const Occurrences& found = is_nan ? range.nans : range.infinities;
    return {.kind = is_nan ? FaultKind::Nan : FaultKind::Infinity,
            .value = value,
            .index = found.first,
            .count = found.count,
            .message = std::move(message)};
  }

  std::string explain(ValueId value) const {
    const Node& node = graph_[value];
    if (is_any<op::Input>(node)) return "the fault is in whatever made the input";
    const bool unpacks = is_elementwise(node, LowHalf) || is_elementwise(node, HighHalf);
    if (const std::optional<ValueId> code = unpacks ? value : traces_[value].user_code) {
      return fmt::format("'{}' computed it, or left the element unwritten", graph_[*code].name);
    }
    for (const ValueId input : node.inputs) {
      const std::optional<Spread>& range = result_.values[input].range;
      if (!traces_[input].varies && range && !range->is_finite()) return "its weights or constants are not finite";
    }
    const bool divides = is_elementwise(node, Divide);
    const std::optional<Spread>& operand = result_.values[node.inputs[divides ? 1 : 0]].range;
    const std::string given = operand ? fmt::format("its {} runs from {:g} to {:g}", divides ? "divisor" : "input",
                                                    operand->least, operand->most)
                                      : "its inputs are finite";
    return given + (as_stored_ ? fmt::format(" after rounding to fp16{}", kFp32Remedy)
                               : ", and it happens in fp32 too\n  check the input's range and the bindings, or clamp "
                                 "the value in the network");
  }

  void report_origin(ValueId origin, ValueId reaching) {
    traces_[reaching].spoiled = true;
    Origin& found = origins_.at(origin);
    const bool follows =
        std::ranges::any_of(graph_[origin].inputs, [&](ValueId each) { return traces_[each].spoiled; });
    if (!std::exchange(found.reported, true) && !follows) result_.faults.push_back(found.fault);
  }

  void report(Fault fault, ValueId reaching) {
    if (std::exchange(traces_[reaching].spoiled, true)) return;
    if (std::ranges::count(result_.faults, fault.value, &Fault::value) == 0) result_.faults.push_back(std::move(fault));
  }

  bool exceeds_half(ValueId value) const {
    const std::optional<Spread>& range = result_.values[value].range;
    return traces_[value].varies && range && range->peak() > kLargestHalf;
  }

  // A fused kernel computes in fp32 and stores only its last node, so the blame goes back to the first that is too
  // large.
  void judge_as_half(ValueId value, ValueId reaching) {
    if (!exceeds_half(value)) return;
    ValueId first = value;
    for (bool found = true; found;) {
      const std::vector<ValueId>& inputs = graph_[first].inputs;
      const auto larger = std::ranges::find_if(inputs, [&](ValueId input) { return exceeds_half(input); });
      found = larger != inputs.end();
      if (found) first = *larger;
    }
    const Spread& range = *result_.values[first].range;
    const bool keeps_positive = result_.values[value].range->most > kLargestHalf && range.most > kLargestHalf;
    const bool positive = keeps_positive || range.most > -range.least;
    report({.kind = FaultKind::Overflow,
            .value = first,
            .index = positive ? range.most_at : range.least_at,
            .message = fmt::format("overflows fp16\n  it reaches {:g}, and '{}' is stored as fp16, which ends at {}{}",
                                   positive ? range.most : range.least, graph_[value].name, kLargestHalf, kFp32Remedy)},
           reaching);
  }

  void judge_stored(ValueId value, const StoredValue& stored) {
    const Difference difference = measure_difference(*stored.tensor, *traces_[value].tensor);
    result_.values[value].difference = difference;
    if (stored.is_half) judge_as_half(value, value);
    if (difference.non_finite.count == 0 || traces_[value].origin) return;
    const int64_t index = difference.non_finite.first;
    const bool is_nan = std::isnan(stored.tensor->floats[index]);
    report({.kind = is_nan ? FaultKind::Nan : FaultKind::Infinity,
            .value = value,
            .index = index,
            .count = difference.non_finite.count,
            .only_on_device = true,
            .message = fmt::format("gives {}\n  the reference has {:g} there{}", is_nan ? "NaN" : "an infinity",
                                   traces_[value].tensor->floats[index], kFp32Remedy)},
           value);
  }

  void judge_output(size_t port) {
    const ValueId value = graph_.outputs[port].value;
    const Trace& trace = traces_[value];
    if (trace.origin) report_origin(*trace.origin, value);
    std::optional<Difference>& difference = result_.values[value].difference;
    if (!difference) return;
    difference = measure_difference(*run_.output(port), *trace.tensor, rules_.transfers[port]);
    if (difference->share <= rules_.tolerance) return;
    const ValueId first = start_of_drift(value);
    const Difference& there = *result_.values[first].difference;
    report({.kind = FaultKind::Drift,
            .value = first,
            .index = there.at,
            .message = fmt::format("drifts by {:.3g}% of its peak\n  it gives {:g} for {:g}, and output '{}' ends up "
                                   "{:.3g}% off, where {:g}% is allowed{}",
                                   100 * there.share, there.actual, there.expected, graph_.outputs[port].name,
                                   100 * difference->share, 100 * rules_.tolerance, kFp32Remedy)},
           value);
  }

  // Of the stored values that the output depends on: the first past the tolerance, or else the worst.
  ValueId start_of_drift(ValueId output) const {
    std::vector<bool> needed(graph_.nodes.size());
    needed[output] = true;
    ValueId found = output;
    double worst = 0;
    for (ValueId value = output; value >= 0; --value) {
      if (!needed[value]) continue;
      for (const ValueId input : graph_[value].inputs) needed[input] = true;
      const std::optional<Difference>& difference = result_.values[value].difference;
      if (value == output || !difference || difference->share <= std::min(worst, rules_.tolerance)) continue;
      found = value;
      worst = difference->share;
    }
    return found;
  }

  const Graph& graph_;
  PlanRun& run_;
  const ComparisonRules& rules_;
  bool as_stored_;
  std::vector<Trace> traces_;
  std::map<ValueId, Origin> origins_;
  Comparison result_;
};

}  // namespace

Comparison compare_with_reference(PlanRun& run, const ComparisonRules& rules) {
  Comparison result = Walk(run, rules, false).finish();
  if (result.faults.empty() || !result.faults[0].only_on_device) return result;
  // Rounding led some node inside the kernel astray, such as a divisor to 0. Its real inputs show which.
  const Comparison replayed = Walk(run, rules, true).finish();
  if (!replayed.faults.empty() && replayed.faults[0].value <= result.faults[0].value) {
    result.faults[0] = replayed.faults[0];
    result.faults[0].only_on_device = true;
  }
  return result;
}

}  // namespace tensorpass
