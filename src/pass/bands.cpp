// Finds the bands' height, the graph's period and the overlap.
#include "pass/bands.h"

#include <algorithm>

#include "base/error.h"
#include "model/interpreter.h"
#include "pass/row_reach.h"

namespace tensorpass {
namespace {

constexpr int64_t kMaxPeriod = 512;

std::vector<int64_t> with_height(Symbols symbols, size_t symbol, int64_t height) {
  std::vector<int64_t> changed(symbols.begin(), symbols.end());
  changed[symbol] = height;
  return changed;
}

size_t height_symbol(const Graph& graph, Symbols symbols) {
  for (const Port& port : graph.inputs) {
    for (size_t symbol = 0; port.kind == PortKind::Image && symbol < symbols.size(); ++symbol) {
      const Dim& height = graph[port.value].shape[2];
      if (height.evaluate(with_height(symbols, symbol, symbols[symbol] + 1)) != height.evaluate(symbols)) return symbol;
    }
  }
  fail(ErrorCode::Unsupported, "it has no input image whose height is free");
}

// Below `too_tall`; 0 if there is none.
int64_t tallest_accepted(int64_t too_tall, const std::function<bool(int64_t)>& accepts) {
  int64_t accepted = 0;
  while (too_tall - accepted > 1) {
    const int64_t middle = (accepted + too_tall) / 2;
    (accepts(middle) ? accepted : too_tall) = middle;
  }
  return accepted;
}

std::vector<Dim> symbolic_dims(const Graph& graph) {
  std::vector<Dim> dims;
  const auto add = [&](const std::vector<Dim>& more) {
    for (const Dim& dim : more) {
      if (!dim.constant() && std::ranges::find(dims, dim) == dims.end()) dims.push_back(dim);
    }
  };
  for (const Node& node : graph.nodes) {
    add(node.shape);
    if (const auto* pad = node.as<op::Pad>()) add(pad->before);
    if (const auto* slice = node.as<op::Slice>()) add(slice->starts);
  }
  for (const Requirement& requirement : graph.requirements) add({requirement.left, requirement.right});
  return dims;
}

// The least number of rows that adds the same to each extent, at any height that a band or a frame may have. Trimming
// takes at most half of a band.
int64_t find_period(const Graph& graph, Symbols band, size_t symbol, int64_t frame_height) {
  const std::vector<Dim> dims = symbolic_dims(graph);
  std::vector<int64_t> symbols(band.begin(), band.end());
  const auto growth = [&](const Dim& dim, int64_t height, int64_t rows) {
    symbols[symbol] = height;
    const int64_t before = dim.evaluate(symbols);
    symbols[symbol] = height + rows;
    return dim.evaluate(symbols) - before;
  };
  for (int64_t period = 1; period <= std::min(kMaxPeriod, band[symbol]); ++period) {
    const auto repeats = [&](const Dim& dim) {
      const int64_t step = growth(dim, band[symbol], period);
      for (int64_t height = std::max<int64_t>(band[symbol] / 2 - period, 1); height <= frame_height + kMaxPeriod;
           ++height) {
        if (growth(dim, height, period) != step) return false;
      }
      return true;
    };
    if (std::ranges::all_of(dims, repeats)) return period;
  }
  fail(ErrorCode::Unsupported, "its tensors do not grow evenly with the height of a band of {} rows", band[symbol]);
}

const Rows& rows_of_port(const Port& port, const std::vector<Rows>& traced, bool is_output) {
  const Rows& rows = traced[static_cast<size_t>(port.value)];
  const bool allowed = rows.axis < 0 ? !is_output : port.kind == PortKind::Image && rows.axis == 2;
  if (!allowed) fail(ErrorCode::Unsupported, "'{}' is not an image whose height follows the frame's", port.name);
  return rows;
}

}  // namespace

Bands::Bands(const Graph& graph, Symbols largest, const std::function<bool(Symbols)>& can_hold)
    : symbol_(height_symbol(graph, largest)), input_steps_(graph.inputs.size()), outputs_(graph.outputs.size()) {
  const int64_t frame_height = largest[symbol_];
  const int64_t tallest =
      tallest_accepted(frame_height, [&](int64_t height) { return can_hold(with_height(largest, symbol_, height)); });
  if (tallest == 0) fail(ErrorCode::Unsupported, "not even one row fits");
  largest_ = with_height(largest, symbol_, tallest);
  period_ = find_period(graph, largest_, symbol_, frame_height);

  // A frame's bands have its height modulo the period, so the overlap must serve each remainder.
  const int64_t periods = (frame_height - tallest) / period_ + 2;
  std::vector<int64_t> ends(outputs_.size(), INT64_MAX);
  for (int64_t height = tallest - period_ + 1; height <= tallest; ++height) {
    const std::vector<int64_t> band = with_height(largest, symbol_, height);
    if (!std::ranges::all_of(graph.requirements, [&](const Requirement& rule) { return holds(rule, band); })) continue;
    const std::vector<Rows> traced =
        trace_rows(graph, band, with_height(largest, symbol_, height + periods * period_), periods);
    for (size_t index = 0; index < input_steps_.size(); ++index) {
      input_steps_[index] = rows_of_port(graph.inputs[index], traced, false).step;
    }
    for (size_t index = 0; index < outputs_.size(); ++index) {
      const Rows& rows = rows_of_port(graph.outputs[index], traced, true);
      outputs_[index] = {rows.step, std::max(outputs_[index].first_row, rows.first)};
      ends[index] = std::min(ends[index], rows.end);
    }
  }
  advance_ = INT32_MAX;
  for (size_t index = 0; index < outputs_.size(); ++index) {
    const Output& output = outputs_[index];
    advance_ = output.step > 0 ? std::min(advance_, (ends[index] - output.first_row) / output.step) : 0;
  }
  if (advance_ < 1) fail(ErrorCode::Unsupported, "only {} rows fit, and the overlap would take them all", tallest);
}

Bands::Cover Bands::cover(std::span<int64_t> symbols) const {
  const int64_t excess = symbols[symbol_] - largest_[symbol_];
  if (excess <= 0) return {};
  const int64_t last_start = (excess + period_ - 1) / period_;
  const int64_t count = 1 + (last_start + advance_ - 1) / advance_;
  // That many of the tallest bands would overlap more than they must, so each gives up its share of the surplus.
  const int64_t trim = ((count - 1) * advance_ - last_start) / count;
  symbols[symbol_] -= (last_start + trim) * period_;
  return {count, advance_ - trim, last_start + trim};
}

void Bands::place(const Cover& cover, int64_t index, std::span<PortState> inputs, std::span<PortState> outputs) const {
  const int64_t start = std::min(index * cover.advance, cover.last_start);
  const int64_t next_start = std::min((index + 1) * cover.advance, cover.last_start);
  for (size_t port = 0; port < inputs.size(); ++port) {
    inputs[port].origin_y += static_cast<int32_t>(start * input_steps_[port]);
    if (index + 1 < cover.count) inputs[port].end_row = static_cast<int32_t>((next_start - start) * input_steps_[port]);
  }
  for (size_t port = 0; port < outputs.size(); ++port) {
    const auto [step, first_row] = outputs_[port];
    outputs[port].origin_y += static_cast<int32_t>(start * step);
    if (index > 0) outputs[port].first_row = static_cast<int32_t>(first_row);
    if (index + 1 < cover.count) outputs[port].end_row = static_cast<int32_t>(first_row + (next_start - start) * step);
  }
}

}  // namespace tensorpass
