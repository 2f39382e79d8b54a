// Symbolic extents against plain arithmetic, and their substitution into graphs.
#include "model/dim.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>

#include "base/error.h"
#include "model/interpreter.h"
#include "model/operations.h"
#include "model/rewrites/rewrites.h"

namespace tensorpass {
namespace {

const Dim h = Dim::symbol(0);
const Dim w = Dim::symbol(1);

using Symbols = std::array<int64_t, 2>;

struct Expression {
  Dim dim;
  std::function<int64_t(const Symbols&)> value;
};

Expression random_expression(std::mt19937& random, int depth) {
  const auto kind = random() % (depth == 0 ? 2 : 9);
  const auto number = static_cast<int64_t>(random() % 23) - 5;
  const auto symbol = random() % 2;
  if (kind == 0) return {number, [=](const Symbols&) { return number; }};
  if (kind == 1) return {symbol == 0 ? h : w, [=](const Symbols& at) { return at[symbol]; }};
  const Expression a = random_expression(random, depth - 1);
  const Expression b = random_expression(random, kind >= 7 ? 0 : depth - 1);
  const auto combine = [&](const Dim& dim, auto function) {
    return Expression{dim, [=](const Symbols& at) -> int64_t { return function(a.value(at), b.value(at)); }};
  };
  switch (kind) {
    case 2: return combine(a.dim + b.dim, std::plus());
    case 3: return combine(a.dim - b.dim, std::minus());
    case 4: return combine(min(a.dim, b.dim), std::ranges::min);
    case 5: return combine(max(a.dim, b.dim), std::ranges::max);
    case 7: return combine(a.dim * b.dim, std::multiplies());
    default: {
      const bool is_positive = kind == 6;  // a symbolic divisor is never zero
      return combine(floor_div(a.dim, is_positive ? max(b.dim, 1) : b.dim), [=](int64_t x, int64_t y) {
        if (is_positive) y = std::max<int64_t>(y, 1);
        return y == 0 ? 0 : static_cast<int64_t>(std::floor(static_cast<double>(x) / static_cast<double>(y)));
      });
    }
  }
}

TEST(Dim, SimplifyingKeepsTheValueAndProofsHold) {
  std::mt19937 random(1);
  int proofs = 0;
  for (int round = 0; round < 3000; ++round) {
    const Expression expression = random_expression(random, 4);
    const bool proved = known_at_least(expression.dim, 1);
    proofs += proved && !expression.dim.constant() ? 1 : 0;
    for (const Symbols& at : {Symbols{1, 1}, {2, 1}, {1, 7}, {16, 15}, {37, 23}, {1080, 97}}) {
      ASSERT_EQ(expression.dim.evaluate(at), expression.value(at)) << expression.dim.to_string();
      ASSERT_EQ(substitute(expression.dim, std::array<Dim, 2>{at[0], at[1]}), expression.value(at));
      ASSERT_TRUE(!proved || expression.value(at) >= 1) << expression.dim.to_string();
    }
  }
  EXPECT_GT(proofs, 100);
}

TEST(Dim, EqualExtentsOfNetworksHaveOneForm) {
  const Dim padded = ceil_div(h, 16) * 16;
  Dim pooled = padded;
  for (int level = 0; level < 4; ++level) pooled = floor_div(pooled - 2, 2) + 1;
  EXPECT_EQ(pooled * 16, padded);
  EXPECT_EQ(floor_div(floor_div(h, 2), 4), floor_div(h, 8));
  EXPECT_EQ(floor_div((h - 2) * (w - 2) * 64, (h - 2) * 8), w * 8 - 16);
  EXPECT_EQ(min(h, padded), h);
  const Dim missing = 16 - (h - floor_div(h, 16) * 16);
  EXPECT_EQ(h + missing - floor_div(missing, 16) * 16, padded);
}

TEST(Dim, Prints) {
  const std::array<std::string, 2> names{"h", "w"};
  EXPECT_EQ(to_string({3, h * 2 - 52, ceil_div(w, 4) * h}, names), "[3, 2*h - 52, h*floor((w + 3)/4)]");
}

TEST(Dim, SaturatesAndBoundsItsSize) {
  EXPECT_EQ((h * h * h).evaluate(Symbols{int64_t{1} << 30, 1}), INT64_MAX);
  Dim growing = h + w;
  EXPECT_THROW(while (true) growing = growing * growing, Error);
}

TEST(Specialize, FoldsExtentsAndChecksRequirements) {
  GraphBuilder builder;
  const Value x = builder.input("x", PortKind::Buffer, {builder.symbol("h"), builder.symbol("w")});
  builder.output("y", PortKind::Buffer, reshape(x, {2, floor_div(h, 2), w}) / h);
  const Graph graph = builder.finish();

  const Graph fixed = specialize(graph, std::array<std::optional<int64_t>, 2>{4, std::nullopt});
  EXPECT_EQ(fixed[fixed.outputs[0].value].shape, (Shape{2, 2, w}));
  EXPECT_TRUE(fixed.requirements.empty());
  const Tensor input{Type::Float, {4, 1}, {4, 8, 12, 16}, {}};
  EXPECT_EQ(interpret(fixed, {&input, 1})[0].floats, (std::vector<float>{1, 2, 3, 4}));
  EXPECT_THROW(specialize(graph, std::array<std::optional<int64_t>, 2>{3, 1}), Error);
}

}  // namespace
}  // namespace tensorpass
