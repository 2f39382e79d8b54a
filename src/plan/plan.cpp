// Walks the graph anchor by anchor, and stores a value only where computing it in place would cost more.
#include "plan/plan.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "model/calls.h"
#include "model/node_kinds.h"
#include "model/routine.h"
#include "plan/epilogue.h"
#include "plan/graph_facts.h"

namespace tensorpass::compiler {
namespace {

// Limits on one fused expression. The argument words must fit Vulkan's least push-constant size with room for extents.
constexpr int kMostArgumentWords = 10;
constexpr int kMostNodes = 224;
constexpr int64_t kMostReads = 64;
// Arithmetic up to this is repeated rather than stored, when each element is used a few times.
constexpr int kRepeatableArithmetic = 8;
constexpr int kRepeatableGathers = 4;

constexpr float kLargestHalf = 65504;

// What it takes to compute some values from what is stored so far.
struct Expression {
  std::map<ValueId, StorageId> loads;
  std::set<ValueId> nodes;
  int arithmetic = 0, argument_words = 0;
  bool reads_port = false;
};

class Planner {
 public:
  Planner(const Graph& graph, const Target& target, bool fp32)
      : graph_(graph), facts_(gather_facts(graph)), target_(target), fp32_(fp32), done_(graph.nodes.size()) {
    plan_.typical_symbols = facts_.typical_symbols;
    plan_.software = target.software;
  }

  Plan run() && {
    // Whatever does not depend on an anchor is settled before it, so that its epilogue may use it.
    std::vector<ValueId> order(graph_.nodes.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](ValueId value) { return facts_[value].last_anchor; });
    for (const ValueId value : order) {
      if (!facts_[value].live || done_[value]) continue;
      is_anchor(graph_[value]) ? plan_anchor(value) : plan_inlined(value);
    }
    for (int port = 0; port < std::ssize(graph_.outputs); ++port) {
      const ValueId value = graph_.outputs[port].value;
      add_step({.stage = Stage::Write, .stores = {{value, port}}}, {value});
    }
    std::ranges::stable_sort(plan_.steps, {}, &Step::stage);
    return std::move(plan_);
  }

 private:
  bool is_fp32(ValueId value) const { return fp32_ || graph_[value].fp32; }
  Stage stage_of(ValueId value) const { return facts_[value].in_network ? Stage::Network : Stage::Read; }

  Expression expression(std::vector<ValueId> waiting) const {
    Expression result;
    while (!waiting.empty()) {
      const ValueId value = waiting.back();
      waiting.pop_back();
      if (const auto stored = stored_.find(value); stored != stored_.end()) {
        result.argument_words += result.loads.insert(*stored).second ? 1 : 0;
        continue;
      }
      if (!result.nodes.insert(value).second) continue;
      const Node& node = graph_[value];
      if (const auto* input = node.as<op::Input>()) {
        result.reads_port = true;
        const bool by_value = graph_.inputs[input->port].kind == PortKind::Parameter;
        result.argument_words += by_value ? static_cast<int>(facts_[value].typical_elements) : 2;
      } else if (!node.inputs.empty() && !is_index_map(node)) {
        ++result.arithmetic;
      }
      waiting.insert(waiting.end(), node.inputs.begin(), node.inputs.end());
    }
    return result;
  }

  // How many elements one element of the value reads. Index maps multiply this. Elementwise nodes share their reads,
  // and so do the indices of gathers, which are found at the same place.
  int64_t read_count(ValueId value) const {
    int64_t reads = 0;
    std::set<ValueId> seen;
    for (std::vector<ValueId> waiting{value}; !waiting.empty();) {
      const ValueId next = waiting.back();
      waiting.pop_back();
      if (!seen.insert(next).second) continue;
      const Node& node = graph_[next];
      if (stored_.contains(next) || node.as<op::Input>()) {
        ++reads;
      } else if (node.as<op::Elementwise>()) {
        waiting.insert(waiting.end(), node.inputs.begin(), node.inputs.end());
      } else if (node.as<op::Gather>()) {
        reads += std::max<int64_t>(read_count(node.inputs[0]), 1);
        waiting.insert(waiting.end(), node.inputs.begin() + 1, node.inputs.end());
      } else if (!node.inputs.empty()) {
        int64_t own = 0;
        for (const ValueId input : node.inputs) own += read_count(input);
        const auto* pool = node.as<op::Pool>();
        reads += std::max<int64_t>(own, 1) * (pool != nullptr ? pool->window[0] * pool->window[1] : 1);
      }
    }
    return reads;
  }

  bool affordable(const std::vector<ValueId>& values) const {
    const Expression whole = expression(values);
    return whole.argument_words <= kMostArgumentWords && std::ssize(whole.nodes) <= kMostNodes;
  }

  // Stores the costliest operands until the node's expression is within the limits.
  void make_affordable(ValueId value) {
    std::vector<ValueId> operands = graph_[value].inputs;
    std::ranges::stable_sort(operands, std::greater{}, [&](ValueId operand) {
      const Expression own = expression({operand});
      return own.argument_words * kMostNodes / kMostArgumentWords + std::ssize(own.nodes) + read_count(operand);
    });
    for (const ValueId operand : operands) {
      if (affordable(operands) && (is_anchor(graph_[value]) || read_count(value) <= kMostReads)) return;
      if (!graph_[operand].as<op::Constant>()) store(operand);
    }
  }

  // Stores an operand whose elements are each used more than once, unless it is cheap.
  void limit_repeats(ValueId operand, int arithmetic) {
    const Expression own = expression({operand});
    if (own.argument_words > 0 && own.arithmetic > arithmetic) store_beneath_views(operand);
  }

  // A thread of the Read stage has all of a pixel's few channels, so what they share is computed only once.
  bool is_spread_in_thread(ValueId input, ValueId value) const {
    const Shape& from = graph_[input].shape;
    const Shape& to = graph_[value].shape;
    return !facts_[value].in_network && from.size() == 4 && to.size() == 4 && from[2] == to[2] && from[3] == to[3] &&
           channel_count(to) > 0 && channel_count(to) <= 2 * kCellChannels;
  }

  void plan_inlined(ValueId value) {
    const Node& node = graph_[value];
    for (const ValueId input : node.inputs) {
      const bool enlarged =
          facts_[input].typical_elements * 2 < facts_[value].typical_elements && !is_spread_in_thread(input, value);
      const bool repeated = (enlarged && !node.as<op::Concat>()) || (node.as<op::Gather>() && input == node.inputs[0]);
      if (repeated) limit_repeats(input, kRepeatableArithmetic);
    }
    make_affordable(value);
    if (node.as<op::Pool>() || is_worth_sharing(value)) store(value);
  }

  // True if several kernels would each read several whole tensors, or filter one as a warp does, to compute the value.
  bool is_worth_sharing(ValueId value) const {
    std::set<ValueId> kernels;
    for (const ValueId consumer : facts_[value].consumers) kernels.insert(facts_[consumer].last_anchor);
    if (kernels.size() < 2 || !graph_[value].as<op::Elementwise>()) return false;
    const auto whole = [&](const auto& load) {
      return facts_[load.first].typical_elements >= facts_[value].typical_elements;
    };
    const Expression own = expression({value});
    const auto is_gather = [&](ValueId node) { return graph_[node].as<op::Gather>() != nullptr; };
    return std::ranges::count_if(own.loads, whole) > 1 ||
           std::ranges::count_if(own.nodes, is_gather) > kRepeatableGathers;
  }

  bool is_long_and_narrow(ValueId product) const {
    const int64_t depth = graph_[graph_[product].inputs[0]].shape.back().evaluate(facts_.typical_symbols);
    return depth >= std::max(kLongLoop, facts_[product].typical_elements);
  }

  void plan_anchor(ValueId anchor) {
    const Node& node = graph_[anchor];
    if (node.as<op::Call>()) return plan_call(anchor);
    if (uses_tensor_cores(anchor) && plan_matrix_convolution(anchor)) return;

    std::vector<ValueId> operands = node.inputs;
    // Threads that share a long product read along its depth, as a transposed right operand already lies.
    if (node.as<op::MatMul>() && graph_[operands[1]].as<op::Transpose>() && is_long_and_narrow(anchor))
      limit_repeats(graph_[operands[1]].inputs[0], 0);
    if (!node.as<op::Reduce>()) {
      for (const ValueId operand : operands) limit_repeats(operand, 0);
    }
    make_affordable(anchor);
    const auto fits = [&](std::vector<ValueId> extra) {
      extra.insert(extra.end(), operands.begin(), operands.end());
      return affordable(extra) && same_stage(anchor, extra);
    };
    const Epilogue epilogue = choose_epilogue(graph_, facts_, anchor, {.affordable = fits});
    operands.insert(operands.end(), epilogue.operands.begin(), epilogue.operands.end());

    Step step{.stage = stage_of(anchor), .anchor = anchor};
    for (const ValueId result : epilogue.results) {
      const bool planes = can_be_planes(result) && (is_convolution(node) || facts_[result].feeds_convolution);
      step.stores.push_back({result, add_storage({planes ? Layout::Planes : Layout::Dense, graph_[result].shape})});
    }
    add_anchor_step(std::move(step), operands, epilogue);
  }

  void plan_call(ValueId anchor) {
    const op::Call& call = *graph_[anchor].as<op::Call>();
    const Routine& routine = *call.routine;
    Step step{.anchor = anchor};
    for (const ValueId input : std::span(graph_[anchor].inputs).first(routine.inputs.size())) {
      if (!dense_.contains(input)) add_map_step(input, Layout::Dense);
      step.tensors.push_back(dense_.at(input));
    }
    for (const RoutineTensor& output : routine.outputs) {
      const Shape& shape = call.shapes[step.tensors.size()];
      const Shape words{pair_count(shape)};
      step.tensors.push_back(add_storage({Layout::Dense, output.element == Element::Float16 ? words : shape}));
    }
    step.tensors.push_back(add_storage({Layout::Dense, {ceil_div(call.scratch_bytes, 4)}}));
    for (const ValueId result : facts_[anchor].consumers) {
      stored_[result] = dense_[result] = step.tensors[routine.inputs.size() + graph_[result].as<op::Result>()->index];
      done_[result] = true;
    }
    plan_.steps.push_back(std::move(step));
  }

  bool same_stage(ValueId anchor, const std::vector<ValueId>& operands) const {
    return std::ranges::all_of(operands, [&](ValueId operand) { return stage_of(operand) <= stage_of(anchor); });
  }

  bool uses_tensor_cores(ValueId anchor) const {
    const Node& node = graph_[anchor];
    if (!is_convolution(node) || is_fp32(anchor)) return false;
    if (target_.language == Language::Glsl && target_.matrix_shapes.empty()) return false;
    // Up to 16 weights are summed into one for an upsampled source.
    const std::vector<float>& weights = graph_[node.inputs[1]].as<op::Constant>()->tensor->floats;
    if (std::ranges::any_of(weights, [](float weight) { return std::abs(weight) > kLargestHalf / 16; })) return false;
    // Groups run as block-diagonal weights, which is too wasteful for depthwise layers.
    const int groups = node.as<op::Conv>() ? node.as<op::Conv>()->groups : node.as<op::ConvTranspose>()->groups;
    return groups == 1 || channel_count(graph_[node.inputs[0]].shape) / groups >= 4;
  }

  bool plan_matrix_convolution(ValueId anchor) {
    std::vector<ConvSource> sources;
    collect_sources(graph_[anchor].inputs[0], {}, sources);
    const auto fits = [&](const std::vector<ValueId>& operands) { return affordable(operands); };
    for (const bool resamples : {graph_[anchor].as<op::Conv>() != nullptr, false}) {
      const Epilogue epilogue = choose_epilogue(graph_, facts_, anchor, {true, resamples, fits});
      ConvForm form = make_conv_form(graph_, anchor, sources, epilogue.sink);
      Step step{.anchor = anchor, .tilings = rank_tilings(form, target_, facts_.typical_symbols)};
      if (step.tilings.empty()) continue;

      for (const ValueId result : epilogue.results) {
        const bool pooled = epilogue.resampled.contains(result) && form.sink.shuffle.block == 1;
        const Storage storage{.layout = Layout::Planes,
                              .shape = graph_[result].shape,
                              .column_runs = form.phases[1] / (pooled ? form.sink.pool[1] : 1),
                              .block = form.packed ? form.sink.shuffle.block : 1};
        step.stores.push_back({result, add_storage(storage), pooled});
      }
      step.conv = std::move(form);
      add_anchor_step(std::move(step), epilogue.operands, epilogue);
      return true;
    }
    return false;
  }

  // Looks through views for stored planes, and stores the value as planes where there are none.
  void collect_sources(ValueId value, ConvSource source, std::vector<ConvSource>& sources) {
    const Node& node = graph_[value];
    if (source.channels == 0) source.channels = channel_count(node.shape);
    if (!planes_.contains(value) && is_cell_view(graph_, node) && looks_through(value, source, sources.size())) {
      if (node.as<op::Concat>()) {
        for (const ValueId piece : node.inputs) {
          source.channels = channel_count(graph_[piece].shape);
          collect_sources(piece, source, sources);
          source.first_channel += source.channels;
        }
        return;
      }
      if (const auto* slice = node.as<op::Slice>()) {
        source.first_plane += static_cast<int>(slice->starts[1].constant().value_or(0) / kCellChannels);
      }
      source.views.push_back(value);
      collect_sources(node.inputs[0], std::move(source), sources);
      return;
    }
    if (!planes_.contains(value)) add_map_step(value, Layout::Planes);
    source.storage = planes_.at(value);
    sources.push_back(std::move(source));
  }

  bool looks_through(ValueId view, const ConvSource& source, size_t sources_so_far) const {
    constexpr size_t kMostSources = 6;
    const Node& node = graph_[view];
    if (node.as<op::Concat>()) {
      // What comes from the ports must be copied anyway, and takes fewer planes in one piece.
      return facts_[view].in_network && source.channels == channel_count(node.shape) &&
             sources_so_far + node.inputs.size() <= kMostSources;
    }
    // A slice of something not yet stored is stored alone.
    return !node.as<op::Slice>() || planes_.contains(node.inputs[0]) ||
           (facts_[view].in_network && is_cell_view(graph_, graph_[node.inputs[0]]));
  }

  bool can_be_planes(ValueId value) const {
    const Node& node = graph_[value];
    return !is_fp32(value) && node.type == Type::Float && node.shape.size() == 4 && channel_count(node.shape) > 0;
  }

  // Planes suit what a convolution reads, and elementwise work on what one wrote.
  Layout preferred_layout(ValueId value) const {
    if (!can_be_planes(value)) return Layout::Dense;
    if (facts_[value].feeds_convolution) return Layout::Planes;
    const Shape& shape = graph_[value].shape;
    const auto like_planes = [&](const auto& load) {
      const Storage& storage = plan_.storages[load.second];
      return storage.layout == Layout::Planes && storage.shape[1] == shape[1];
    };
    const bool planes =
        channel_count(shape) >= kCellChannels && std::ranges::any_of(expression({value}).loads, like_planes);
    return planes ? Layout::Planes : Layout::Dense;
  }

  void store(ValueId value) {
    if (!stored_.contains(value)) add_map_step(value, preferred_layout(value));
  }

  // Stores the value, or what it is an enlarged view of.
  void store_beneath_views(ValueId value) {
    while (!stored_.contains(value) && is_index_map(graph_[value]) && graph_[value].inputs.size() == 1 &&
           facts_[graph_[value].inputs[0]].typical_elements < facts_[value].typical_elements) {
      value = graph_[value].inputs[0];
    }
    store(value);
  }

  // Copies to the arena whatever the values need from input ports, which only the Read stage may touch.
  void stage_ports(const std::vector<ValueId>& values) {
    std::vector<ValueId> borders = values;
    for (const ValueId value : expression(values).nodes) {
      const std::vector<ValueId>& inputs = graph_[value].inputs;
      if (facts_[value].in_network) borders.insert(borders.end(), inputs.begin(), inputs.end());
    }
    std::ranges::sort(borders);
    for (const ValueId value : borders) {
      if (!facts_[value].in_network && expression({value}).reads_port) store_beneath_views(value);
    }
  }

  StorageId add_storage(Storage storage) {
    plan_.storages.push_back(std::move(storage));
    return static_cast<StorageId>(plan_.storages.size()) - 1;
  }

  void add_map_step(ValueId value, Layout layout) {
    add_step({.stage = stage_of(value), .stores = {{value, add_storage({layout, graph_[value].shape})}}}, {value});
  }

  void add_anchor_step(Step step, const std::vector<ValueId>& operands, const Epilogue& epilogue) {
    add_step(std::move(step), operands);
    for (const ValueId value : epilogue.nodes) done_[value] = true;
  }

  void add_step(Step step, const std::vector<ValueId>& operands) {
    if (step.stage != Stage::Read) stage_ports(operands);
    step.loads = expression(operands).loads;
    if (step.stage != Stage::Write) {
      for (const Store& store : step.stores) {
        const Storage& storage = plan_.storages[store.destination];
        const bool planes = storage.layout == Layout::Planes;
        if (planes && storage.block == 1) planes_.emplace(store.value, store.destination);
        if (!planes) dense_.emplace(store.value, store.destination);
        if (!planes || !is_fp32(store.value)) stored_.emplace(store.value, store.destination);
      }
    }
    plan_.steps.push_back(std::move(step));
  }

  const Graph& graph_;
  const GraphFacts facts_;
  const Target& target_;
  bool fp32_;
  Plan plan_;
  std::vector<bool> done_;               // as part of an epilogue
  std::map<ValueId, StorageId> stored_;  // at the precision that the value asks for
  std::map<ValueId, StorageId> planes_;  // in a form that tensor cores can read
  std::map<ValueId, StorageId> dense_;   // in the form that a call takes
};

}  // namespace

Plan make_plan(const Graph& graph, const Target& target, bool fp32) { return Planner(graph, target, fp32).run(); }

}  // namespace tensorpass::compiler
