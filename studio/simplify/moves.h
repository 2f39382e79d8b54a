// The single changes that may make a shader cheaper. A variant is a set of them.
#pragma once

#include "studio/simplify/means.h"
#include "studio/simplify/probes.h"

namespace studio::simplify {

struct Rate {
  size_t stage = 0;
  uint32_t spacing = 2;  // of the pixels that are always shaded
  double tolerance = 1;  // of the difference between those, past which the pixels between are shaded too
};

struct Move {
  Means means{};
  std::string site;    // a variant has at most one move of each
  std::string ladder;  // moves of one site and ladder are ever harsher, in the order in which they are offered
  std::string description;
  double promise = 0;  // the share of the time that it may save, at a guess
  std::vector<Edit> edits;
  std::string helper;  // that the edits need, ahead of the text
  std::optional<Rate> rate;
};

// What the finders of moves share.
class Workshop {
 public:
  Workshop(std::string text, std::string prelude_text, std::vector<std::string> entry_names)
      : prelude(std::move(prelude_text)),
        entries(std::move(entry_names)),
        tree(ShaderText(std::move(text)), prelude),
        flow(tree, entries) {}
  Workshop(const Workshop&) = delete;
  Workshop& operator=(const Workshop&) = delete;
  ~Workshop() = default;

  // Empty if the node was not probed, or never ran.
  std::span<const Sample> samples_of(int node) const;
  // Of the shader's cost.
  double share(int node) const { return flow.cost(node) * flow.runs(node) / std::max(flow.total_cost(), 1.0); }
  // Takes a move that changes the values of those nodes, unless that could take an index out of range. Each loop whose
  // end depends on them is given a limit.
  void offer(Move move, std::span<const int> changed);

  const std::string prelude;
  const std::vector<std::string> entries;
  const Tree tree;
  const Flow flow;
  Samples samples;
  std::vector<Move> moves;
};

// Each kind of move first says which nodes it needs samples of.
void probe_loops(const Workshop& shop, std::set<int>& nodes);
void probe_terms(const Workshop& shop, std::set<int>& nodes);
void probe_halves(const Workshop& shop, std::set<int>& nodes);

// Lowers a number in the text that says how many samples to take.
void offer_counts(Workshop& shop);
// Ends a loop early, narrows it, or skips turns.
void offer_loops(Workshop& shop);
// Replaces an expression by its mean, by nothing or by a polynomial.
void offer_terms(Workshop& shop);
void offer_halves(Workshop& shop);
// `stages` are the names of what the shader runs for each pixel.
void offer_rates(Workshop& shop, std::span<const std::string> stages);

// A shader with some moves made.
struct Candidate {
  std::string code;
  std::vector<Rate> rates;
  std::vector<std::string> changes;
  bool needs_float16 = false;
};

// `chosen` are indices in the shop's moves. One that another makes void is not among the changes.
Candidate make_candidate(const Workshop& shop, std::span<const int> chosen);

// Of each component.
std::array<double, 4> mean_of(std::span<const Sample> samples);
bool all_finite(std::span<const Sample> samples);
// "0.5", or "vec2(0.5, 1.0)" and so on.
std::string vector_literal(const std::array<double, 4>& value, int width);

}  // namespace studio::simplify
