// Tests floats by their bits, which no shader compiler may assume away, and fills in the watch's two kernels.
#include "codegen/watch.h"

#include <fmt/format.h>

#include "codegen/access.h"
#include "embedded/watch_count_comp.h"
#include "embedded/watch_count_port_comp.h"
#include "embedded/watch_inc.h"
#include "embedded/watch_report_comp.h"

namespace tensorpass::compiler {
namespace {

constexpr int kWatchThreads = 128, kCountingGroups = 128;
constexpr int kTallyWords = sizeof(Tally) / 4;

int input_tally(int port) { return kTallyWords * (1 + port); }
int output_tally(const Graph& graph, int port) { return input_tally(static_cast<int>(graph.inputs.size()) + port); }

// An input's four bits in the word of suspects, one for each channel. Inputs that share them are counted needlessly.
int first_bit(int port) { return port % 8 * 4; }

Expr is_non_finite(Expr value) {
  return value.code->call("(as_word({0}) & 0x7f800000u) == 0x7f800000u", ExprType::Bool, {value});
}

Expr sanitized(Expr value) { return select(is_non_finite(value), value.code->real(0), value); }

void define_watch(KernelFrame& frame) {
  frame.define("watch", [&] {
    const bool writes_port = frame.step.stage == Stage::Write && !frame.step.stores.empty();
    return declare({{"kTalliesArgument", frame.tensor_argument(*frame.plan.watch.tallies)},
                    {"kOutputTally", writes_port ? output_tally(frame.graph, frame.step.stores[0].destination) : 0}}) +
           std::string(embedded::watch_inc);
  });
}

// History was watched when it was written.
bool is_watched(const Graph& graph, const PortWatch& watch, int port) {
  const Port& input = graph.inputs[port];
  return watch.tallies && input.kind != PortKind::Parameter && graph[input.value].type == Type::Float &&
         !input.is_history;
}

std::string count_in_port(KernelFrame& frame, int port) {
  constexpr Argument::Kind kSide = Argument::Kind::Input;
  const Shape& shape = frame.graph[frame.graph.inputs[port].value].shape;
  const bool is_image = frame.graph.inputs[port].kind == PortKind::Image;

  Code start;
  if (is_image) {
    const Expr rows =
        start.apply(ScalarOp::Min, {frame.extent(start, shape[2]), frame.port_word(start, kSide, port, kEndRow)});
    start.statement("end = {0}", {rows * frame.extent(start, shape[3])});
  } else {
    start.statement("end = {0}", {frame.extent(start, element_count(shape))});
  }

  Code step;
  Access access(frame, step, false);
  const Expr index = step.variable("k", ExprType::Int, kNotNegative);
  Coords at = access.unflatten(index, is_image ? Shape{1, 1, shape[2], shape[3]} : shape);
  Expr is_bad = step.boolean(false);
  for (int channel = 0; channel < (is_image ? 4 : 1); ++channel) {
    if (is_image) at[1] = step.integer(channel);
    const Expr suspected =
        step.variable(fmt::format("((suspected >> {} & 1u) != 0u)", first_bit(port) + channel), ExprType::Bool);
    is_bad = step.apply(ScalarOp::Or, {is_bad, suspected & is_non_finite(access.read_unwatched(port, at))});
  }
  const auto origin = [&](PortWord word) { return frame.port_word(step, kSide, port, word); };
  step.statement("note({0}, uint({1}))",
                 {is_bad, is_image ? texel_place(at[3] + origin(kOriginX), at[2] + origin(kOriginY)) : index});

  return expand(embedded::watch_count_port_comp,
                {{"constants", declare({{"kFirstBit", first_bit(port)}, {"kTally", input_tally(port)}})},
                 {"start", start.print()},
                 {"step", step.print()}});
}

}  // namespace

Expr watch_read(KernelFrame& frame, int port, Expr value, Expr channel) {
  const PortWatch& watch = frame.plan.watch;
  const bool sanitizes = watch.sanitizes && is_sanitized(frame.graph.inputs[port], false);
  const Expr result = sanitizes ? sanitized(value) : value;
  if (!is_watched(frame.graph, watch, port)) return result;
  define_watch(frame);
  return value.code->call("suspect({0}, {1}, {2})", ExprType::Float,
                          {result, is_non_finite(value), channel + first_bit(port)});
}

std::vector<Expr> watch_write(KernelFrame& frame, int port, std::vector<Expr> values, Expr place, Expr enabled) {
  const PortWatch& watch = frame.plan.watch;
  Code& code = *place.code;
  if (code.type(values[0]) != ExprType::Float) return values;
  const bool sanitizes = watch.sanitizes && is_sanitized(frame.graph.outputs[port], true);
  Expr is_bad = code.boolean(false);
  for (Expr& value : values) {
    is_bad = code.apply(ScalarOp::Or, {is_bad, is_non_finite(value)});
    if (sanitizes) value = sanitized(value);
  }
  if (watch.tallies) {
    define_watch(frame);
    code.statement("note({0}, uint({1}))", {enabled & is_bad, place});
  }
  return values;
}

Expr texel_place(Expr x, Expr y) { return x.code->call("({1} << 16 | {0})", ExprType::Int, {x, y}); }

std::vector<int> watched_inputs(const Graph& graph, const PortWatch& watch) {
  std::vector<int> ports;
  for (int port = 0; port < std::ssize(graph.inputs); ++port) {
    if (is_watched(graph, watch, port)) ports.push_back(port);
  }
  return ports;
}

KernelText generate_counting_kernel(KernelFrame& frame, std::span<const int> ports) {
  define_watch(frame);
  Pieces pieces{{"constants", declare({{"kThreads", kWatchThreads}, {"kGroups", kCountingGroups}})}};
  for (const int port : ports) pieces["ports"] += count_in_port(frame, port);
  return {.name = "watch_count",
          .source = frame.source(embedded::watch_count_comp, pieces),
          .threads = kWatchThreads,
          .groups = {kCountingGroups, 1, 1}};
}

KernelText generate_report_kernel(KernelFrame& frame) {
  define_watch(frame);
  Code start;
  const auto address = [&](PortWord word) { return frame.port_word(start, Argument::Kind::Report, 0, word); };
  start.statement("host = Pointer({0}, {1})", {address(kAddressLow), address(kAddressHigh)});
  const std::string constants =
      declare({{"kThreads", kWatchThreads},
               {"kTallyWords", kTallyWords},
               {"kWords", output_tally(frame.graph, static_cast<int>(frame.graph.outputs.size()))}});
  return {.name = "watch_report",
          .source = frame.source(embedded::watch_report_comp, {{"constants", constants}, {"start", start.print()}}),
          .threads = kWatchThreads};
}

}  // namespace tensorpass::compiler
