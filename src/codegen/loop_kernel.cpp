// Deals a tensor's elements out to threads, and fills in the loop core.
#include "codegen/loop_kernel.h"

#include <fmt/format.h>

#include <algorithm>

#include "codegen/loop_body.h"
#include "embedded/loop_inc.h"
#include "model/node_kinds.h"
#include "plan/graph_facts.h"

namespace tensorpass::compiler {
namespace {

constexpr int kThreads = 128, kTileColumns = 32, kTileRows = kThreads / kTileColumns;
constexpr int64_t kBusyWorkgroups = 1024;  // enough to fill a large GPU
// Along one axis of a typical frame. A launch may have 65,535, and an axis of tokens grows with the frame's area.
constexpr int64_t kMostTiles = 1024;

const Node& main_node(const Graph& graph, const Step& step) {
  return graph[step.anchor.value_or(step.stores[0].value)];
}

// A thread owns `lanes` neighbouring channels of `rows` neighbouring rows, in each of `columns` columns.
struct Block {
  int lanes = 1, rows = 1, columns = 1;
  Shape grid;  // the tensor's shape, in blocks

  int size() const { return lanes * rows * columns; }
};

// Each read of a matrix product serves a whole row or column of the block.
Block matrix_block(const Shape& shape, const Plan& plan, bool shared_loop) {
  Block block{.grid = shape};
  const auto cut = [&](size_t axis, int most) {
    const auto side = std::clamp<int64_t>(shape[axis].evaluate(plan.typical_symbols), 1, plan.software ? 2 : most);
    block.grid[axis] = ceil_div(shape[axis], side);
    return static_cast<int>(side);
  };
  block.rows = cut(shape.size() - 2, 4);
  // Threads that are neighbours along a row read whole sectors only if there are eight of them.
  const int64_t width = shape.back().evaluate(plan.typical_symbols);
  block.columns = cut(shape.size() - 1, shared_loop ? 4 : static_cast<int>(std::clamp<int64_t>((width + 7) / 8, 1, 4)));
  return block;
}

Block choose_block(const Graph& graph, const Plan& plan, const Step& step, bool shared_loop) {
  const Node& node = main_node(graph, step);
  const auto is_planes = [&](StorageId id) { return plan.storages[id].layout == Layout::Planes; };
  const auto wants_channels = [&](const Store& store) {
    return step.stage == Stage::Write ? graph.outputs[store.destination].kind == PortKind::Image
                                      : is_planes(store.destination);
  };
  if (node.as<op::MatMul>() && std::ranges::none_of(step.stores, wants_channels))
    return matrix_block(node.shape, plan, shared_loop);
  const bool by_channels = is_convolution(node) || std::ranges::any_of(step.stores, wants_channels) ||
                           std::ranges::any_of(step.loads, [&](const auto& load) { return is_planes(load.second); }) ||
                           (step.stage == Stage::Read && !step.anchor);

  Block block{.grid = node.shape};
  const size_t rank = node.shape.size();
  if (const int channels = rank == 4 ? channel_count(node.shape) : 0; by_channels && channels > 0) {
    // With every channel in one thread, swizzles and concatenations are settled as the code is generated.
    block.lanes = channels <= (step.anchor ? kCellChannels : 2 * kCellChannels) ? channels : kCellChannels;
    block.grid[1] = divide_up(channels, block.lanes);
  }
  if (rank >= 2 && !shared_loop && !(node.shape[rank - 2] == 1)) {
    const bool shares_reads = is_convolution(node) || (node.as<op::MatMul>() && block.lanes == 1);
    block.rows = shares_reads ? 4 : step.anchor || block.lanes > kCellChannels ? 1 : 2;
    if (plan.software && is_convolution(node)) block.rows = 1;  // compiles several times faster
    block.grid[rank - 2] = ceil_div(node.shape[rank - 2], block.rows);
  }
  return block;
}

// Whether a workgroup should share each element's loop.
bool shares_loop(const KernelFrame& frame, const LoopBody& body) {
  const std::span<const int64_t> symbols = frame.plan.typical_symbols;
  const int64_t outputs = element_count(main_node(frame.graph, frame.step).shape).evaluate(symbols);
  const int64_t steps = body.steps.evaluate(symbols);
  // Lavapipe ends any loop at 65,535 turns, and no real device is quick with one so long.
  return steps >= kLongLoop && (!body.strided || steps > 16384 || outputs < kBusyWorkgroups * 8);
}

class LoopKernel {
 public:
  LoopKernel(KernelFrame& frame, const LoopSplit& split)
      : frame_(frame), node_(main_node(frame.graph, frame.step)), split_(split) {
    if (frame.step.anchor) body_ = make_loop_body(frame, *frame.step.anchor);
    shared_loop_ = shares_loop(frame, body_);
    if (split.combining) combine_parts();
    block_ = choose_block(frame.graph, frame.plan, frame.step, shared_loop_);
    tiled_ = !shared_loop_ && node_.shape.size() == 4 && typical(block_.grid[3]) >= kTileColumns &&
             typical(block_.grid[2]) >= kTileRows &&
             std::ranges::all_of(tile_grid(), [&](const Dim& groups) { return typical(groups) <= kMostTiles; });
  }

  KernelText generate() {
    const std::array combinations{"(a + b)", "(a * b)", "max(a, b)", "min(a, b)"};
    const int lanes = shared_loop_ ? kThreads : 1;
    const int accumulators = frame_.step.anchor ? block_.size() : 1;
    const std::string constants =
        declare({{"kThreads", kThreads}, {"kLanes", lanes}, {"kAccumulators", accumulators}}) +
        fmt::format("#define Accumulator {}\n#define COMBINE(a, b) {}\n", node_.type == Type::Float ? "float" : "int",
                    combinations[static_cast<size_t>(body_.reduction)]);
    const Pieces pieces{{"constants", constants}, {"start", start()}, {"step", step()}, {"finish", finish()}};
    return {.name = !frame_.step.anchor     ? "map"
                    : is_convolution(node_) ? "direct_conv"
                                            : "reduce",
            .source = frame_.source(embedded::loop_inc, pieces),
            .threads = kThreads,
            .shared_bytes = shared_loop_ ? kThreads * accumulators * 4 : 4,
            .groups = grid()};
  }

 private:
  // The first element of a thread's block.
  struct Place {
    Coords at;
    Expr exists, part;
  };

  int64_t typical(const Dim& dim) const { return dim.evaluate(frame_.plan.typical_symbols); }
  int parts() const { return split_.combining ? 1 : split_.parts; }

  void combine_parts() {
    body_.steps = split_.parts;
    body_.terms = [this](Lowering& lowering, Expr k, Coords at) {
      at.push_back(k);
      return std::vector{lowering.access.read_storage(split_.scratch, node_.type, at)};
    };
  }

  std::array<Dim, 3> tile_grid() const {
    const Shape& blocks = block_.grid;
    return {ceil_div(blocks[3], kTileColumns), ceil_div(blocks[2], kTileRows), blocks[0] * blocks[1]};
  }

  std::array<Dim, 3> grid() const {
    if (tiled_) return tile_grid();
    const Shape& blocks = block_.grid;
    return linear_grid(shared_loop_ ? element_count(blocks) * parts() : ceil_div(element_count(blocks), kThreads));
  }

  Place place(Code& code, Access& access) const {
    const Shape& blocks = block_.grid;
    const Expr thread = code.variable("thread_index()", ExprType::Int, {0, kThreads - 1});
    const auto group = [&](const char* name, const Dim& count) {
      return code.variable(name, ExprType::Int, {0, std::max<int64_t>(count.constant().value_or(INT32_MAX), 1) - 1});
    };
    Place result{.part = code.integer(0)};
    if (tiled_) {
      result.at = access.unflatten(group("group_z()", blocks[0] * blocks[1]), {blocks[0], blocks[1]});
      result.at.push_back(group("group_y()", grid()[1]) * kTileRows + thread / kTileColumns);
      result.at.push_back(group("group_x()", grid()[0]) * kTileColumns + thread % kTileColumns);
      result.exists = (result.at[3] < frame_.extent(code, blocks[3])) & (result.at[2] < frame_.extent(code, blocks[2]));
    } else {
      const Expr workgroup = code.variable("linear_group()", ExprType::Int, kNotNegative);
      const Expr index = shared_loop_ ? workgroup : workgroup * kThreads + thread;
      const Expr count = frame_.extent(code, element_count(blocks));
      // Workgroups that run together take the same part of the loop, and so find a product's factors in the cache.
      if (parts() > 1) result.part = index / count;
      result.at = access.unflatten(parts() > 1 ? index % count : clamp_index(index, count), blocks);
      result.exists = index < count * parts();
    }
    if (block_.lanes > 1) result.at[1] = result.at[1] * block_.lanes;
    if (block_.rows > 1) result.at[blocks.size() - 2] = result.at[blocks.size() - 2] * block_.rows;
    if (block_.columns > 1 && shared_loop_) result.at.back() = result.at.back() * block_.columns;
    return result;
  }

  // Of a block, in the order of its accumulators. Unless threads share the loop, its columns are spread evenly along
  // the row, so that neighbouring threads read and write neighbouring elements.
  Coords element(Coords at, int index) const {
    const int lane = index % block_.lanes;
    const int column = index / block_.lanes % block_.columns;
    const int row = index / block_.lanes / block_.columns;
    if (lane > 0) at[1] = at[1] + lane;
    if (row > 0) at[at.size() - 2] = at[at.size() - 2] + row;
    if (column > 0) at.back() = at.back() + frame_.extent(*at[0].code, shared_loop_ ? 1 : block_.grid.back()) * column;
    return at;
  }

  Expr exists(Code& code, const Place& own, const Coords& at) const {
    Expr result = own.exists;
    for (size_t axis = 0; axis < at.size(); ++axis) {
      if (at[axis].id != own.at[axis].id) result = result & (at[axis] < frame_.extent(code, node_.shape[axis]));
    }
    return result;
  }

  Expr accumulator(Code& code, int index) const {
    return code.variable(fmt::format("acc[{}]", index), node_.type == Type::Float ? ExprType::Float : ExprType::Int);
  }

  std::string start() const {
    Code code;
    Access access(frame_, code, false);
    const Place own = place(code, access);
    const Expr steps = frame_.extent(code, body_.steps);
    const Expr share = (steps + (parts() - 1)) / parts();
    const Expr end = parts() == 1 ? steps : code.apply(ScalarOp::Min, {own.part * share + share, steps});
    code.statement("identity = {0}",
                   {identity(code, node_.type == Type::Float ? Type::Float : Type::Int, body_.reduction)});
    code.statement("first = {0}", {own.part * share});
    code.statement("end = {0}", {select(own.exists, end, code.integer(0))});
    return code.print();
  }

  std::string step() const {
    if (!body_.terms) return {};
    Code code;
    Lowering lowering(frame_, code, true);
    const Coords first = place(code, lowering.access).at;
    const Expr k =
        code.variable("k", ExprType::Int, {0, std::max<int64_t>(body_.steps.constant().value_or(INT32_MAX), 1) - 1});
    for (int index = 0; index < block_.size(); ++index) {
      Expr total = accumulator(code, index);
      for (const Expr term : body_.terms(lowering, k, element(first, index))) {
        total = code.apply(scalar_op(body_.reduction), {total, term});
      }
      code.statement("{0} = {1}", {accumulator(code, index), total});
    }
    return code.print();
  }

  std::string finish() const {
    Code code;
    Lowering lowering(frame_, code, true);
    const Place own = place(code, lowering.access);
    if (parts() > 1) {
      store_parts(code, lowering.access, own);
      return code.print();
    }
    for (const Store& store : frame_.step.stores) {
      for (int first = 0; first < block_.size(); first += block_.lanes) {
        std::vector<Expr> values;
        for (int index = first; index < first + block_.lanes; ++index) {
          lowering.anchor = [&](const Coords&) { return accumulator(code, index); };
          values.push_back(lowering.value(store.value, element(own.at, index)));
        }
        const Coords at = element(own.at, first);
        lowering.access.write(store, at, values, exists(code, own, at));
      }
    }
    return code.print();
  }

  void store_parts(Code& code, Access& access, const Place& own) const {
    for (int first = 0; first < block_.size(); first += block_.lanes) {
      std::vector<Expr> values;
      values.reserve(block_.lanes);
      for (int lane = 0; lane < block_.lanes; ++lane) values.push_back(accumulator(code, first + lane));
      Coords at = element(own.at, first);
      const Expr is_inside = exists(code, own, at);
      at.push_back(own.part);
      access.write({.destination = split_.scratch}, at, values, is_inside);
    }
  }

  KernelFrame& frame_;
  const Node& node_;
  LoopSplit split_;
  LoopBody body_;
  Block block_;
  bool shared_loop_ = false, tiled_ = false;
};

}  // namespace

int loop_parts(const Graph& graph, const Plan& plan, const Step& step) {
  if (!step.anchor || is_convolution(graph[*step.anchor])) return 1;
  KernelFrame frame(graph, plan, step, Language::Glsl, false);
  const LoopBody body = make_loop_body(frame, *step.anchor);
  if (!shares_loop(frame, body)) return 1;
  const int64_t blocks = element_count(choose_block(graph, plan, step, true).grid).evaluate(plan.typical_symbols);
  const int64_t longest = body.steps.evaluate(plan.typical_symbols) / (int64_t{8} * kThreads);
  const int64_t workgroups = (graph[*step.anchor].as<op::MatMul>() ? 32 : 2) * kBusyWorkgroups;
  return static_cast<int>(std::max<int64_t>(std::min(workgroups / std::max<int64_t>(blocks, 1), longest), 1));
}

Storage scratch_storage(const Graph& graph, const Step& step, int parts) {
  Storage storage{.shape = main_node(graph, step).shape};
  storage.shape.emplace_back(parts);
  return storage;
}

KernelText generate_loop_kernel(KernelFrame& frame, const LoopSplit& split) {
  return LoopKernel(frame, split).generate();
}

}  // namespace tensorpass::compiler
