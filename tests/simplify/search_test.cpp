// The search on made-up timings, the fit of polynomials, and the renderer's choice among variants.
#include <algorithm>
#include <cmath>

#include "files/scratch.h"
#include "render/variants/chooser.h"
#include "studio/simplify/polynomial.h"
#include "studio/simplify/search.h"

namespace studio::simplify {
namespace {

// Ten sites of three levels. Savings add, errors add as noise does, and site 3 brings NaNs.
void measure_made_up(std::span<Trial> trials) {
  for (Trial& trial : trials) {
    double saved = 0, squares = 0;
    for (const int move : trial.moves) {
      const int site = move / 3, level = move % 3 + 1;
      saved += 0.028 * level;
      squares += std::pow(0.001 * level * level * (site % 2 == 0 ? 1 : 12), 2);
    }
    trial.time = 1 - saved;
    trial.flip = std::sqrt(squares);
    trial.failed = std::ranges::any_of(trial.moves, [](int move) { return move / 3 == 3; });
  }
}

TEST(Search, CombinesMovesNearlyAsWellAsCanBeWithinItsBudget) {
  std::vector<Move> moves;
  for (int move = 0; move < 30; ++move) moves.push_back({.site = std::to_string(move / 3)});
  const std::vector<Trial> trials = search(moves, 120, 0.1, measure_made_up);
  EXPECT_EQ(trials.size(), 121U);
  const std::vector<size_t> front = pareto_front(trials, 0.1, 8);
  ASSERT_EQ(front.size(), 8U);
  for (size_t i = 1; i < front.size(); ++i) {
    EXPECT_FALSE(trials[front[i]].failed);
    EXPECT_LT(trials[front[i]].time, trials[front[i - 1]].time);
    EXPECT_GT(trials[front[i]].flip, trials[front[i - 1]].flip);
  }
  // The best within 0.03 is level 3 at the five even sites and level 1 at three others: 0.496.
  EXPECT_LT(trials[pareto_front(trials, 0.03, 100).back()].time, 0.53);
}

TEST(Polynomial, RecoversACubicAndRefusesWhatItsPointsDoNotSettle) {
  std::vector<Point> points;
  for (int i = 0; i <= 20; ++i) points.push_back({2 + i / 5.0, 1 - std::pow(i / 10.0 - 1, 3)});
  const Polynomial fit = fit_polynomial(points, 3);
  EXPECT_NEAR(fit.scale * 6 + fit.offset, 1, 1e-12);
  for (size_t power = 0; power < 4; ++power)
    EXPECT_NEAR(fit.coefficients[power], (std::array{1, 0, 0, -1})[power], 1e-9);
  EXPECT_LT(fit.error, 1e-6);
  EXPECT_GT(fit_polynomial(points, 2).error, 0.3);
  EXPECT_TRUE(std::isinf(fit_polynomial(std::span(points).first(3), 3).error));
  EXPECT_TRUE(std::isinf(fit_polynomial(std::span(points).first(1), 1).error));
}

render::VariantSet made_up_set(double error) {
  return {.variants = {{"a", "", 4, 0}, {"b", "", 2, error}, {"c", "", 1, 4 * error}}, .pixels = 100};
}

TEST(Chooser, AllowsMoreErrorAtEachDoublingOfTheDistance) {
  render::VariantChooser chooser;
  chooser.add("material", made_up_set(0.02), {10, 10}, true);
  chooser.add("pass", made_up_set(0.02), {10, 10}, false);
  chooser.choose({.variant_distance = 5}, 12);
  const std::vector<render::VariantBand>& bands = chooser.bands("material");
  ASSERT_EQ(bands.size(), 3U);
  EXPECT_EQ(std::tuple(bands[0].from, bands[0].to, bands[1].from, bands[1].to, bands[2].from),
            std::tuple(0, 5, 5, 20, 20));
  EXPECT_EQ(chooser.in_use().at("pass"), std::vector<std::string>{"b"});
}

TEST(Chooser, SpendsABudgetWhereItHidesLeastAndFollowsTheMeasuredTimes) {
  render::VariantChooser chooser;
  chooser.add("mild", made_up_set(0.001), {10, 10}, true);
  chooser.add("harsh", made_up_set(0.02), {10, 10}, true);
  const auto settle = [&](double slowness) {
    for (int frame = 0; frame < 30; ++frame) {
      chooser.choose({.variant_budget = 5.5F}, 0);
      for (const char* name : {"mild", "harsh"})
        chooser.note_time(name, slowness * 4 / (1 << chooser.bands(name)[0].variant));
    }
    return chooser.in_use().at("mild")[0] + chooser.in_use().at("harsh")[0];
  };
  EXPECT_EQ(settle(1), "ca");
  EXPECT_EQ(settle(1.5), "cb");
  EXPECT_EQ(settle(1.05), "cb");  // "ca" would fit, but only just
  EXPECT_EQ(settle(100), "cc");
  EXPECT_EQ(settle(0.5), "aa");
}

TEST(Manifest, RefusesWhatTheRendererCouldNotUse) {
  const auto parse = [](const std::string& version, const std::string& variants) {
    const std::string text =
        R"({"kind": "pass", "width": 8, "height": 8, "version": )" + version + R"(, "variants": [)" + variants + "]}";
    return render::parse_variants(std::as_bytes(std::span(text)), "there/variants.json");
  };
  EXPECT_EQ(parse("1", R"({"name": "a", "file": "a.toml", "ms": 1, "flip": 0})").variants[0].path, "there/a.toml");
  EXPECT_TRUE(refuses([&] { parse("2", ""); }, "later release"));
  EXPECT_TRUE(refuses([&] { parse("1", ""); }, "from 1 to 64"));
  EXPECT_TRUE(refuses([&] { parse("1", R"({"name": "a", "file": "a", "ms": 0, "flip": 0})"); }, "more than 0"));
  EXPECT_TRUE(refuses([&] { parse("1", R"({"name": "a", "file": "a", "ms": 1, "flip": 2})"); }, "from 0 to 1"));
}

}  // namespace
}  // namespace studio::simplify
