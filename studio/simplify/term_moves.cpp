// Replaces a costly expression by its mean, by nothing, or by a polynomial that is fitted to its samples.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "studio/simplify/moves.h"
#include "studio/simplify/polynomial.h"

namespace studio::simplify {
namespace {

// The costliest, first.
std::vector<int> find_terms(const Workshop& shop) {
  constexpr size_t kMostTerms = 48;
  constexpr double kLeastCost = 4, kLeastShare = 0.005;
  std::vector<int> terms;
  for (const int node : shop.tree.all()) {
    const Node& each = shop.tree[node];
    if (!each.span || each.width() == 0 || each.is_part() || each.is_conversion() ||
        each.label.starts_with("Construct") || shop.flow.cost(node) < kLeastCost || shop.share(node) < kLeastShare) {
      continue;
    }
    // The middle of a chain of sums or products differs little from its ends.
    const Node& parent = shop.tree[each.parent];
    const bool is_link = parent.label == each.label && !each.is_call() && parent.children[0] == node;
    if (!is_link && shop.flow.is_pure(node) && !shop.flow.is_frozen(node)) terms.push_back(node);
  }
  std::ranges::stable_sort(terms, std::greater(), [&](int node) { return shop.share(node); });
  terms.resize(std::min(terms.size(), kMostTerms));
  return terms;
}

// A use of the one float variable that the expression reads, if there is only one.
int sole_variable(const Tree& tree, int node) {
  int found = kNoNode;
  for (const int each : tree.subtree(node)) {
    if (!tree[each].is_variable()) continue;
    if (tree[each].width() != 1 || (found != kNoNode && tree[each].name != tree[found].name)) return kNoNode;
    if (found == kNoNode || !tree[found].span) found = each;
  }
  return found;
}

// The operand on which alone the expression depends: a float, or a vector whose components it takes one by one.
int find_argument(const Workshop& shop, int node) {
  constexpr double kLeastSaving = 5;
  const Tree& tree = shop.tree;
  int argument = sole_variable(tree, node);
  if (argument == kNoNode) {
    const auto varies = [&](int operand) { return !tree[operand].is_constant(); };
    if (std::ranges::count_if(tree[node].children, varies) != 1) return kNoNode;
    argument = *std::ranges::find_if(tree[node].children, varies);
  }
  const int width = tree[argument].width();
  const bool fits = tree[argument].span && (width == 1 || width == tree[node].width());
  return fits && shop.flow.cost(node) - shop.flow.cost(argument) >= kLeastSaving ? argument : kNoNode;
}

Move term_move(const Workshop& shop, int node, Means means, const std::string& what) {
  return {.means = means,
          .site = fmt::format("node {}", node),
          .ladder = means == Means::Polynomial ? what : "constant",
          .description = shop.tree.place(node) + shop.tree.text().quote(shop.tree[node].span) + " " + what,
          // What is most of the shader is seldom near enough to a constant.
          .promise = std::min(shop.share(node), 1.01 - std::min(shop.share(node), 1.0))};
}

void offer_constant(Workshop& shop, int node, Means means, const std::array<double, 4>& value) {
  const ShaderText& text = shop.tree.text();
  const Span span = shop.tree[node].span;
  std::string literal = vector_literal(value, shop.tree[node].width());
  Move move = term_move(shop, node, means, means == Means::Drop ? "is dropped" : "is its mean, " + literal);
  if (literal[0] == '-' || text[span.last + 1] == ".") literal = "(" + literal + ")";
  if (text[span.first - 1] == "return") literal.insert(0, " ");
  move.edits = {text.replace(span, fmt::format("{} /* was {} */", literal, text.quote(span)))};
  shop.offer(std::move(move), std::array{node});
}

bool is_added(const Tree& tree, int node) {
  const Node& parent = tree[tree[node].parent];
  return parent.is_sum() || parent.label.starts_with("add second") || parent.label.starts_with("subtract second");
}

// Pairs of an argument and a value for each component of the result; one list for all, if the argument is a vector.
std::vector<std::vector<Point>> pair_samples(const Workshop& shop, int node, int argument) {
  const std::span<const Sample> values = shop.samples_of(node), arguments = shop.samples_of(argument);
  if (!std::ranges::equal(values, arguments, {}, &Sample::count, &Sample::count) || !all_finite(arguments)) return {};
  const int width = shop.tree[node].width();
  const bool by_component = shop.tree[argument].width() > 1;
  std::vector<std::vector<Point>> lists(by_component ? 1 : width);
  for (size_t i = 0; i < values.size(); ++i) {
    for (int c = 0; c < width; ++c)
      lists[by_component ? 0 : c].push_back({arguments[i].value[by_component ? c : 0], values[i].value[c]});
  }
  return lists;
}

std::string polynomial_function(const std::string& name, int argument_width, int width,
                                std::span<const Polynomial> parts) {
  const auto coefficient = [&](size_t power) {
    std::array<double, 4> value{};
    for (size_t c = 0; c < parts.size(); ++c) value[c] = parts[c].coefficients[power];
    return vector_literal(value, static_cast<int>(parts.size()));
  };
  const Polynomial& first = parts.front();
  const size_t degree = first.coefficients.size() - 1;
  std::string sum = coefficient(degree);
  for (size_t power = degree; power-- > 0;) sum = fmt::format("{} + t * ({})", coefficient(power), sum);
  return fmt::format("{0} {1}({2} x) {{\n  {2} t = clamp(x * {3} + {4}, -1.0, 1.0);\n  return {5};\n}}\n\n",
                     float_type(width), name, float_type(argument_width), float_literal(first.scale),
                     float_literal(first.offset), sum);
}

// The lowest degree that is rough, and the lowest that is close.
void offer_polynomials(Workshop& shop, int node, int argument) {
  constexpr int kHighestDegree = 7;
  const Tree& tree = shop.tree;
  const std::vector<std::vector<Point>> lists = pair_samples(shop, node, argument);
  double wanted = 0.1;
  for (int degree = 1; degree <= kHighestDegree && !lists.empty() && wanted > 0; ++degree) {
    std::vector<Polynomial> parts;
    for (const std::vector<Point>& points : lists) parts.push_back(fit_polynomial(points, degree));
    const double error = std::ranges::max(parts, {}, &Polynomial::error).error;
    if (!(error < wanted)) continue;
    wanted = error < 0.01 ? 0 : 0.01;
    const std::string name = fmt::format("tp_fit_{}", node);
    const Polynomial& first = parts.front();
    Move move = term_move(shop, node, Means::Polynomial,
                          fmt::format("is a polynomial of degree {}, from {:.4g} to {:.4g}", degree,
                                      (-1 - first.offset) / first.scale, (1 - first.offset) / first.scale));
    move.promise = shop.share(node) * (1 - shop.flow.cost(argument) / shop.flow.cost(node));
    move.helper =
        "// " + move.description + "\n" + polynomial_function(name, tree[argument].width(), tree[node].width(), parts);
    move.edits = {{tree.text().range(tree[node].span), tree.text().range(tree[argument].span), " " + name + "(", ")"}};
    if (tree.text().text()[move.edits[0].range.begin - 1] != 'n')
      move.edits[0].before.erase(0, 1);  // but after `return`
    shop.offer(std::move(move), std::array{node});
  }
}

}  // namespace

void probe_terms(const Workshop& shop, std::set<int>& nodes) {
  for (const int node : find_terms(shop)) {
    nodes.insert(node);
    if (const int argument = find_argument(shop, node); argument != kNoNode) nodes.insert(argument);
  }
}

void offer_terms(Workshop& shop) {
  for (const int node : find_terms(shop)) {
    const std::span<const Sample> samples = shop.samples_of(node);
    if (samples.empty() || !all_finite(samples)) continue;
    const std::array<double, 4> mean = mean_of(samples);
    const bool is_zero = mean == std::array<double, 4>{};
    if (!is_zero) offer_constant(shop, node, Means::Mean, mean);
    if (is_zero || is_added(shop.tree, node)) offer_constant(shop, node, Means::Drop, {});
    if (const int argument = find_argument(shop, node); argument != kNoNode) offer_polynomials(shop, node, argument);
  }
}

}  // namespace studio::simplify
