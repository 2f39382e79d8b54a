// Does a function's arithmetic in half precision, where its measured results are small enough. Variables keep their
// types: a driver takes out the conversions from one expression to the next.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "studio/simplify/moves.h"

namespace studio::simplify {
namespace {

constexpr double kLargestValue = 256;

// An operation that cannot overflow or give NaN from modest numbers, and whose operands can all be converted.
bool suits_halves(const Tree& tree, int node) {
  constexpr std::array kOperations{
      "add",   "subtract",    "component-wise multiply", "vector-scale", "Negate value", "mix", "min", "max",
      "clamp", "dot-product", "Absolute value"};
  const Node& each = tree[node];
  const auto converts = [&](int operand) {
    const auto is_modest = [](double value) { return std::abs(value) <= kLargestValue; };
    return tree[operand].span && tree[operand].width() != 0 && std::ranges::all_of(tree[operand].values, is_modest);
  };
  return each.span && each.width() != 0 && std::ranges::count(kOperations, each.label) != 0 &&
         std::ranges::all_of(each.children, converts);
}

// The roots of the costliest expressions of at least two such operations.
std::vector<int> find_half_roots(const Workshop& shop) {
  constexpr size_t kMostRoots = 32;
  const Tree& tree = shop.tree;
  std::vector<int> roots;
  for (const int node : tree.all()) {
    const auto suits = [&](int each) { return suits_halves(tree, each); };
    if (suits(node) && !suits(tree[node].parent) && std::ranges::any_of(tree[node].children, suits) &&
        shop.flow.runs(node) > 0 && !shop.flow.is_frozen(node)) {
      roots.push_back(node);
    }
  }
  std::ranges::stable_sort(roots, std::greater(),
                           [&](int node) { return shop.flow.runs(node) * (tree[node].end - node); });
  roots.resize(std::min(roots.size(), kMostRoots));
  return roots;
}

// Gives the number of operations on single numbers.
int convert_operands(const Tree& tree, int node, std::vector<Edit>& edits) {
  int operations = tree[node].width();
  for (const int operand : tree[node].children) {
    const int width = tree[operand].width();
    if (suits_halves(tree, operand)) {
      operations += convert_operands(tree, operand, edits);
    } else {
      edits.push_back(
          tree.text().wrap(tree[operand].span, width == 1 ? "float16_t(" : fmt::format("f16vec{}(", width), ")"));
    }
  }
  return operations;
}

bool is_modest(std::span<const Sample> samples) {
  return !samples.empty() && std::ranges::all_of(samples, [](const Sample& sample) {
    return std::ranges::all_of(sample.value, [](float value) { return std::abs(value) <= kLargestValue; });
  });
}

}  // namespace

void probe_halves(const Workshop& shop, std::set<int>& nodes) {
  for (const int root : find_half_roots(shop)) nodes.insert(root);
}

void offer_halves(Workshop& shop) {
  const Tree& tree = shop.tree;
  std::map<int, std::vector<int>> by_function;
  for (const int root : find_half_roots(shop)) {
    if (is_modest(shop.samples_of(root))) by_function[tree[root].function].push_back(root);
  }
  for (const auto& [function, roots] : by_function) {
    Move move{
        .means = Means::Half,
        .site = fmt::format("half {}", function),
        .description = fmt::format("{}half precision in {} of its expressions", tree.place(function), roots.size()),
        .helper = "#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require\n"};
    for (const int root : roots) {
      move.edits.push_back(tree.text().wrap(tree[root].span, float_type(tree[root].width()) + "(", ")"));
      move.promise += convert_operands(tree, root, move.edits) * shop.flow.runs(root) / shop.flow.total_cost();
    }
    shop.offer(std::move(move), roots);
  }
}

}  // namespace studio::simplify
