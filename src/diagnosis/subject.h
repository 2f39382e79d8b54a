// A compiled pass and the frames that it is checked on.
#pragma once

#include <functional>

#include "diagnosis/comparison.h"

namespace tensorpass {

struct CheckRequest {
  PassRequest pass;
  double tolerance = 0.01;
  bool fix = false;
  size_t frame_count = 0;
  std::function<FrameBindings(Build&, size_t frame)> read_frame;  // its inputs, in host memory
};

// Of the first frame with a fault, or else of the last.
struct Findings {
  const Graph* graph = nullptr;  // that the comparison's values belong to
  size_t frame = 0;
  std::vector<int64_t> symbols;
  Comparison comparison;
};

class Subject {
 public:
  // The platform and the request must outlive it.
  Subject(const Platform& platform, const std::shared_ptr<const PassModel>& model, const CheckRequest& request);

  const Platform& platform() const { return platform_; }
  const Build& build() const { return build_; }
  const ComparisonRules& rules() const { return rules_; }

  // Starts `run` on each frame in turn, with the history that it has itself made, until `visit` gives false.
  void for_each_frame(PlanRun& run, const std::function<bool(size_t frame)>& visit);
  // `visit`, if given, sees each frame's findings.
  Findings examine(PlanRun& run, const std::function<void(const Findings&)>& visit = {});

 private:
  const Platform& platform_;
  const CheckRequest& request_;
  Build build_;
  ComparisonRules rules_;
};

}  // namespace tensorpass
