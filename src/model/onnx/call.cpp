// Gives lowerings checked access to a node's attributes and inputs.
#include "model/onnx/call.h"

#include <algorithm>
#include <numeric>

#include "base/limits.h"

namespace tensorpass::onnx {
namespace {

[[noreturn]] void refuse_varying(size_t index) {
  fail(ErrorCode::Unsupported,
       "input {} must be known before the frame, and depends on a tensor's values\n  export it as a constant", index);
}

}  // namespace

const Attribute* Call::attribute(std::string_view name) const {
  const auto found = attributes_.find(name);
  return found == attributes_.end() ? nullptr : found->second;
}

int64_t Call::integer(std::string_view name, std::optional<int64_t> otherwise) const {
  // A writer may leave out a field that holds zero.
  if (const Attribute* given = attribute(name)) return given->integers.empty() ? 0 : given->integers[0];
  if (!otherwise) fail(ErrorCode::InvalidInput, "it lacks the attribute '{}'", name);
  return *otherwise;
}

float Call::real(std::string_view name, float otherwise) const {
  if (const Attribute* given = attribute(name)) return given->reals.empty() ? 0 : given->reals[0];
  return otherwise;
}

std::string Call::text(std::string_view name, std::string_view otherwise) const {
  const Attribute* given = attribute(name);
  return given != nullptr && !given->text.empty() ? given->text : std::string(otherwise);
}

Integers Call::integers(std::string_view name, const Integers& otherwise) const {
  const Attribute* given = attribute(name);
  return given != nullptr && !given->integers.empty() ? given->integers : otherwise;
}

size_t Call::choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
  const std::string given = text(name, *choices.begin());
  const auto* found = std::ranges::find(choices, given);
  if (found == choices.end()) fail(ErrorCode::Unsupported, "{} '{}' is not supported", name, given);
  return static_cast<size_t>(found - choices.begin());
}

Value Call::input(size_t index) const {
  if (has_input(index)) return inputs_[index].value;
  if (index < inputs_.size() && inputs_[index].sequence) fail(ErrorCode::Unsupported, "input {} is a sequence", index);
  fail(ErrorCode::InvalidInput, "it lacks input {}", index);
}

std::vector<Value> Call::inputs() const {
  std::vector<Value> values{input(0)};
  for (size_t i = 1; i < inputs_.size(); ++i) values.push_back(input(i));
  return values;
}

ElementType Call::input_type(size_t index) const {
  return index < inputs_.size() ? inputs_[index].type : ElementType::Undefined;
}

const std::vector<Value>& Call::sequence(size_t index) const {
  if (index < inputs_.size()) {
    if (const auto& sequence = inputs_[index].sequence) return *sequence;
  }
  fail(ErrorCode::InvalidInput, "input {} is not a sequence", index);
}

std::vector<Dim> Call::extents(size_t index) const {
  const Value value = input(index);
  if (value.type() == Type::Float) fail(ErrorCode::InvalidInput, "input {} must hold integers", index);
  if (const Tensor* tensor = value.tensor()) return {tensor->ints.begin(), tensor->ints.end()};
  const auto elements = builder_.symbolic(value);
  if (!elements) refuse_varying(index);
  std::vector<Dim> result;
  for (const Ratio& element : *elements) result.push_back(element.numerator);
  return result;
}

std::optional<std::vector<Dim>> Call::extents(std::string_view name, size_t index) const {
  if (const Attribute* given = attribute(name)) return std::vector<Dim>(given->integers.begin(), given->integers.end());
  if (has_input(index)) return extents(index);
  return std::nullopt;
}

std::optional<Integers> Call::constant_integers(std::string_view name, size_t index) const {
  const auto given = extents(name, index);
  if (!given) return std::nullopt;
  auto known = constant_shape(*given);
  if (!known) fail(ErrorCode::Unsupported, "its {} must be constant\n  export the network at a fixed size", name);
  return known;
}

std::vector<float> Call::constant_reals(size_t index) const {
  const Tensor* tensor = convert(input(index), Type::Float).tensor();
  if (tensor == nullptr) refuse_varying(index);
  return tensor->floats;
}

int Call::axis(int64_t otherwise, std::string_view name) const {
  return normalize_axis(integer(name, otherwise), input().rank());
}

void Call::set_output(size_t index, Value value, ElementType type) {
  if (index >= outputs_.size()) return;
  if (type == ElementType::Undefined) type = input_type();
  if (ir_type(type) != value.type()) {
    constexpr std::array kUsualTypes{ElementType::Float, ElementType::Int64, ElementType::Bool};
    type = kUsualTypes[static_cast<size_t>(value.type())];
  }
  outputs_[index] = {value, type, {}};
}

void Call::give_sequence(std::vector<Value> values) {
  if (!outputs_.empty()) outputs_[0] = {{}, input_type(), std::move(values)};
}

std::vector<int> axes_from(int first, int rank) {
  std::vector<int> axes(static_cast<size_t>(std::max(rank - first, 0)));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

std::vector<int> normalize_axes(const Integers& axes, int rank) {
  std::vector<int> normal;
  for (const int64_t given : axes) {
    const int axis = normalize_axis(given, rank);
    if (std::ranges::count(normal, axis) != 0) fail(ErrorCode::InvalidInput, "it names axis {} twice", axis);
    normal.push_back(axis);
  }
  return normal;
}

Value along_axis(Value vector, int axis, int rank) {
  const Dim count = element_count(vector.shape());
  if (count == 1) return reshape(vector, {});
  Shape shape(static_cast<size_t>(rank), 1);
  shape[static_cast<size_t>(normalize_axis(axis, rank))] = count;
  return reshape(vector, shape);
}

Value extents_value(GraphBuilder& builder, const std::vector<Dim>& extents) {
  if (const auto known = constant_shape(extents))
    return builder.constant({Type::Int, {std::ssize(extents)}, {}, *known});
  std::vector<Value> parts;
  parts.reserve(extents.size());
  for (const Dim& extent : extents) parts.push_back(reshape(builder.extent(extent), {1}));
  return concat(parts, 0);
}

int small_integer(int64_t value, int least, std::string_view what) {
  static_assert(limits::kWindow * limits::kWindow <= INT32_MAX, "lowerings multiply two of these");
  if (value < least || value > limits::kWindow) fail(ErrorCode::InvalidInput, "its {} cannot be {}", what, value);
  return static_cast<int>(value);
}

}  // namespace tensorpass::onnx
