// Poses from which to descend on a silhouette.
#pragma once

#include "studio/diff/problem.h"

namespace studio {

struct Candidate {
  View view;
  float handicap = 1;  // multiplies its error, so that the likelier of two equal fits wins
};

// Each of these sets the problem's targets to copies of `targets`, which is one image `size` wide.
class PoseSearch {
 public:
  PoseSearch(Problem& problem, const Estimate& estimate, uint32_t size, std::span<const Target> targets);

  // The start, and the start turned a little each way; all but the first are moved onto the mask.
  std::vector<Candidate> around(const View& start);
  // The best few of all orientations, with the intrinsics of `lens`.
  std::vector<Candidate> anywhere(const View& lens);

 private:
  struct Moments {
    float area = 0;
    glm::vec2 center{0};
    float axis = 0;  // the angle along which it is longest
  };

  Estimate with_views(std::span<const Candidate> candidates);
  Moments moments(const std::function<float(size_t)>& coverage) const;
  std::vector<Moments> measure(std::span<const Candidate> candidates);
  std::vector<Moments> move_onto_mask(std::span<Candidate> candidates);

  Problem& problem_;
  const Estimate& estimate_;
  uint32_t size_;
  std::span<const Target> targets_;
  Moments mask_;
};

}  // namespace studio
