// The moves that are found in shaders of several styles, and those that must not be. Nothing here runs on a device.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "files/scratch.h"
#include "render/variants/glsl.h"
#include "studio/simplify/kernel_pass.h"
#include "studio/simplify/moves.h"

namespace studio::simplify {
namespace {

constexpr const char* kMaterialPrelude = "#include \"render/variants/material.glsl\"\n";

// Every probe sees the same smooth values, and every loop makes up to 16 turns.
void find_all_moves(Workshop& shop) {
  std::set<int> nodes;
  probe_loops(shop, nodes);
  probe_terms(shop, nodes);
  probe_halves(shop, nodes);
  for (const int node : nodes) {
    for (int i = 1; i <= 16; ++i) {
      const float value = static_cast<float>(i) / (shop.tree[node].is_loop() ? 1.0F : 16.0F);
      shop.samples[node].push_back({{value, value, value, value}, 1, 1});
    }
  }
  offer_counts(shop);
  offer_loops(shop);
  offer_terms(shop);
  offer_halves(shop);
}

// Of a material function with that body, which has a float `u` to start from and sets `r`.
class Sketch {
 public:
  explicit Sketch(std::string_view body, std::string_view before = "")
      : shop(fmt::format("{}\nvoid material(Point point, inout Material surface) {{\n"
                         "float u = point.uv.x, r = 0;\n{}\nsurface.roughness = r;\n}}\n",
                         before, body),
             kMaterialPrelude, {"material"}) {
    find_all_moves(shop);
  }

  // With the first move whose description has the words; empty if there is none.
  std::string code_with(std::string_view words) const {
    const auto found = std::ranges::find_if(
        shop.moves, [&](const Move& move) { return move.description.find(words) != std::string::npos; });
    return found != shop.moves.end()
               ? make_candidate(shop, std::array{static_cast<int>(found - shop.moves.begin())}).code
               : "";
  }

  Workshop shop;
};

testing::AssertionResult has_text(const std::string& code, std::string_view part) {
  return code.find(part) != std::string::npos ? testing::AssertionSuccess()
                                              : testing::AssertionFailure() << "in:\n"
                                                                            << code;
}

std::unique_ptr<Workshop> open_sample(const std::string& name) {
  if (name == "builtin:ssao") {
    return std::make_unique<Workshop>(render::read_glsl(name, false), "",
                                      std::vector<std::string>{"ambient_occlusion", "blurred_occlusion"});
  }
  Options options{.shader = TENSORPASS_SHADERS "/" + name};
  if (name == "bilateral.comp") options.parameters = {{"radius", {3}}};
  return std::make_unique<Workshop>(render::read_glsl(options.shader, false),
                                    name.ends_with(".glsl") ? kMaterialPrelude : KernelPass(options).prelude(),
                                    std::vector<std::string>{"pixel", "run", "material"});
}

class Styles : public testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(Samples, Styles,
                         testing::Values("bokeh.comp", "bilateral.comp", "march.comp", "wood.glsl", "tiles.comp",
                                         "builtin:ssao"));

// A span that was not just its node's would make a call of other operands, or none.
TEST_P(Styles, EachSpanIsItsNodesText) {
  const auto shop = open_sample(GetParam());
  const Tree& tree = shop->tree;
  std::vector<Edit> edits;
  std::vector<std::string> expected, found;
  for (const int node : tree.all()) {
    const Node& each = tree[node];
    if (each.span && each.width() != 0 && !each.is_variable() && !each.is_constant() && !each.is_part() &&
        !each.is_conversion() && !each.is_assignment()) {
      edits.push_back(tree.text().wrap(each.span, "radians(", ")"));
      expected.emplace_back("radians");
    }
    expected.push_back(each.label);
  }
  const Tree wrapped(ShaderText(tree.text().edited(edits)), shop->prelude);
  for (const int node : wrapped.all()) found.push_back(wrapped[node].label);
  EXPECT_GT(edits.size(), 8U);
  EXPECT_TRUE(found == expected) << wrapped.text().text();
}

TEST_P(Styles, EveryMoveCompilesAloneAndWithTheOthers) {
  const auto shop = open_sample(GetParam());
  find_all_moves(*shop);
  std::set<Means> means;
  std::map<std::string, int> by_site;
  for (int move = 0; move < std::ssize(shop->moves); ++move) {
    means.insert(shop->moves[move].means);
    if (by_site.emplace(shop->moves[move].site, move).second || shop->moves[move].means == Means::Samples) {
      EXPECT_NO_THROW(render::print_syntax_tree(shop->prelude + make_candidate(*shop, std::array{move}).code, "it"))
          << shop->moves[move].description;
    }
  }
  std::vector<int> all;
  for (const auto& entry : by_site) all.push_back(entry.second);
  EXPECT_NO_THROW(render::print_syntax_tree(shop->prelude + make_candidate(*shop, all).code, "it"));
  for (const Means each : {Means::Samples, Means::Mean, Means::Drop, Means::Half}) EXPECT_TRUE(means.contains(each));
}

TEST(Moves, ACountIsFoundHoweverItIsSpelled) {
  constexpr std::string_view kLoop = "for (int i = 0; i < N; ++i) r += sin(u * i) / N;";
  for (const char* count :
       {"#define N 10", "#define N (10)", "const int N = 10;", "const float kOther = 10.0, N = 10.0;"}) {
    const Sketch sketch(kLoop, count);
    EXPECT_NE(sketch.code_with("N is 6, not 10"), "") << count;
    EXPECT_EQ(sketch.code_with("kOther"), "");
  }
  EXPECT_TRUE(
      has_text(Sketch("r = f(u, 10);", fmt::format("float f(float u, int N) {{ float r = 0; {} return r; }}", kLoop))
                   .code_with("is 6"),
               "f(u, 6)"));
}

TEST(Moves, SkippedTurnsAreMadeUpForInEachSum) {
  const std::string code =
      Sketch("for (int i = -2; i <= 2; i++) { r += sin(u + i); u = u - 0.1; }").code_with("one turn in 2");
  EXPECT_TRUE(has_text(code, "i <= 2; i += 2) { r += 1.66667 * (sin(u + i)); u = u - 1.66667 * (0.1); }"));
  EXPECT_TRUE(has_text(
      Sketch("int n = 0; for (int i = 0; i < 8; ++i) if (sin(u * i) > 0) n++; r = n;").code_with("one turn in 2"),
      "(n += 2)"));
}

TEST(Moves, OneCallerGetsAShorterCopyOfAFunction) {
  const Sketch sketch("r = f(u) + f(2 * u);",
                      "float f(float p) { float s = 0; for (int i = 0; i < 8; ++i) s += sin(p * i); return s; }");
  const std::string code = sketch.code_with("f(2 * u) ends its loop after 4");
  EXPECT_TRUE(has_text(code, "r = f(u) + f_4_turns"));
  EXPECT_TRUE(has_text(code, "i < 8"));
  EXPECT_TRUE(has_text(code, "i < 4"));
}

TEST(Safety, ALoopThatAMoveSteersGetsALimit) {
  for (const char* loop : {"while (r < 1) r += step_of(u);", "do r += step_of(u); while (r < 1);",
                           "for (;;) { r += step_of(u); if (r > 1) break; }",
                           "bool done = false; while (!done) { if (step_of(u) > 0) done = true; }",
                           "float by = step_of(u); for (float t = 0; t < 1; t += by) r += t;",
                           "int n = int(1 / step_of(u)); for (int i = 0; i < n; ++i) r += u;"}) {
    const Sketch sketch(fmt::format("{} surface.metallic = sin(u) * cos(u);", loop),
                        "float step_of(float u) { return 0.1 * exp(u) + 1e-3; }");
    EXPECT_TRUE(has_text(sketch.code_with("0.1 * exp(u) is dropped"), "++ < 128")) << loop;
    EXPECT_FALSE(has_text(sketch.code_with("sin(u) is its mean"), "tp_limit")) << loop;
  }
}

TEST(Safety, WhatSteersALoopInAMacroIsLeftAlone) {
  const Sketch sketch("float by = exp(u); CLIMB(by) r *= sin(u);", "#define CLIMB(d) while (r < 1) r += d;");
  EXPECT_EQ(sketch.code_with("exp(u)"), "");
}

TEST(Safety, ACountThatIsAlsoAStepOrASizeIsLeftAlone) {
  EXPECT_EQ(Sketch("for (int i = 0; i < N; i += N / 10) r += sin(u * i);", "const int N = 10;").code_with("N is"), "");
  EXPECT_EQ(Sketch("float a[N]; for (int i = 0; i < N; ++i) r += sin(u * i); r += a[int(u)];", "const int N = 10;")
                .code_with("N is"),
            "");
  EXPECT_EQ(Sketch("vec4 a = vec4(u); for (int i = N; i < 2 * N - 4; ++i) r += a[i - 6];", "const int N = 6;")
                .code_with("N is"),
            "");
}

TEST(Safety, AnIndexIsLeftAloneUnlessItIsMasked) {
  constexpr std::string_view kTable = "const float kTable[4] = {1, 2, 3, 4}; float at(int i) { return kTable[i]; }";
  const Sketch bare("r = at(int(1.5 + sin(u))) * cos(u);", kTable);
  EXPECT_EQ(bare.code_with(": sin(u)"), "");
  EXPECT_NE(bare.code_with(": cos(u)"), "");
  EXPECT_NE(Sketch("r = at(int(1.5 + sin(u)) & 3);", kTable).code_with(": sin(u)"), "");
  EXPECT_EQ(Sketch("int k = 0; for (int i = 0; i < 3; ++i) k += 1; r = at(k);", kTable).code_with("one turn in"), "");
}

TEST(Safety, ALoopThatReturnsAnIndexKeepsAllItsTurns) {
  constexpr std::string_view kFind =
      "int find(float u) { for (int i = 0; i < 4; ++i) if (i + 1 > 3 * u) return i; return -1; }";
  EXPECT_EQ(Sketch("r = vec4(u)[find(u)];", kFind).code_with("ends after"), "");
  EXPECT_NE(Sketch("r = find(u);", kFind).code_with("ends after"), "");
}

TEST(Safety, ALoopThatFillsAnArrayKeepsAllItsTurns) {
  const Sketch sketch(
      "float w[8]; for (int i = 0; i < N; ++i) w[i] = sin(u * i); for (int j = 0; j < 8; ++j) r += w[j];",
      "const int N = 8;");
  EXPECT_EQ(sketch.code_with("int i"), "");
  EXPECT_EQ(sketch.code_with("N is"), "");
  EXPECT_NE(sketch.code_with("int j"), "");
}

TEST(Safety, AnExpressionWithEffectsIsKept) {
  const Sketch sketch(
      "r = next(u) + noted();",
      "float seen; float noted() { return seen = sin(seen); }\nfloat next(inout float s) { return s = exp(s); }");
  EXPECT_EQ(sketch.code_with("next(u)"), "");
  EXPECT_EQ(sketch.code_with("noted()"), "");
  EXPECT_NE(sketch.code_with("exp(s)"), "");
}

TEST(Safety, ADeepExpressionIsRefused) {
  std::string chain = "r = u";
  for (int i = 0; i < 3000; ++i) chain += "+u";
  EXPECT_TRUE(refuses([&] { Sketch(chain + ";"); }, "in one statement"));
}

TEST(Text, EditsNestAndThoseThatAreCoveredAreLeftOut) {
  const ShaderText text("a = f(1.5e-3+b) /* ) */ + c; // x");
  ASSERT_EQ(text[4], "1.5e-3");
  ASSERT_EQ(text.partner(3), 7);
  EXPECT_EQ(text.edited({text.replace({6, 6}, "B"), text.wrap({2, 7}, "[", "]"), text.wrap({2, 7}, "[", "]")}),
            "a = [f(1.5e-3+B)] /* ) */ + c; // x");
  EXPECT_EQ(text.edited({text.replace({2, 7}, "F"), text.replace({6, 6}, "B"), text.wrap({2, 7}, "[", "]")}),
            "a = [F] /* ) */ + c; // x");
}

}  // namespace
}  // namespace studio::simplify
