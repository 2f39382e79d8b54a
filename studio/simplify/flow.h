// What may be changed in a shader without hanging or faulting the device, and what each part of it costs.
#pragma once

#include <optional>

#include "studio/simplify/tree.h"

namespace studio::simplify {

struct Loop {
  // A variable that only moves by a constant step, towards a bound that the loop leaves alone.
  struct Counter {
    int comparison = kNoNode, advance = kNoNode;
    int start = kNoNode;  // the value that it is first given, if that is known
    double step = 0;
  };

  int node = kNoNode;
  Span statement;  // none if a macro hides it
  std::optional<Counter> counter;
  bool fills = false;          // it stores elements, which would hold anything if a turn were left out
  int trips = -1;              // at most, if the counter's start and bound are constants
  std::vector<bool> steering;  // for each node, whether the number of turns may depend on it; empty if it is fixed

  bool is_fixed() const { return trips >= 0; }
};

class Flow {
 public:
  // `entries` are the names of the functions that are called from outside. `tree` must outlive it.
  Flow(const Tree& tree, const std::vector<std::string>& entries);

  // Those in the user's text that an entry reaches.
  const std::vector<Loop>& loops() const { return loops_; }
  const Loop* loop(int node) const;
  // Whether an index that nothing checks, or a loop that cannot be given a limit, may depend on it.
  bool is_frozen(int node) const { return frozen_[node]; }
  // It changes nothing but the variables of the functions that it calls.
  bool is_pure(int node) const;
  // Roughly, in multiplications, with all that it calls.
  double cost(int node) const { return costs_[node]; }
  // How often it runs for a pixel, at a guess; 0 if it is never reached.
  double runs(int node) const;
  // Of the whole shader.
  double total_cost() const { return total_cost_; }

  // Equal for the uses of one variable. All memory that is reached through references counts as one.
  std::string variable_of(int node) const;
  // The nodes that may change it.
  const std::vector<int>& writes(const std::string& variable) const;
  const std::vector<int>& calls_of(int function) const;

 private:
  class Slice;

  std::vector<int> written_operands(int node) const;
  bool has_effect(int node, bool locals_count) const;
  bool stores_elements(int node, std::set<int>& functions_seen) const;
  double turns(int loop) const;
  double runs_in_function(int node) const;
  std::optional<Loop::Counter> find_counter(int loop) const;
  int find_start(int loop, const std::string& variable) const;
  void add_loop(int node);
  void find_costs();
  void find_runs(const std::vector<std::string>& entries);
  void find_frozen();

  const Tree& tree_;
  std::map<std::string, std::vector<int>> writes_;
  std::map<int, std::vector<int>> calls_;
  std::map<int, double> function_runs_;
  mutable std::map<int, bool> function_effects_;
  std::vector<Loop> loops_;
  std::vector<double> costs_;
  std::vector<bool> frozen_;
  double total_cost_ = 0;
};

}  // namespace studio::simplify
