// Works out what a node's constant sizes become when its input's size changes.
#include "model/onnx/baked_sizes.h"

#include <algorithm>

namespace tensorpass::onnx {
namespace {

using Planes = std::vector<BakedSizes::Plane>;
using Record = BakedSizes::Record;

constexpr int64_t kToTheEnd = INT64_MAX;

std::optional<size_t> size_input(const NodeProto& node) {
  if (node.op_type == "ConstantOfShape") return 0;
  if (node.op_type == "Reshape" || node.op_type == "Expand" || node.op_type == "Col2Im") return 1;
  if (node.op_type == "Slice") return 2;
  if (node.op_type == "Resize") return 3;
  return std::nullopt;
}

std::optional<std::vector<Dim>> sizes_of(const NodeProto& node, const Call& call) {
  const auto index = size_input(node);
  if (!index || !call.has_input(*index) || !call.builder().symbolic(call.input(*index))) return std::nullopt;
  return call.extents(*index);
}

void keep_exported_extent(const Call& call, const Record& record, int axis) {
  call.builder().require_equal(call.input().dim(axis), record.input[static_cast<size_t>(axis)],
                               fmt::format("was exported for {{1}} elements on axis {}, and has {{0}}", axis));
}

// Where two neighbouring extents are those of a known plane, gives them that plane's present ones.
Shape with_planes(Shape shape, const Planes& planes) {
  for (size_t i = shape.size(); i-- > 1;) {
    const auto known = std::ranges::find(planes, std::array{shape[i - 1], shape[i]}, &BakedSizes::Plane::exported);
    if (known == planes.end()) continue;
    shape[i - 1] = known->actual[0];
    shape[i] = known->actual[1];
    break;
  }
  return shape;
}

// A plane may also appear flattened, as a number of tokens.
Shape adapt_expansion(const Shape& sizes, const Planes& planes) {
  Shape shape = with_planes(sizes, planes);
  if (shape != sizes || shape.empty()) return shape;
  const auto area = [](const BakedSizes::Plane& plane) { return plane.exported[0] * plane.exported[1]; };
  const auto known = std::ranges::find(planes, shape.back(), area);
  if (known != planes.end()) shape.back() = known->actual[0] * known->actual[1];
  return shape;
}

// Orders extents, open ones too.
class Typical {
 public:
  explicit Typical(const GraphBuilder& builder) : symbols_(builder.symbols().size(), 4096) {}
  int64_t operator()(const Dim& extent) const { return extent.evaluate(symbols_); }

 private:
  Integers symbols_;
};

// Consecutive axes of a reshape's input and output that hold the same elements.
struct Group {
  Shape exported, actual;      // of the input
  Shape output;                // as exported
  std::optional<size_t> open;  // the output axis that the node infers
};

std::vector<Group> reshape_groups(const Record& record, const Shape& actual, const Shape& sizes,
                                  const Typical& typical) {
  std::vector<Group> groups;
  size_t in = 0;
  size_t out = 0;
  while (in < actual.size() || out < sizes.size()) {
    const bool both_left = in < actual.size() && out < sizes.size();
    const auto excess = [&] {
      return typical(element_count(groups.back().exported)) - typical(element_count(groups.back().output));
    };
    const bool starts = groups.empty() || (both_left && excess() == 0);
    if (starts) groups.emplace_back();
    Group& group = groups.back();
    const bool takes_input = in < actual.size() && (starts || !both_left || excess() < 0);
    if (out < sizes.size() && (starts || !takes_input)) {
      if (sizes[out] == -1) group.open = group.output.size();
      group.output.push_back(record.output[out++]);
    }
    if (takes_input) {
      group.exported.push_back(record.input[in]);
      group.actual.push_back(actual[in++]);
    }
  }
  return groups;
}

std::optional<Shape> adapt_group(const Group& group, const Planes& planes, const Typical& typical) {
  Shape output = group.output;
  if (group.actual == group.exported || output.empty()) return output;
  const Dim total = element_count(group.actual);
  const auto is_wide = [](const Dim& extent) { return extent != 1; };
  const auto wide_axes = std::ranges::count_if(output, is_wide);
  if (Shape planar = with_planes(output, planes); wide_axes > 1 && element_count(planar) == total) return planar;
  auto varying = wide_axes == 0 ? output.begin() : std::ranges::find_if(output, is_wide);
  if (wide_axes > 1 && group.open) {
    varying = output.begin() + static_cast<ptrdiff_t>(*group.open);
  } else if (wide_axes > 1) {
    // One axis cut into windows: their number varies, and their size does not.
    const bool cuts_one_axis = std::ranges::count_if(group.exported, is_wide) == 1;
    if (!cuts_one_axis || typical(*varying) < typical(*std::ranges::max_element(output, {}, typical)))
      return std::nullopt;
  }
  *varying = 1;
  *varying = floor_div(total, element_count(output));
  return output;
}

std::optional<Shape> adapt_reshape(const Call& call, const Record& record, const Shape& sizes, const Planes& planes) {
  const Typical typical(call.builder());
  Shape shape;
  for (const Group& group : reshape_groups(record, call.input().shape(), sizes, typical)) {
    const auto adapted = adapt_group(group, planes, typical);
    if (!adapted) {
      for (int axis = 0; axis < call.input().rank(); ++axis) keep_exported_extent(call, record, axis);
      return std::nullopt;
    }
    shape.insert(shape.end(), adapted->begin(), adapted->end());
  }
  return shape;
}

// A whole enlargement keeps its factor. Any other size is that of a tensor met before, or else keeps its ratio.
Shape adapt_resize(const Call& call, const Record& record, const Planes& planes) {
  const Shape planar = with_planes(record.output, planes);
  Shape shape;
  for (size_t i = 0; i < planar.size(); ++i) {
    const Dim& from = record.input[i];
    const Dim& to = record.output[i];
    const bool keeps_factor = from == to || (from != 1 && floor_div(to, from) * from == to);
    shape.push_back(keeps_factor || planar[i] == to ? floor_div(call.input().shape()[i] * to, from) : planar[i]);
  }
  Shape sizes;
  for (const int axis : normalize_axes(call.integers("axes"), call.input().rank()))
    sizes.push_back(shape[static_cast<size_t>(axis)]);
  return sizes.empty() ? shape : sizes;
}

// A slice to the end stays one, and a crop of equal margins keeps them.
std::optional<Shape> adapt_slice(const Call& call, const Record& record) {
  const Shape starts = call.extents("starts", 1).value_or(Shape{});
  Shape ends = call.extents("ends", 2).value_or(Shape{});
  const auto axes = call.constant_integers("axes", 3);
  if (starts.size() != ends.size() || (axes && axes->size() != ends.size())) return std::nullopt;
  for (size_t i = 0; i < ends.size(); ++i) {
    const int axis = normalize_axis(axes ? (*axes)[i] : static_cast<int64_t>(i), call.input().rank());
    const Dim& exported = record.input[static_cast<size_t>(axis)];
    const auto bounds = constant_shape({starts[i], ends[i], exported});
    if (!bounds || call.input().dim(axis) == exported) continue;
    const int64_t start = (*bounds)[0];
    const int64_t end = (*bounds)[1];
    const int64_t extent = (*bounds)[2];
    const bool is_margin = start < extent / 3 || start >= INT32_MAX;
    if (is_margin && (end < 0 || end >= INT32_MAX)) continue;
    if (is_margin && call.has_input(2) && (end >= extent || extent - end == start)) {
      ends[i] = end >= extent ? kToTheEnd : -start;
    } else {
      keep_exported_extent(call, record, axis);
    }
  }
  return ends;
}

// Attributes and indices that may stand for an extent are not replaced.
void keep_extents_named(const NodeProto& node, const Call& call, const Record& record) {
  const Integers window = node.op_type.ends_with("Pool") ? call.integers("kernel_shape") : Integers{};
  for (size_t i = 0; i < window.size() && 2 + i < record.input.size(); ++i) {
    if (window[i] > 1 && record.input[2 + i] == window[i]) keep_exported_extent(call, record, static_cast<int>(2 + i));
  }
  if (call.attribute("output_shape") != nullptr) {
    for (int axis = 2; axis < call.input().rank(); ++axis) keep_exported_extent(call, record, axis);
  }
  const bool indexes = node.op_type.starts_with("Gather") || node.op_type.starts_with("Scatter");
  if (!indexes || call.input(1).tensor() == nullptr) return;
  for (int axis = 0; axis < call.input().rank(); ++axis) {
    if (node.op_type != "Gather" || axis == call.axis(0)) keep_exported_extent(call, record, axis);
  }
}

}  // namespace

void BakedSizes::begin_replacing(std::span<const Dim> symbols) {
  phase_ = Phase::Replacing;
  for (Override& change : overrides_) {
    for (Dim& value : change.values) value = substitute(value, symbols);
  }
}

void BakedSizes::before(const NodeProto& node, Call& call) {
  if (phase_ == Phase::Adapting) adapt(node, call);
  const auto change = std::ranges::find(overrides_, &node, &Override::node);
  if (change != overrides_.end()) call.replace_input(change->input, extents_value(call.builder(), change->values));
}

void BakedSizes::adapt(const NodeProto& node, const Call& call) {
  const auto found = records_.find(&node);
  if (found == records_.end() || !call.has_input(0)) return;
  const Record& record = found->second;
  const auto sizes = sizes_of(node, call);
  // Sizes that the graph computes have followed the input by themselves.
  if (sizes != record.sizes || record.input.size() != call.input().shape().size()) return;
  keep_extents_named(node, call, record);
  std::optional<Shape> adapted;
  if (node.op_type == "Slice") {
    adapted = adapt_slice(call, record);
  } else if (!sizes || sizes->empty()) {
    return;
  } else if (node.op_type == "Reshape") {
    if (record.input != call.input().shape()) adapted = adapt_reshape(call, record, *sizes, planes_);
  } else {
    adapted = node.op_type == "Resize" ? adapt_resize(call, record, planes_) : adapt_expansion(*sizes, planes_);
  }
  const auto input = size_input(node);
  if (!sizes || !adapted || !input || adapted == sizes) return;
  overrides_.push_back({&node, *input, *adapted});
}

void BakedSizes::after(const NodeProto& node, const Call& call) {
  if (!call.has_input(0) || call.output_count() == 0 || !call.outputs()[0].value) return;
  const Shape& output = call.outputs()[0].value.shape();
  if (phase_ == Phase::Learning) {
    records_[&node] = {call.input().shape(), output, sizes_of(node, call)};
  } else if (const auto found = records_.find(&node); phase_ == Phase::Adapting && found != records_.end()) {
    note_shapes(found->second.output, output);
  }
}

void BakedSizes::note_shapes(const Shape& exported, const Shape& actual) {
  if (exported.size() != actual.size()) return;
  for (size_t i = 1; i < exported.size(); ++i) {
    const Plane plane{{exported[i - 1], exported[i]}, {actual[i - 1], actual[i]}};
    if (plane.exported[0] == plane.actual[0] || plane.exported[1] == plane.actual[1]) continue;
    if (plane.exported[0] == 1 || plane.exported[1] == 1) continue;
    if (std::ranges::find(planes_, plane.exported, &Plane::exported) == planes_.end()) planes_.push_back(plane);
  }
}

}  // namespace tensorpass::onnx
