// Keeps moves safe, and puts them together.
#include "studio/simplify/moves.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "render/variants/screen_shaders.h"

namespace studio::simplify {

std::span<const Sample> Workshop::samples_of(int node) const {
  const auto found = samples.find(node);
  return found != samples.end() ? std::span<const Sample>(found->second) : std::span<const Sample>();
}

void Workshop::offer(Move move, std::span<const int> changed) {
  if (std::ranges::any_of(changed, [&](int node) { return flow.is_frozen(node); })) return;
  for (const Loop& loop : flow.loops()) {
    if (loop.is_fixed() || std::ranges::none_of(changed, [&](int node) { return loop.steering[node]; })) continue;
    float most = 0;
    for (const Sample& sample : samples_of(loop.node)) most = std::max(most, sample.value[0]);
    const auto limit = count_turns(tree, loop, "tp_limit", fmt::format("{{}}++ < {:.0f}", 4 * most + 64));
    move.edits.insert(move.edits.end(), limit.begin(), limit.end());
  }
  moves.push_back(std::move(move));
}

void offer_rates(Workshop& shop, std::span<const std::string> stages) {
  for (size_t stage = 0; stage < stages.size(); ++stage) {
    for (uint32_t spacing = 2; spacing <= render::kLowestRate; ++spacing) {
      for (const double tolerance : {1.0, 0.35, 0.2, 0.08}) {
        const std::string except =
            tolerance < 1 ? fmt::format(", and all where they differ by over {}", tolerance) : "";
        shop.moves.push_back(
            {.means = Means::Rate,
             .site = fmt::format("rate {}", stage),
             .ladder = float_literal(tolerance),
             .description = fmt::format("{}: one pixel in {}x{} is shaded{}", stages[stage], spacing, spacing, except),
             .promise = std::pow(tolerance, 0.25) / spacing,
             .rate = Rate{stage, spacing, tolerance}});
      }
    }
  }
}

Candidate make_candidate(const Workshop& shop, std::span<const int> chosen) {
  const auto edited_without = [&](int left_out) {
    std::vector<Edit> edits;
    for (const int index : chosen) {
      if (index != left_out) edits.insert(edits.end(), shop.moves[index].edits.begin(), shop.moves[index].edits.end());
    }
    return shop.tree.text().edited(std::move(edits));
  };
  Candidate candidate{.code = edited_without(-1)};
  std::set<std::string> helpers;
  for (const int index : chosen) {
    const Move& move = shop.moves[index];
    if (!move.rate && edited_without(index) == candidate.code) continue;
    if (move.rate) candidate.rates.push_back(*move.rate);
    helpers.insert(move.helper);
    candidate.changes.push_back(move.description);
    candidate.needs_float16 = candidate.needs_float16 || move.means == Means::Half;
  }
  for (const std::string& helper : helpers) candidate.code.insert(0, helper);
  return candidate;
}

std::array<double, 4> mean_of(std::span<const Sample> samples) {
  std::array<double, 4> mean{};
  double total = 0;
  for (const Sample& sample : samples) {
    total += sample.count;
    for (size_t c = 0; c < mean.size(); ++c) mean[c] += (sample.value[c] - mean[c]) * sample.count / total;
  }
  return mean;
}

bool all_finite(std::span<const Sample> samples) {
  return std::ranges::all_of(samples, [](const Sample& sample) {
    return std::ranges::all_of(sample.value, [](float value) { return std::isfinite(value); });
  });
}

std::string vector_literal(const std::array<double, 4>& value, int width) {
  std::string numbers = float_literal(value[0]);
  if (std::count(value.begin(), value.begin() + width, value[0]) != width) {
    for (int c = 1; c < width; ++c) numbers += ", " + float_literal(value[c]);
  }
  return width == 1 ? numbers : fmt::format("vec{}({})", width, numbers);
}

}  // namespace studio::simplify
