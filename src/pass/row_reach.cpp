// Most operations have a rule. Coordinates, such as a resize's, are evaluated in the band and in the whole and
// compared.
#include "pass/row_reach.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "base/error.h"
#include "model/interpreter.h"
#include "model/node_kinds.h"

namespace tensorpass {
namespace {

constexpr int64_t kMaxCoordinateElements = int64_t{1} << 22;

int64_t divide_down(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }
int64_t divide_up(int64_t a, int64_t b) { return -divide_down(-a, b); }

int64_t product(std::span<const int64_t> extents) {
  int64_t count = 1;
  for (const int64_t extent : extents) count *= extent;
  return count;
}

[[noreturn]] void refuse(const Node& node, const char* cause) {
  fail(ErrorCode::Unsupported, "node '{}' {}", node.name, cause);
}

// Output row r reads `span` rows from r * stride + start.
Rows through_window(Rows rows, int64_t stride, int64_t start, int64_t span) {
  return {rows.axis, rows.step % stride == 0 ? rows.step / stride : -1, divide_up(rows.first - start, stride),
          divide_down(rows.end - span - start, stride) + 1};
}

Rows scaled(Rows rows, int64_t factor) {
  return {rows.axis, rows.step * factor, rows.first * factor, rows.end * factor};
}

class Tracer {
 public:
  Tracer(const Graph& graph, Symbols band, Symbols whole, int64_t periods)
      : graph_(graph), symbols_{band, whole}, periods_(periods) {
    for (const Node& node : graph.nodes) {
      const auto any_input = [&](const std::vector<bool>& flags) {
        return std::ranges::any_of(node.inputs, [&](ValueId input) { return flags[static_cast<size_t>(input)]; });
      };
      if (is_any<op::Call>(node)) refuse(node, "runs code that may read any row of the image");
      Rows rows = all_rows(node);
      const auto* iota = node.as<op::Iota>();
      const auto* extent = node.as<op::Extent>();
      has_data_.push_back(is_any<op::Input>(node) || any_input(has_data_));
      is_coordinate_.push_back(!has_data_.back() &&
                               (any_input(is_coordinate_) || (iota != nullptr && iota->axis == rows.axis) ||
                                (extent != nullptr && varies(extent->value))));
      if (!is_coordinate_.back()) narrow(node, rows);
      rows_.push_back(rows);
    }
    for (const Port& port : graph.outputs) rows_[static_cast<size_t>(port.value)] = rows_of(port.value);
  }

  std::vector<Rows> take() { return std::move(rows_); }

 private:
  bool varies(const Dim& dim) const { return dim.evaluate(symbols_[0]) != dim.evaluate(symbols_[1]); }

  Rows all_rows(const Node& node) const {
    Rows rows;
    for (size_t axis = 0; axis < node.shape.size(); ++axis) {
      if (!varies(node.shape[axis])) continue;
      if (rows.axis >= 0) refuse(node, "relates every row to every other");
      const int64_t extent = node.shape[axis].evaluate(symbols_[0]);
      rows = {static_cast<int>(axis), (node.shape[axis].evaluate(symbols_[1]) - extent) / periods_, 0, extent};
    }
    return rows;
  }

  void narrow(const Node& node, Rows& rows) {
    for (size_t position = 0; position < node.inputs.size(); ++position) {
      const Rows reached = is_any<op::Gather>(node) ? through_gather(node, position)
                                                    : through(node, rows_of(node.inputs[position]), rows.axis);
      if (reached.axis < 0) continue;
      if (reached.axis != rows.axis || reached.step != rows.step) refuse(node, "combines all rows of the image");
      rows.first = std::max(rows.first, reached.first);
      rows.end = std::min(rows.end, reached.end);
    }
  }

  // Where an input's right rows land in the node.
  Rows through(const Node& node, Rows rows, int node_axis) const {
    if (rows.axis < 0) return rows;
    const auto axis = static_cast<size_t>(rows.axis);
    if (const auto* pad = node.as<op::Pad>()) {
      const bool padded = node.shape[axis] != graph_[node.inputs[0]].shape[axis];
      if ((padded && pad->mode == PadMode::Wrap) || varies(pad->before[axis])) refuse(node, "pads with far rows");
      return through_window(rows, 1, -pad->before[axis].evaluate(symbols_[0]), 1);
    }
    if (const auto* slice = node.as<op::Slice>()) {
      if (slice->steps[axis] <= 0 || varies(slice->starts[axis])) refuse(node, "moves rows across the image");
      return through_window(rows, slice->steps[axis], slice->starts[axis].evaluate(symbols_[0]), 1);
    }
    if (const auto* concat = node.as<op::Concat>(); concat != nullptr && concat->axis == rows.axis)
      refuse(node, "joins rows");
    if (const auto* transpose = node.as<op::Transpose>()) {
      rows.axis = static_cast<int>(std::ranges::find(transpose->order, rows.axis) - transpose->order.begin());
      return rows;
    }
    if (is_any<op::Reshape>(node)) return through_reshape(node, rows, node_axis);
    return axis >= 2 ? through_spatial(node, rows) : rows;
  }

  Rows through_spatial(const Node& node, Rows rows) const {
    const auto axis = static_cast<size_t>(rows.axis);
    const auto weights_span = [&](const Pair& dilations) {
      return (graph_[node.inputs[1]].shape[axis].evaluate({}) - 1) * dilations[axis - 2] + 1;
    };
    if (const auto* conv = node.as<op::Conv>()) {
      return through_window(rows, conv->strides[axis - 2], -conv->pads[axis - 2], weights_span(conv->dilations));
    }
    if (const auto* pool = node.as<op::Pool>()) {
      return through_window(rows, pool->strides[axis - 2], 0,
                            (pool->window[axis - 2] - 1) * pool->dilations[axis - 2] + 1);
    }
    if (const auto* conv = node.as<op::ConvTranspose>()) {
      const int64_t stride = conv->strides[axis - 2];
      const int64_t pad = conv->pads[axis - 2];
      return {rows.axis, rows.step * stride, (rows.first - 1) * stride + weights_span(conv->dilations) - pad,
              rows.end * stride - pad};
    }
    if (const auto* upsample = node.as<op::Upsample>()) return scaled(rows, upsample->factors[axis - 2]);
    if (const auto* shuffle = node.as<op::DepthToSpace>()) return scaled(rows, shuffle->block);
    return rows;
  }

  // Rows keep their order if the axes before them hold as many elements on both sides.
  Rows through_reshape(const Node& node, Rows rows, int node_axis) const {
    if (node_axis < 0) return rows;
    const auto split = [&](const Shape& shape, int axis) {
      const std::vector<int64_t> extents = tensorpass::evaluate(shape, symbols_[0]);
      const auto at = static_cast<size_t>(axis);
      return std::pair(product(std::span(extents).first(at)), product(std::span(extents).subspan(at + 1)));
    };
    const auto [outer_from, inner_from] = split(graph_[node.inputs[0]].shape, rows.axis);
    const auto [outer_to, inner_to] = split(node.shape, node_axis);
    if (outer_from != outer_to || inner_to == 0) refuse(node, "interleaves rows with other axes");
    rows.axis = node_axis;
    return through_window(scaled(rows, inner_from), inner_to, 0, inner_to);
  }

  Rows through_gather(const Node& node, size_t position) {
    if (position == 0) return {};  // it is reached through the index of its rows
    const Rows data = rows_of(node.inputs[0]);
    const ValueId index = node.inputs[position];
    if (std::cmp_not_equal(data.axis, position - 1)) return rows_of(index);
    if (!is_coordinate_[static_cast<size_t>(index)] || rows_[static_cast<size_t>(index)].axis < 0) {
      refuse(node, "may read any row of the image");
    }
    const Dim& extent = graph_[node.inputs[0]].shape[position - 1];
    const std::array<int64_t, 2> last{extent.evaluate(symbols_[0]) - 1, extent.evaluate(symbols_[1]) - 1};
    return matching_rows(index, [&](const auto& values, size_t in_band, size_t in_whole, int64_t shift) {
      const int64_t row = std::clamp<int64_t>(values[0].ints[in_band], 0, last[0]);
      return row + shift * data.step == std::clamp<int64_t>(values[1].ints[in_whole], 0, last[1]) &&
             (shift == 0 || row >= data.first) && (shift == periods_ || row < data.end);
    });
  }

  // Of a value that is used as it is.
  Rows rows_of(ValueId value) {
    if (!is_coordinate_[static_cast<size_t>(value)]) return rows_[static_cast<size_t>(value)];
    return matching_rows(value, [](const auto& values, size_t in_band, size_t in_whole, int64_t /*shift*/) {
      if (values[0].type != Type::Float) return values[0].ints[in_band] == values[1].ints[in_whole];
      return std::abs(values[0].floats[in_band] - values[1].floats[in_whole]) <= 1e-6F;
    });
  }

  // The rows of a coordinate that `agree` accepts with the band at the top of the whole, inside it, and at its bottom.
  template <typename Agree>
  Rows matching_rows(ValueId value, const Agree& agree) {
    const std::array<Tensor, 2>& values = evaluate(value);
    Rows rows = rows_[static_cast<size_t>(value)];
    const int64_t count = std::max<int64_t>(rows.end, 1);
    const int64_t inner =
        product(std::span(values[0].shape).subspan(rows.axis < 0 ? 0 : static_cast<size_t>(rows.axis) + 1));
    for (const int64_t shift : {int64_t{0}, int64_t{1}, periods_}) {
      for (int64_t element = 0; element < product(values[0].shape); ++element) {
        const int64_t row = element / inner % count;
        const int64_t added = (element / inner / count * periods_ + shift) * rows.step * inner;
        if (agree(values, static_cast<size_t>(element), static_cast<size_t>(element + added), shift)) continue;
        const bool upper = row < count / 2;
        if (rows.axis < 0 || shift == (upper ? 0 : periods_))
          refuse(graph_[value], "depends on the image's height or on where a row is");
        if (upper) rows.first = std::max(rows.first, row + 1);
        if (!upper) rows.end = std::min(rows.end, row);
      }
    }
    return rows;
  }

  // A value that depends on no input, in the band and in the whole.
  const std::array<Tensor, 2>& evaluate(ValueId value) {
    std::vector<bool> needed(static_cast<size_t>(value) + 1);
    needed.back() = true;
    for (ValueId id = value; id >= 0; --id) {
      if (!needed[static_cast<size_t>(id)] || values_.contains(id)) continue;
      for (const ValueId input : graph_[id].inputs) needed[static_cast<size_t>(input)] = true;
    }
    for (ValueId id = 0; id <= value; ++id) {
      if (!needed[static_cast<size_t>(id)] || values_.contains(id)) continue;
      const Node& node = graph_[id];
      if (element_count(node.shape).evaluate(symbols_[1]) > kMaxCoordinateElements)
        refuse(node, "depends on where each pixel is");
      for (const size_t side : {size_t{0}, size_t{1}}) {
        std::vector<const Tensor*> inputs;
        for (const ValueId input : node.inputs) inputs.push_back(&values_[input][side]);
        values_[id][side] = evaluate_node(node, inputs, symbols_[side]);
      }
    }
    return values_[value];
  }

  const Graph& graph_;
  std::array<Symbols, 2> symbols_;  // of the band and the whole
  int64_t periods_;
  std::vector<Rows> rows_;
  std::vector<bool> has_data_;
  std::vector<bool> is_coordinate_;  // it depends on a row's number or on the height, and on no input
  std::map<ValueId, std::array<Tensor, 2>> values_;
};

}  // namespace

std::vector<Rows> trace_rows(const Graph& graph, Symbols band, Symbols whole, int64_t periods) {
  return Tracer(graph, band, whole, periods).take();
}

}  // namespace tensorpass
