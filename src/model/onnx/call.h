// One ONNX node, as the function that lowers its operator sees it.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "model/onnx/proto.h"
#include "model/operations.h"

namespace tensorpass::onnx {

using Integers = std::vector<int64_t>;
using Attributes = std::map<std::string_view, const Attribute*>;

// What a name in an ONNX graph stands for. An optional input that is left out has neither a value nor a sequence.
struct Slot {
  Value value;
  ElementType type = ElementType::Undefined;
  std::optional<std::vector<Value>> sequence;
};

// A lowering refuses a node by failing with Unsupported: the message is the reason, then perhaps a line of remedy.
class Call {
 public:
  Call(GraphBuilder& builder, int64_t opset, const Attributes& attributes, std::vector<Slot> inputs,
       size_t output_count)
      : builder_(builder), opset_(opset), attributes_(attributes), inputs_(std::move(inputs)), outputs_(output_count) {}

  GraphBuilder& builder() const { return builder_; }
  int64_t opset() const { return opset_; }

  const Attribute* attribute(std::string_view name) const;
  // Without `otherwise`, the attribute is required.
  int64_t integer(std::string_view name, std::optional<int64_t> otherwise = std::nullopt) const;
  bool flag(std::string_view name, bool otherwise = false) const { return integer(name, otherwise ? 1 : 0) != 0; }
  float real(std::string_view name, float otherwise) const;
  std::string text(std::string_view name, std::string_view otherwise) const;
  Integers integers(std::string_view name, const Integers& otherwise = {}) const;
  // The attribute's index in `choices`; 0 if it is absent.
  size_t choice(std::string_view name, std::initializer_list<std::string_view> choices) const;

  size_t input_count() const { return inputs_.size(); }
  bool has_input(size_t index) const { return index < inputs_.size() && inputs_[index].value; }
  Value input(size_t index = 0) const;
  std::vector<Value> inputs() const;
  ElementType input_type(size_t index = 0) const;
  const std::vector<Value>& sequence(size_t index) const;
  void replace_input(size_t index, Value value) { inputs_.at(index).value = value; }

  // An input's elements, which must follow from constants and the extents of tensors.
  std::vector<Dim> extents(size_t index) const;
  // The same for what older opsets give as an attribute. Nothing if neither is there.
  std::optional<std::vector<Dim>> extents(std::string_view name, size_t index) const;
  std::optional<Integers> constant_integers(std::string_view name, size_t index) const;
  std::vector<float> constant_reals(size_t index) const;
  // The first input's axis that an attribute names.
  int axis(int64_t otherwise, std::string_view name = "axis") const;

  size_t output_count() const { return outputs_.size(); }
  // Without a type, the output has that of the first input, as far as the value allows.
  void set_output(size_t index, Value value, ElementType type = ElementType::Undefined);
  void give(Value value, ElementType type = ElementType::Undefined) { set_output(0, value, type); }
  void give_sequence(std::vector<Value> values);
  const std::vector<Slot>& outputs() const { return outputs_; }

 private:
  GraphBuilder& builder_;
  int64_t opset_;
  const Attributes& attributes_;
  std::vector<Slot> inputs_, outputs_;
};

struct Operator {
  std::string_view name;
  std::string_view attributes;  // all that the lowering understands, with spaces between
  void (*lower)(Call&) = nullptr;
};

std::span<const Operator> elementwise_operators();
std::span<const Operator> shape_operators();
std::span<const Operator> index_operators();
std::span<const Operator> window_operators();
std::span<const Operator> resample_operators();
std::span<const Operator> reduction_operators();
std::span<const Operator> matrix_operators();

// Helpers that several operators share.

// The axes from `first` up to the rank.
std::vector<int> axes_from(int first, int rank);
std::vector<int> normalize_axes(const Integers& axes, int rank);
// Lays a vector along one axis of a tensor of `rank` axes; a single element stays a scalar.
Value along_axis(Value vector, int axis, int rank);
// A vector of Ints.
Value extents_value(GraphBuilder& builder, const std::vector<Dim>& extents);
// Fails unless the value fits an int and is at least `least`.
int small_integer(int64_t value, int least, std::string_view what);
Value softmax(Value x, const std::vector<int>& axes);

}  // namespace tensorpass::onnx
