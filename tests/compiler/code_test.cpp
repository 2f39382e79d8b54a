// The simplifier's index arithmetic.
#include "codegen/code.h"

#include <gtest/gtest.h>

namespace tensorpass::compiler {
namespace {

TEST(Code, ChannelsOfAPlaneShareTheirCell) {
  Code code;
  const Expr plane = code.variable("plane", ExprType::Int, kNotNegative);
  for (int lane = 0; lane < 8; ++lane) {
    EXPECT_EQ(((plane * 8 + lane) / 8).id, plane.id);
    EXPECT_EQ(((plane * 8 + lane) % 8).constant(), lane);
  }
  EXPECT_EQ((plane * 8 + 1 < 12).id, (plane < 2).id);
  EXPECT_EQ((plane * 8 + 4 < 12).id, (plane < 1).id);
}

TEST(Code, DivisionRoundsDown) {
  Code code;
  EXPECT_EQ((code.integer(-7) / 2).constant(), -4);
  EXPECT_EQ((code.integer(-7) % 3).constant(), 2);
  EXPECT_EQ((code.variable("x", ExprType::Int, {-3, -1}) / 3).constant(), -1);
  EXPECT_FALSE((code.variable("y", ExprType::Int, {-1, 1}) / 3).constant());
}

TEST(Code, OnlyWhatVariesStaysInTheLoop) {
  Code code;
  const Expr bias = code.call("load({0})", ExprType::Float, {code.variable("channel")});
  code.call("unused({0})", ExprType::Float, {bias});
  code.statement("store({0})", {code.varying("sum", ExprType::Float) + bias});
  const auto [fixed, rest] = code.print_hoisted();
  EXPECT_EQ(fixed, "float t1 = load(channel);\n");
  EXPECT_EQ(rest, "float t4 = sum + t1;\nstore(t4);\n");
}

}  // namespace
}  // namespace tensorpass::compiler
