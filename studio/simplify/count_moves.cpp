// Finds the numbers that say how many samples a shader takes, by lowering each and asking glslang what has changed.
// An author's own weights and spacings usually follow such a number, which makes it the best way to take fewer.
#include <algorithm>
#include <charconv>
#include <cmath>

#include "kit/files/error.h"
#include "studio/simplify/moves.h"

namespace studio::simplify {
namespace {

struct Count {
  std::string name;
  Range digits;  // of its whole part
  int value = 0;
};

void add_count(const ShaderText& text, std::string name, Range literal, std::vector<Count>& counts) {
  constexpr size_t kMostCounts = 48;
  const std::string_view spelled = text.view(literal);
  int value = 0;
  const size_t length = std::from_chars(spelled.data(), spelled.data() + spelled.size(), value).ptr - spelled.data();
  const bool is_whole = spelled.find_first_not_of(".0fFuU", length) == std::string_view::npos && spelled[0] != '0';
  if (is_whole && value >= 2 && value <= 1 << 16 && counts.size() < kMostCounts) {
    counts.push_back({std::move(name), {literal.begin, literal.begin + length}, value});
  }
}

// Those that are defined, that start a variable, or that are passed to a function.
std::vector<Count> find_counts(const Tree& tree) {
  const ShaderText& text = tree.text();
  std::vector<Count> counts;
  for (const auto& [name, value] : text.defines()) add_count(text, name, value, counts);
  for (int token = 3; token < text.size(); ++token) {
    const bool is_declared =
        text[token - 3] == "int" || text[token - 3] == "uint" || text[token - 3] == "float" || text[token - 3] == ",";
    if (is_declared && text[token - 1] == "=" && (text[token + 1] == ";" || text[token + 1] == ",")) {
      add_count(text, std::string(text[token - 2]), text.range({token, token}), counts);
    }
  }
  for (const int node : tree.all()) {
    const Node& each = tree[node];
    if (each.is_constant() && each.span && each.span.first == each.span.last &&
        tree.definition(each.parent) != kNoNode && tree[each.parent].span && each.values.size() == 1) {
      add_count(text, tree.place(node) + "in " + text.quote(tree[each.parent].span) + ", the count",
                text.range(each.span), counts);
    }
  }
  return counts;
}

std::pair<double, double> counter_range(const Tree& tree, const Loop& loop) {
  const double start = tree[loop.counter->start].values[0];
  return std::minmax({start, start + loop.counter->step * std::max(loop.trips - 1, 0)});
}

// Whether the loop still ends, and its counter, if that is an index, goes nowhere new.
bool stays_safe(const Workshop& shop, const Loop& before, const Tree& tree, const Loop& after) {
  if (before.counter && (!after.counter || std::abs(after.counter->step) < std::abs(before.counter->step)))
    return false;
  if (!before.is_fixed()) return true;
  if (!after.is_fixed() || after.trips > before.trips || after.trips == 0) return false;
  const auto [low, high] = counter_range(shop.tree, before);
  const auto [new_low, new_high] = counter_range(tree, after);
  return !shop.flow.is_frozen(before.counter->advance) || (new_low >= low && new_high <= high);
}

// The constants that differ, but for those that only say where a fixed loop starts. Nothing if more than values do.
std::optional<std::vector<int>> changed_constants(const Workshop& shop, const Tree& tree) {
  if (tree.size() != shop.tree.size()) return std::nullopt;
  std::vector<int> changed;
  for (const int node : tree.all()) {
    if (tree[node].label != shop.tree[node].label || tree[node].type != shop.tree[node].type ||
        tree[node].values.size() != shop.tree[node].values.size()) {
      return std::nullopt;
    }
    const auto starts_here = [&](const Loop& loop) { return loop.is_fixed() && loop.counter->start == node; };
    if (tree[node].values != shop.tree[node].values && std::ranges::none_of(shop.flow.loops(), starts_here)) {
      changed.push_back(node);
    }
  }
  return changed;
}

// False if the number is no count, or may not be lowered.
bool offer_count(Workshop& shop, const Count& count, int value) try {
  const Edit edit{count.digits, {}, std::to_string(value), {}};
  const Tree tree(ShaderText(shop.tree.text().edited({edit})), shop.prelude);
  const std::optional<std::vector<int>> changed = changed_constants(shop, tree);
  if (!changed) return false;
  const Flow flow(tree, shop.entries);
  double share = 0;
  for (const Loop& before : shop.flow.loops()) {
    const Loop* after = flow.loop(before.node);
    if (after == nullptr || !stays_safe(shop, before, tree, *after)) return false;
    const bool is_steered =
        !before.is_fixed() && std::ranges::any_of(*changed, [&](int node) { return before.steering[node]; });
    if (!is_steered && after->trips == before.trips) continue;
    if (before.fills) return false;
    share = std::max(share, shop.share(before.node));
  }
  if (share == 0) return false;
  shop.offer({.means = Means::Samples,
              .site = fmt::format("count {}", count.digits.begin),
              .description = fmt::format("{} is {}, not {}", count.name, value, count.value),
              .promise = 1 + share,
              .edits = {edit}},
             *changed);
  return true;
} catch (const kit::InputError&) {
  return false;
}

}  // namespace

void offer_counts(Workshop& shop) {
  for (const Count& count : find_counts(shop.tree)) {
    int last = count.value;
    for (const double share : {0.8, 0.6, 0.45, 0.33, 0.2}) {
      const int value = std::clamp(static_cast<int>(std::lround(count.value * share)), 1, count.value - 1);
      if (std::exchange(last, value) != value && !offer_count(shop, count, value)) break;
    }
  }
}

}  // namespace studio::simplify
