// Starts with every node in fp32, and gives ever smaller runs of them back to fp16 while the real plan stays right.
#include "diagnosis/fp32_search.h"

#include <algorithm>

#include "base/cache.h"
#include "model/layers.h"

namespace tensorpass {
namespace {

using Names = std::vector<std::string>;

// Of the tolerance. The rest is room for inputs that the search has not seen.
constexpr double kAim = 0.8;

class Search {
 public:
  explicit Search(Subject& subject) : subject_(subject), peaks_(subject.build().graph().nodes.size()) {}

  // Learns each value's range and the right outputs. False if there is a fault all the same.
  bool run_in_fp32(const Names& all) {
    PlanRun run(subject_.platform(), subject_.build(), {all.begin(), all.end()});
    if (&run.reference() != &subject_.build().graph()) return false;
    const auto learn = [&](const Findings& findings) {
      if (!findings.comparison.faults.empty()) return;
      for (size_t value = 0; value < peaks_.size(); ++value) {
        peaks_[value] = std::max(peaks_[value], findings.comparison.values[value].range.value_or(Spread()).peak());
      }
      std::vector<SharedTensor>& outputs = outputs_.emplace_back();
      while (outputs.size() < findings.graph->outputs.size()) outputs.push_back(run.output(outputs.size()));
    };
    return subject_.examine(run, learn).comparison.faults.empty();
  }

  bool suffices(const Names& names) {
    const std::set<std::string> marked(names.begin(), names.end());
    const Program program =
        generate_program(with_fp32_nodes(subject_.build(), marked), subject_.build().selection.backend->target());
    const auto overflows = [&](const ArenaTensor& tensor) {
      return tensor.value && tensor.is_half() && peaks_[*tensor.value] > kLargestHalf;
    };
    if (std::ranges::any_of(program.tensors, overflows)) return false;
    // Many nodes are computed in registers whatever their mark, so many sets give one program.
    std::string identity;
    for (const Launch& launch : program.launches) {
      identity = digest({identity, launch.label, launch.kernel < 0 ? "" : program.kernels[launch.kernel].source});
    }
    const auto [verdict, is_new] = verdicts_.try_emplace(identity);
    if (is_new) verdict->second = stays_close(marked);
    return verdict->second;
  }

 private:
  bool stays_close(const std::set<std::string>& marked) {
    PlanRun run(subject_.platform(), subject_.build(), marked);
    const ComparisonRules& rules = subject_.rules();
    double worst = 0;
    subject_.for_each_frame(run, [&](size_t frame) {
      for (size_t port = 0; port < rules.transfers.size(); ++port) {
        const Difference difference =
            measure_difference(*run.output(port), *outputs_[frame][port], rules.transfers[port]);
        worst = std::max(worst, difference.non_finite.count > 0 ? HUGE_VAL : difference.share);
      }
      return worst <= kAim * rules.tolerance;
    });
    subject_.platform().log(
        LogLevel::Info, fmt::format("with {} nodes in fp32, the largest error is {:.3g}%", marked.size(), 100 * worst));
    return worst <= kAim * rules.tolerance;
  }

  Subject& subject_;
  std::vector<float> peaks_;                        // by ValueId
  std::vector<std::vector<SharedTensor>> outputs_;  // by frame
  std::map<std::string, bool> verdicts_;
};

}  // namespace

Names find_fp32_nodes(Subject& subject) {
  const Graph& graph = subject.build().graph();
  Names kept;
  for (const ValueId layer : list_layers(graph)) kept.push_back(graph[layer].name);
  Search search(subject);
  if (!subject.build().selection.backend || !search.run_in_fp32(kept)) return {};
  for (size_t length = kept.size(); length > 1;) {
    length = (std::min(length, kept.size()) + 1) / 2;
    // From the back: an error made late has the least room to grow.
    for (size_t end = kept.size(); end > 0;) {
      const size_t first = end - std::min(end, length);
      Names rest = kept;
      rest.erase(rest.begin() + static_cast<ptrdiff_t>(first), rest.begin() + static_cast<ptrdiff_t>(end));
      if (!rest.empty() && search.suffices(rest)) kept = std::move(rest);
      end = first;
    }
  }
  return kept;
}

}  // namespace tensorpass
