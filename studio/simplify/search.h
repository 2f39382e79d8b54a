// Looks for the sets of moves that give the least error for their time.
#pragma once

#include <functional>

#include "studio/simplify/moves.h"

namespace studio::simplify {

struct Trial {
  std::vector<int> moves;  // rising; none for the original
  double time = 1;         // as a share of the original's
  double flip = 0;
  bool failed = false;  // it does not compile, or it brings NaNs
};

// Fills in the results of each.
using Measure = std::function<void(std::span<Trial>)>;

// Tries single moves, and then sets of them that the results so far make look good. Gives the original and at most
// `budget` trials.
std::vector<Trial> search(std::span<const Move> moves, size_t budget, double most_flip, const Measure& measure);

// The indices of at most `count` trials that no other beats in both time and error, from the first, which is the
// original, to the fastest.
std::vector<size_t> pareto_front(std::span<const Trial> trials, double most_flip, size_t count);

}  // namespace studio::simplify
