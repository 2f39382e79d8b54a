// Takes fewer turns of a loop, and makes up for them in the sums that it adds to.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "studio/simplify/moves.h"

namespace studio::simplify {
namespace {

// A statement such as `sum += term`, `sum = sum - term` or `count++`, on what the loop never sets afresh.
struct Sum {
  int statement = kNoNode, target = kNoNode, term = kNoNode;
  bool subtracts = false;
};

std::optional<Sum> as_sum(const Workshop& shop, int node) {
  const Tree& tree = shop.tree;
  const Node& each = tree[node];
  if (!each.is_assignment() || tree.root_variable(node + 1) == kNoNode) return std::nullopt;
  if (each.is_step()) return Sum{node, node + 1, kNoNode, each.label.ends_with("Decrement")};
  const int value = each.children[1];
  if (each.label.starts_with("add") || each.label.starts_with("subtract"))
    return Sum{node, node + 1, value, each.label[0] == 's'};
  const bool repeats_target = each.is_plain_assignment() && tree[value].is_sum() && tree[value + 1].is_variable() &&
                              tree[value + 1].name == tree[node + 1].name;
  return repeats_target ? std::optional(Sum{node, node + 1, tree[value].children[1], tree[value].label[0] == 's'})
                        : std::nullopt;
}

std::vector<Sum> find_sums(const Workshop& shop, const Loop& loop) {
  std::vector<Sum> sums;
  for (const int node : shop.tree.subtree(loop.node)) {
    const std::optional<Sum> sum = as_sum(shop, node);
    if (!sum || (loop.counter && node == loop.counter->advance)) continue;
    const auto sets_afresh = [&](int write) { return shop.tree.holds(loop.node, write) && !as_sum(shop, write); };
    if (std::ranges::none_of(shop.flow.writes(shop.flow.variable_of(sum->target)), sets_afresh)) sums.push_back(*sum);
  }
  return sums;
}

// The statements through which the loop's results get out. Any write of a global may be in a function that it calls.
std::vector<int> lasting_writes(const Workshop& shop, const Loop& loop) {
  const Tree& tree = shop.tree;
  std::vector<int> writes;
  for (const int node : tree.all()) {
    if (tree.holds(loop.node, node) && tree[node].label.starts_with("Branch: Return")) writes.push_back(node);
    const bool is_counter = loop.counter && loop.counter->start != kNoNode && node + 1 == loop.counter->start;
    if (!tree[node].is_variable() || tree.holds(loop.node, node) || is_counter) continue;
    const std::string variable = shop.flow.variable_of(node);
    const bool is_own = loop.counter && variable == shop.flow.variable_of(loop.counter->advance + 1);
    if (is_own && tree.text()[tree[loop.node].token + 4] == "=") continue;  // it is declared by the loop
    for (const int write : shop.flow.writes(variable)) {
      if (tree.holds(loop.node, write) || variable == tree[node].name) writes.push_back(write);
    }
  }
  return writes;
}

// One whose terms can be told apart by turn, and that the loop does not read.
bool is_plain_sum(const Workshop& shop, const Loop& loop, const Sum& sum) {
  constexpr int kMostTurns = 64;
  const Tree& tree = shop.tree;
  if (!loop.is_fixed() || loop.trips > kMostTurns || sum.term == kNoNode || !tree[sum.term].span ||
      tree[sum.term].width() == 0 || !tree[sum.target].is_variable() ||
      tree.enclosing_loop(sum.statement) != loop.node) {
    return false;
  }
  return std::ranges::none_of(tree.subtree(loop.node), [&](int node) {
    return tree[node].is_variable() && tree[node].name == tree[sum.target].name && !tree.holds(sum.statement, node);
  });
}

// A statement that adds the mean of the turns from `kept` on; empty if that is not known, or is lost in the noise.
std::string rest_of_sum(const Workshop& shop, const Loop& loop, const Sum& sum, int kept) {
  const std::span<const Sample> samples = shop.samples_of(sum.term);
  const auto trips = static_cast<uint32_t>(loop.trips);
  if (!is_plain_sum(shop, loop, sum) || !all_finite(samples)) return {};
  std::vector<std::vector<Sample>> by_turn(trips);
  for (const Sample& sample : samples) {
    if (sample.count % trips != 0) return {};
    by_turn[(sample.which - 1) % trips].push_back(sample);
  }
  std::array<double, 4> rest{};
  double variance = 0;
  for (const std::vector<Sample>& turn : std::span(by_turn).subspan(kept)) {
    const std::array<double, 4> mean = mean_of(turn);
    for (size_t c = 0; c < rest.size(); ++c) rest[c] += mean[c];
    for (const Sample& sample : turn)
      variance += std::pow((sample.value[0] - mean[0]) / static_cast<double>(turn.size()), 2);
  }
  if (std::ranges::none_of(rest, [&](double value) { return value * value > 4 * variance; })) return {};
  return fmt::format(" {} {}= {} /* the mean of the rest */;", shop.tree[sum.target].name, sum.subtracts ? '-' : '+',
                     vector_literal(rest, shop.tree[sum.term].width()));
}

class LoopMoves {
 public:
  LoopMoves(Workshop& shop, const Loop& loop)
      : shop_(shop),
        tree_(shop.tree),
        text_(tree_.text()),
        loop_(loop),
        sums_(find_sums(shop, loop)),
        changed_(lasting_writes(shop, loop)) {
    for (const Sample& sample : shop.samples_of(loop.node))
      turns_ = std::max(turns_, static_cast<int>(sample.value[0]));
    if (loop.is_fixed()) turns_ = std::min(turns_ + 1, loop.trips);
  }

  void offer_all() {
    if (turns_ < 2) return;
    for (const int stride : {2, 3, 4, 6}) {
      if (loop_.counter && (stride == 2 || turns_ > stride)) offer_stride(stride);
    }
    int last = turns_;
    for (const double share : {0.75, 0.55, 0.4, 0.25}) {
      const int kept = std::clamp(static_cast<int>(std::lround(turns_ * share)), 1, turns_ - 1);
      if (std::exchange(last, kept) == kept) continue;
      if (is_centred()) {
        offer_narrowing((turns_ - kept + 1) / 2);
      } else {
        offer("end", fmt::format("ends after {} of {} turns", kept, turns_), share, early_end(kept));
        if (share < 0.6) offer_for_each_caller(kept);
      }
    }
  }

 private:
  int bound() const { return tree_[loop_.counter->comparison].children[1]; }
  bool has_known_ends() const { return loop_.is_fixed() && tree_[bound()].span && tree_[loop_.counter->start].span; }
  double value_at(double turn) const { return tree_[loop_.counter->start].values[0] + turn * loop_.counter->step; }
  bool counts_floats() const { return tree_[loop_.counter->advance].width() != 0; }
  bool is_centred() const {
    return has_known_ends() && loop_.trips > 2 &&
           std::abs(value_at(0) + value_at(loop_.trips - 1)) <= std::abs(loop_.counter->step);
  }
  std::string number(double value) const {
    return counts_floats() ? float_literal(value) : std::to_string(std::llround(value));
  }

  Edit start_at(int turn) const { return text_.replace(tree_[loop_.counter->start].span, number(value_at(turn))); }
  Edit end_before(int turn) const {
    const bool is_inclusive = tree_[loop_.counter->comparison].label.ends_with("Equal");
    return text_.replace(tree_[bound()].span, number(value_at(turn - (counts_floats() ? 0.5 : is_inclusive ? 1 : 0))));
  }

  void offer(const char* ladder, const std::string& what, double kept_share, std::vector<Edit> edits) {
    const int keyword = tree_[loop_.node].token;
    shop_.offer(
        {.means = Means::Samples,
         .site = fmt::format("loop {}", loop_.node),
         .ladder = ladder,
         .description = tree_.place(loop_.node) + text_.quote({keyword, text_.partner(keyword + 1)}) + " " + what,
         .promise = shop_.share(loop_.node) * (1 - std::abs(kept_share - 0.5)),
         .edits = std::move(edits)},
        changed_);
  }

  std::vector<Edit> early_end(int kept) const {
    if (!has_known_ends()) return count_turns(tree_, loop_, "tp_turns", fmt::format("{{}}++ < {}", kept));
    std::string rests;
    for (const Sum& sum : sums_) rests += rest_of_sum(shop_, loop_, sum, kept);
    if (rests.empty()) return {end_before(kept)};
    return {end_before(kept), text_.wrap(loop_.statement, "{ ", rests + " }")};
  }

  void offer_narrowing(int cut) {
    if (2 * cut >= turns_ || std::exchange(last_cut_, cut) == cut) return;
    offer("ends", fmt::format("leaves out {} of {} turns at each end", cut, turns_), 1 - 2.0 * cut / turns_,
          {start_at(cut), end_before(loop_.trips - cut)});
  }

  // False if a sum cannot be reached.
  bool scale_sums(int stride, std::vector<Edit>& edits) const {
    const bool is_whole =
        !loop_.is_fixed() || std::ranges::any_of(sums_, [&](const Sum& sum) { return tree_[sum.target].width() == 0; });
    const std::string factor =
        is_whole ? std::to_string(stride) : float_literal(1.0 * loop_.trips / std::ceil(1.0 * loop_.trips / stride));
    for (const Sum& sum : sums_) {
      const Span span = sum.term != kNoNode ? tree_[sum.term].span : tree_.hull(sum.statement);
      const std::string_view parent = tree_[tree_[sum.statement].parent].label;
      if (sum.term != kNoNode && span) {
        edits.push_back(text_.wrap(span, factor + " * (", ")"));
      } else if (sum.term == kNoNode && span.last == span.first + 1 && parent != "indirect index") {
        edits.push_back(
            text_.replace(span, fmt::format("({} {}= {})", tree_[sum.target].name, sum.subtracts ? '-' : '+', factor)));
      } else {
        return false;
      }
    }
    return true;
  }

  void offer_stride(int stride) {
    const int advance = loop_.counter->advance;
    const Node& step = tree_[advance];
    const Span span = step.is_step() ? tree_.hull(advance) : Span{step.token - 1, tree_[step.children[1]].span.last};
    const double by = loop_.counter->step * stride;
    std::vector<Edit> edits;
    if (span.last <= span.first || !scale_sums(stride, edits)) return;
    edits.push_back(text_.replace(
        span, fmt::format("{} {}= {}", tree_[advance + 1].name, by < 0 ? '-' : '+', number(std::abs(by)))));
    if (has_known_ends() && (loop_.trips - 1) % stride > 1) edits.push_back(start_at((loop_.trips - 1) % stride / 2));
    const bool moves_index =
        std::ranges::any_of(sums_, [&](const Sum& sum) { return shop_.flow.is_frozen(sum.statement); });
    if (!moves_index) offer("stride", fmt::format("takes one turn in {}", stride), 1.0 / stride, std::move(edits));
  }

  // Callers differ in how much detail they need, so each may have a shorter copy of the function.
  void offer_for_each_caller(int kept) {
    constexpr size_t kMostCallers = 12;
    const int function = tree_[loop_.node].function, close = tree_[function].token, name = text_.partner(close) - 1;
    const std::vector<int>& calls = shop_.flow.calls_of(function);
    const auto may_not_end = [&](const Loop& each) {
      return tree_[each.node].function == function && !each.is_fixed();
    };
    if (calls.size() < 2 || calls.size() > kMostCallers || text_[name] != tree_[function].function_name() ||
        text_[close + 1] != "{" || text_.partner(close + 1) < 0 ||
        std::ranges::any_of(shop_.flow.loops(), may_not_end)) {
      return;
    }
    const std::string copy_name = fmt::format("{}_{}_turns_{}", text_[name], kept, loop_.node);
    std::vector<Edit> edits = early_end(kept);
    edits.push_back(text_.replace({name, name}, copy_name));
    const int end = text_.partner(close + 1);
    const Edit copy =
        text_.wrap({name - 1, end}, "", "\n\n" + apply_edits(text_.text(), edits, text_.range({name - 1, end})));
    for (const int call : calls) {
      const Span span = tree_[call].span;
      const int callee = text_.partner(tree_[call].token) - 1;
      if (!span || text_[callee] != text_[name] || shop_.flow.runs(call) == 0) continue;
      shop_.offer({.means = Means::Samples,
                   .site = fmt::format("node {}", call),
                   .description = fmt::format("{}{} ends its loop after {} of {} turns", tree_.place(call),
                                              text_.quote(span), kept, turns_),
                   .promise = shop_.share(call),
                   .edits = {copy, text_.replace({callee, callee}, copy_name)}},
                  changed_);
    }
  }

  Workshop& shop_;
  const Tree& tree_;
  const ShaderText& text_;
  const Loop& loop_;
  std::vector<Sum> sums_;
  std::vector<int> changed_;
  int turns_ = 0;  // the most that were seen
  int last_cut_ = 0;
};

}  // namespace

void probe_loops(const Workshop& shop, std::set<int>& nodes) {
  for (const Loop& loop : shop.flow.loops()) {
    if (!loop.statement) continue;
    nodes.insert(loop.node);
    for (const Sum& sum : find_sums(shop, loop)) {
      if (is_plain_sum(shop, loop, sum)) nodes.insert(sum.term);
    }
  }
}

void offer_loops(Workshop& shop) {
  for (const Loop& loop : shop.flow.loops()) {
    if (loop.statement && !loop.fills) LoopMoves(shop, loop).offer_all();
  }
}

}  // namespace studio::simplify
