// Grows an epilogue as far as it can go, then cuts it back to where little needs storing.
#include "plan/epilogue.h"

#include <algorithm>

namespace tensorpass::compiler {
namespace {

constexpr size_t kMostEpilogueNodes = 48;
constexpr size_t kMostResults = 3;

class EpilogueSearch {
 public:
  EpilogueSearch(const Graph& graph, const GraphFacts& facts, ValueId anchor, const EpilogueRules& rules)
      : graph_(graph), facts_(facts), anchor_(anchor), rules_(rules), nodes_{anchor} {}

  Epilogue run() {
    grow();
    while (cut_back()) {
    }
    Epilogue epilogue{.nodes = nodes_, .resampled = resampled_, .results = results(), .operands = operands()};
    if (const Node* sink = resampler()) {
      if (const auto* pool = sink->as<op::Pool>()) epilogue.sink.pool = pool->window;
      if (const auto* shuffle = sink->as<op::DepthToSpace>()) epilogue.sink.shuffle = *shuffle;
    }
    return epilogue;
  }

 private:
  const Node* resampler() const { return resampled_.empty() ? nullptr : &graph_[*resampled_.begin()]; }

  static bool can_resample(const Node& node) {
    if (const auto* shuffle = node.as<op::DepthToSpace>()) return shuffle->block > 1;
    const auto* pool = node.as<op::Pool>();
    return pool != nullptr && pool->window == pool->strides && pool->dilations == Pair{1, 1} &&
           pool->window[0] * pool->window[1] <= 4;
  }

  // In rising order, so that a node is judged after all of its inputs.
  void grow() {
    std::set<ValueId> waiting(facts_[anchor_].consumers.begin(), facts_[anchor_].consumers.end());
    while (!waiting.empty() && nodes_.size() < kMostEpilogueNodes) {
      const ValueId value = waiting.extract(waiting.begin()).value();
      if (try_add(value)) waiting.insert(facts_[value].consumers.begin(), facts_[value].consumers.end());
    }
  }

  bool try_add(ValueId value) {
    const Node& node = graph_[value];
    if (rules_.fp16 && node.fp32) return false;
    if (rules_.resamples && resampled_.empty() && can_resample(node)) {
      nodes_.insert(value);
      resampled_.insert(value);
      return true;
    }
    if (!node.as<op::Elementwise>()) return false;
    bool before_sink = false;
    bool after_sink = false;
    for (const ValueId input : node.inputs) {
      if (!nodes_.contains(input)) {
        if (facts_[input].last_anchor >= anchor_) return false;
      } else if (graph_[input].shape == node.shape) {
        (resampled_.contains(input) ? after_sink : before_sink) = true;
      } else {
        return false;
      }
    }
    if (before_sink && after_sink) return false;
    nodes_.insert(value);
    if (!rules_.affordable(operands())) {
      nodes_.erase(value);
      return false;
    }
    if (after_sink) resampled_.insert(value);
    return true;
  }

  // Drops one node, if that is needed or saves a store.
  bool cut_back() {
    const std::vector<ValueId> now = results();
    for (auto result = now.rbegin(); result != now.rend(); ++result) {
      if (*result == anchor_ || !is_last(*result)) continue;
      const bool unstorable = rules_.fp16 && graph_[*result].type != Type::Float;
      if (unstorable || (now.size() > 1 && cheaper_to_recompute(*result, now))) return drop(*result);
    }
    // Shuffled and unshuffled results would need the weights in two orders.
    const bool mixed = resampler() != nullptr && resampler()->as<op::DepthToSpace>() &&
                       !std::ranges::all_of(now, [&](ValueId result) { return resampled_.contains(result); });
    if (mixed) return drop(*resampled_.rbegin());
    const bool all_float = std::ranges::all_of(now, [&](ValueId result) { return graph_[result].type == Type::Float; });
    return (now.size() > kMostResults || (rules_.fp16 && !all_float)) && drop(*nodes_.rbegin());
  }

  // True if no convolution wants the value, and dropping it adds at most one result in its place.
  bool cheaper_to_recompute(ValueId value, const std::vector<ValueId>& now) const {
    if (facts_[value].feeds_convolution || resampled_.contains(value)) return false;
    std::set<ValueId> added;
    for (const ValueId input : graph_[value].inputs) {
      if (nodes_.contains(input) && !std::ranges::binary_search(now, input)) added.insert(input);
    }
    return added.size() <= 1;
  }

  bool drop(ValueId value) {
    nodes_.erase(value);
    resampled_.erase(value);
    return true;
  }

  bool is_last(ValueId value) const {
    return std::ranges::none_of(facts_[value].consumers, [&](ValueId consumer) { return nodes_.contains(consumer); });
  }

  std::vector<ValueId> results() const {
    std::vector<ValueId> values;
    for (const ValueId value : nodes_) {
      const auto outside = [&](ValueId consumer) { return !nodes_.contains(consumer); };
      if (facts_[value].output || std::ranges::any_of(facts_[value].consumers, outside)) values.push_back(value);
    }
    return values;
  }

  std::vector<ValueId> operands() const {
    std::vector<ValueId> values;
    for (const ValueId value : nodes_) {
      if (value == anchor_) continue;
      for (const ValueId input : graph_[value].inputs) {
        if (!nodes_.contains(input)) values.push_back(input);
      }
    }
    return values;
  }

  const Graph& graph_;
  const GraphFacts& facts_;
  ValueId anchor_;
  const EpilogueRules& rules_;
  std::set<ValueId> nodes_, resampled_;
};

}  // namespace

Epilogue choose_epilogue(const Graph& graph, const GraphFacts& facts, ValueId anchor, const EpilogueRules& rules) {
  return EpilogueSearch(graph, facts, anchor, rules).run();
}

}  // namespace tensorpass::compiler
