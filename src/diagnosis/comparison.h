// Walks the fp32 reference through a graph beside a run of its plan, and finds where things first go wrong.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "diagnosis/measures.h"
#include "diagnosis/plan_run.h"

namespace tensorpass {

enum class FaultKind : uint8_t { Nan, Infinity, Overflow, Drift, Kernel };

struct Fault {
  FaultKind kind = FaultKind::Nan;
  ValueId value = 0;  // where it arises
  int64_t index = 0;  // of the element there
  int64_t count = 0;  // of the NaNs or infinities there
  bool only_on_device = false;
  std::string message;  // completes "node 'name' ...", but is whole for a Kernel; further lines give the remedy
};

// What was seen of one value. Nothing is, of those that depend on no input or hold no floats.
struct Measured {
  std::optional<Spread> range;           // in the reference
  std::optional<Difference> difference;  // if the run stores it, and the reference can compute it
  bool is_half = false;                  // as stored
};

struct Comparison {
  std::vector<Fault> faults;     // in the graph's order, without those that follow from another
  std::vector<Measured> values;  // by ValueId
};

struct ComparisonRules {
  double tolerance = 0.01;          // of an output's Difference::share
  std::vector<Transfer> transfers;  // for each output
};

// `run` has been started. What the interpreter cannot compute is taken from it.
Comparison compare_with_reference(PlanRun& run, const ComparisonRules& rules);

}  // namespace tensorpass
