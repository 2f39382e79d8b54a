// Follows values backwards from loops' conditions and from indices. It goes by names and ignores the order of
// statements, so it may find too much, and never too little.
#include "studio/simplify/flow.h"

#include <algorithm>
#include <cmath>

namespace studio::simplify {
namespace {

constexpr const char* kMemory = "@memory";
constexpr double kUsualTurns = 8;  // of a loop whose bounds are not constants

bool has_words(const std::string& text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return text.find(word) != std::string::npos; });
}

bool is_local(const Node& variable) {
  return std::ranges::any_of(std::array{" ( temp", " ( in ", " ( out ", " ( inout ", " ( const", " ( noContraction"},
                             [&](const char* start) { return variable.type.starts_with(start); });
}

bool is_written_parameter(const Node& parameter) { return has_words(parameter.type, {" out ", " inout "}); }

double own_cost(const Tree& tree, int index) {
  const Node& node = tree[index];
  const double width = std::max(node.width(), 1);
  if (node.is_constant() || node.is_variable() || node.is_part() || node.type.empty() || node.is_plain_assignment() ||
      node.label.starts_with("Construct") || node.label.starts_with("Function Definition") || node.is_choice()) {
    return 0;
  }
  if (node.is_call())
    return node.name.starts_with("load") ? 8 * width : node.name.starts_with("tp_sample") ? 36 * width : 0;
  if (node.label == "divide" && tree[node.children[1]].is_constant()) return width;
  if (node.label.starts_with("texture")) return 16;
  if (has_words(node.label, {"arc ", "hyp.", "pow"})) return 16 * width;
  if (has_words(node.label, {"sine", "tangent", "exp", "log"})) return 8 * width;
  if (has_words(node.label, {"sqrt", "divide", "mod", "smoothstep", "length", "distance"})) return 5 * width;
  return has_words(node.label, {"dot", "cross", "normalize", "matrix", "mix", "clamp"}) ? 3 * width : width;
}

// Its value is in a known range, whatever its operand is.
bool is_bounded(const Tree& tree, int node) {
  const std::vector<int>& operands = tree[node].children;
  const auto is_constant = [&](int operand) { return tree[operand].is_constant(); };
  return (tree[node].label == "bitwise and" && std::ranges::any_of(operands, is_constant)) ||
         (tree[node].label == "clamp" && is_constant(operands[1]) && is_constant(operands[2]));
}

double step_of(const Tree& tree, int node) {
  const Node& step = tree[node];
  if (step.is_step()) return step.label.ends_with("Increment") ? 1 : -1;
  const double sign = step.label.starts_with("add second") ? 1 : step.label.starts_with("subtract second") ? -1 : 0;
  return sign != 0 && tree[step.children[1]].values.size() == 1 ? sign * tree[step.children[1]].values[0] : 0;
}

Span loop_statement(const Tree& tree, int node) {
  const ShaderText& text = tree.text();
  const int keyword = tree[node].token;
  if (text[keyword] != "for" && text[keyword] != "while") return {};
  Span span = tree.hull(node);
  if (tree[node].label.find("not tested first") != std::string::npos) {
    while (span.first > 0 && text[span.first] != "do") --span.first;
    span.last = text.partner(keyword + 1) + 1;
  } else {
    span = {keyword, std::max(span.last, text.partner(keyword + 1) + 1)};
    span.last = std::max(span.last, text.partner(span.last));
    if (text[span.last] != "}")
      span.last = text.find_outside_brackets(span.last + (text[span.last] == ";" ? 0 : 1), ";");
  }
  if (text[span.first - 1] == "]") span.first = text.partner(span.first - 1);  // an attribute
  return text[span.last] == ";" || text[span.last] == "}" ? span : Span{};
}

}  // namespace

// The nodes on which some roots may depend.
class Flow::Slice {
 public:
  // A loop's end also depends on the conditions under which values are assigned.
  Slice(const Flow& flow, bool is_for_loop)
      : flow_(flow), tree_(flow.tree_), is_for_loop_(is_for_loop), depths_(tree_.size()) {}

  void add(int root) {
    pending_.emplace_back(root, kWithCallers);
    while (!pending_.empty()) {
      const auto [node, depth] = pending_.back();
      pending_.pop_back();
      if (node != kNoNode && depths_[node] < depth) visit(node, depths_[node] = depth);
    }
  }
  bool has(int node) const { return depths_[node] != 0; }
  std::vector<bool> nodes() const { return {depths_.begin(), depths_.end()}; }

 private:
  // A function that is entered through a call has had that call's arguments added; its other callers do not matter.
  enum Depth : uint8_t { kWithinCall = 1, kWithCallers = 2 };

  void visit(int node, int depth) {
    const bool stops = !is_for_loop_ && is_bounded(tree_, node);
    for (const int operand : tree_[node].children) {
      if (!stops || tree_[operand].is_constant()) pending_.emplace_back(operand, depth);
    }
    if (tree_[node].is_variable() || flow_.variable_of(node) == kMemory) visit_variable(node, depth);
    if (const int function = tree_.definition(node); function != kNoNode) {
      for (const int each : tree_.subtree(function)) {
        const bool is_result = tree_[each].parent == function + 1 && is_written_parameter(tree_[each]);
        if (is_result || tree_[each].label.starts_with("Branch: Return")) add_statement(each, kWithinCall);
      }
    }
  }

  void visit_variable(int node, int depth) {
    const std::string variable = flow_.variable_of(node);
    const bool is_own = variable != kMemory && is_local(tree_[node]);
    for (const int write : flow_.writes(variable)) add_statement(write, is_own ? depth : kWithCallers);
    if (!is_own || depth != kWithCallers || tree_[node].function == kNoNode) return;
    const std::vector<int>& parameters = tree_.parameters(tree_[node].function);
    for (size_t i = 0; i < parameters.size(); ++i) {
      if (tree_[parameters[i]].name != tree_[node].name) continue;
      for (const int call : flow_.calls_of(tree_[node].function)) pending_.emplace_back(tree_[call].children[i], depth);
    }
  }

  void add_statement(int node, int depth) {
    pending_.emplace_back(node, depth);
    for (int above = tree_[node].parent; is_for_loop_ && above != kNoNode; above = tree_[above].parent) {
      if (tree_[above].is_choice()) pending_.emplace_back(tree_.child(above, Role::Condition), depth);
    }
  }

  const Flow& flow_;
  const Tree& tree_;
  bool is_for_loop_;
  std::vector<int> depths_;
  std::vector<std::pair<int, int>> pending_;
};

Flow::Flow(const Tree& tree, const std::vector<std::string>& entries) : tree_(tree) {
  for (const int node : tree.all()) {
    for (const int operand : written_operands(node)) writes_[variable_of(operand)].push_back(node);
    if (tree.definition(node) != kNoNode) calls_[tree.definition(node)].push_back(node);
  }
  for (const int node : tree.all()) {
    if (tree[node].is_loop() && tree[node].token >= 0) add_loop(node);
  }
  find_runs(entries);
  std::erase_if(loops_, [&](const Loop& each) { return runs(each.node) == 0; });
  find_costs();
  find_frozen();
}

std::string Flow::variable_of(int node) const {
  for (; tree_[node].is_part(); node = tree_[node].children[0]) {
    if (tree_[tree_[node].children[0]].type.ends_with("reference)")) return kMemory;
  }
  const Node& variable = tree_[node];
  if (!variable.is_variable()) return {};
  return is_local(variable) ? variable.name + "@" + std::to_string(variable.function) : variable.name;
}

const std::vector<int>& Flow::writes(const std::string& variable) const {
  static const std::vector<int> none;
  return writes_.contains(variable) ? writes_.at(variable) : none;
}

const std::vector<int>& Flow::calls_of(int function) const {
  static const std::vector<int> none;
  return calls_.contains(function) ? calls_.at(function) : none;
}

const Loop* Flow::loop(int node) const {
  const auto found = std::ranges::find(loops_, node, &Loop::node);
  return found != loops_.end() ? &*found : nullptr;
}

std::vector<int> Flow::written_operands(int node) const {
  const Node& each = tree_[node];
  if (each.is_assignment() || each.label.starts_with("Atomic")) return {each.children[0]};
  if (has_words(each.label, {"modf", "frexp", "addCarry", "subBorrow", "MulExtended"})) return each.children;
  std::vector<int> written;
  if (const int function = tree_.definition(node); function != kNoNode) {
    for (size_t i = 0; i < each.children.size(); ++i) {
      if (is_written_parameter(tree_[tree_.parameters(function)[i]])) written.push_back(each.children[i]);
    }
  }
  return written;
}

bool Flow::has_effect(int node, bool locals_count) const {
  for (const int operand : written_operands(node)) {
    if (locals_count || variable_of(operand).find('@') == std::string::npos || variable_of(operand) == kMemory)
      return true;
  }
  if (const int function = tree_.definition(node); function != kNoNode) {
    if (function_effects_.emplace(function, true).second) {
      function_effects_[function] =
          std::ranges::any_of(tree_.subtree(function), [&](int each) { return has_effect(each, false); });
    }
    return function_effects_[function];
  }
  const Node& each = tree_[node];
  const bool is_void = each.type.ends_with(" void)") && !each.is_choice() && each.function != node;
  return is_void || has_words(each.label, {"Atomic", "subgroup"});
}

bool Flow::is_pure(int node) const {
  return std::ranges::none_of(tree_.subtree(node), [&](int each) { return has_effect(each, true); });
}

bool Flow::stores_elements(int node, std::set<int>& functions_seen) const {
  return std::ranges::any_of(tree_.subtree(node), [&](int each) {
    for (int part : written_operands(each)) {
      for (; tree_[part].is_part(); ++part) {
        const bool adds = tree_[each].is_assignment() && !tree_[each].is_plain_assignment();
        if (tree_[part].label == "indirect index" && !adds) return true;
      }
    }
    const int function = tree_.definition(each);
    if (function == kNoNode) return tree_[each].name.starts_with("store(") || tree_[each].label == "imageStore";
    return functions_seen.insert(function).second && stores_elements(function, functions_seen);
  });
}

// From the last write before the loop, if that is a statement beside it.
int Flow::find_start(int loop, const std::string& variable) const {
  int last = kNoNode;
  for (const int write : writes(variable)) last = write < loop ? write : last;
  if (last == kNoNode || !tree_[last].is_plain_assignment() || !tree_[last + 1].is_variable()) return kNoNode;
  const int holder = tree_[last].parent;
  const bool is_beside =
      holder == tree_[loop].parent || (tree_[holder].label == "Sequence" && tree_[holder].parent == tree_[loop].parent);
  return is_beside ? tree_[last].children[1] : kNoNode;
}

std::optional<Loop::Counter> Flow::find_counter(int loop) const {
  Loop::Counter counter{.comparison = tree_.child(loop, Role::Condition)};
  const int step = tree_.child(loop, Role::Step);
  if (counter.comparison == kNoNode || step == kNoNode) return std::nullopt;
  while (tree_[counter.comparison].label == "logical-and") ++counter.comparison;
  const Node& comparison = tree_[counter.comparison];
  const double direction = comparison.label.starts_with("Compare Less")      ? 1
                           : comparison.label.starts_with("Compare Greater") ? -1
                                                                             : 0;
  const int tested = direction != 0 ? tree_.without_conversions(comparison.children[0]) : kNoNode;
  if (tested == kNoNode || !tree_[tested].is_variable() || !is_local(tree_[tested])) return std::nullopt;
  if (direction < 0 && tree_[tested].type.ends_with("uint)")) return std::nullopt;  // it could wrap round
  const auto is_in_loop = [&](int node) { return tree_.holds(loop, node); };
  const std::vector<int>& changes = writes(variable_of(tested));
  if (std::ranges::count_if(changes, is_in_loop) != 1) return std::nullopt;
  counter.advance = *std::ranges::find_if(changes, is_in_loop);
  if (counter.advance != step && (tree_[step].label != "Comma" || tree_[counter.advance].parent != step))
    return std::nullopt;
  counter.step = step_of(tree_, counter.advance);
  counter.start = find_start(loop, variable_of(tested));
  const bool bound_moves = std::ranges::any_of(tree_.subtree(comparison.children[1]), [&](int node) {
    if (!tree_[node].is_variable()) return tree_[node].is_call();
    return is_local(tree_[node]) ? std::ranges::any_of(writes(variable_of(node)), is_in_loop)
                                 : !writes(variable_of(node)).empty();
  });
  return counter.step * direction > 0 && !bound_moves ? std::optional(counter) : std::nullopt;
}

void Flow::add_loop(int node) {
  Loop loop{node, loop_statement(tree_, node), find_counter(node)};
  std::set<int> functions_seen;
  loop.fills = stores_elements(node, functions_seen);
  if (loop.counter && loop.counter->start != kNoNode) {
    const Node& comparison = tree_[loop.counter->comparison];
    const Node &start = tree_[loop.counter->start], &bound = tree_[comparison.children[1]];
    if (start.is_constant() && bound.is_constant()) {
      const double steps = (bound.values[0] - start.values[0]) / loop.counter->step;
      const double trips = comparison.label.ends_with("Equal") ? std::floor(steps + 1e-4) + 1 : std::ceil(steps - 1e-4);
      if (trips < 1e6) loop.trips = static_cast<int>(std::max(trips, 0.0));
    }
  }
  if (!loop.is_fixed()) {
    Slice slice(*this, true);
    if (loop.counter) slice.add(loop.counter->comparison);
    for (const int each : tree_.subtree(node)) {
      if (!loop.counter && (tree_[each].role == Role::Condition || tree_[each].label == "switch")) {
        slice.add(tree_[each].label == "switch" ? each + 2 : each);
      }
    }
    loop.steering = slice.nodes();
  }
  loops_.push_back(std::move(loop));
}

double Flow::turns(int loop) const {
  const Loop* known = this->loop(loop);
  return known != nullptr && known->is_fixed() ? known->trips : kUsualTurns;
}

double Flow::runs_in_function(int node) const {
  double product = 1;
  for (int above = tree_.enclosing_loop(node); above != kNoNode; above = tree_.enclosing_loop(above))
    product *= turns(above);
  return product;
}

double Flow::runs(int node) const {
  const auto found = function_runs_.find(tree_[node].function);
  return found != function_runs_.end() ? found->second * runs_in_function(node) : 0;
}

// GLSL has no recursion, so each round settles at least one more level of calls.
void Flow::find_runs(const std::vector<std::string>& entries) {
  for (size_t round = 0; round <= calls_.size(); ++round) {
    const std::map<int, double> before = function_runs_;
    for (const int function : tree_.size() > 0 ? tree_[0].children : std::vector<int>()) {
      if (tree_[function].function != function) continue;
      double sum = static_cast<double>(std::ranges::count(entries, tree_[function].function_name()));
      for (const int call : calls_of(function)) sum += runs(call);
      function_runs_[function] = sum;
    }
    if (before == function_runs_) break;
  }
}

void Flow::find_costs() {
  costs_.assign(tree_.size(), 0);
  for (size_t round = 0; round <= calls_.size(); ++round) {
    const std::vector<double> before = costs_;
    for (int node = tree_.size() - 1; node >= 0; --node) {
      double sum = own_cost(tree_, node) + (tree_.definition(node) != kNoNode ? costs_[tree_.definition(node)] : 0);
      for (const int operand : tree_[node].children) sum += costs_[operand];
      costs_[node] = tree_[node].is_loop() ? sum * turns(node) : sum;
    }
    if (before == costs_) break;
  }
  for (const int node : tree_.all()) total_cost_ += own_cost(tree_, node) * runs(node);
}

void Flow::find_frozen() {
  Slice indices(*this, false);
  for (const int node : tree_.all()) {
    const Node& each = tree_[node];
    const size_t count = each.children.size();
    const bool is_unchecked =
        each.is_call() && tree_.definition(node) == kNoNode &&
        ((each.name.starts_with("load(") && count == 2) || (each.name.starts_with("store(") && count == 3));
    if ((is_unchecked || each.label == "indirect index") && runs(node) > 0) indices.add(each.children[1]);
  }
  // A counter that is an index must keep its bound, which may itself bring in an outer loop's counter.
  for (size_t round = 0; round < loops_.size(); ++round) {
    for (const Loop& each : loops_) {
      const bool counts_index = !each.is_fixed() && std::ranges::any_of(tree_.subtree(each.node), [&](int node) {
        return indices.has(node) && tree_[node].is_assignment() && !tree_[node].is_plain_assignment();
      });
      if (counts_index) indices.add(tree_.child(each.node, Role::Condition));
    }
  }
  frozen_ = indices.nodes();
  for (const Loop& each : loops_) {
    for (size_t node = 0; !each.statement && node < each.steering.size(); ++node)
      frozen_[node] = frozen_[node] || each.steering[node];
  }
}

}  // namespace studio::simplify
