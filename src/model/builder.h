// Builds graphs, folding constants and sharing equal nodes on the way. model/operations.h has the operations.
#pragma once

#include <deque>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "model/graph.h"
#include "model/symbolic.h"

namespace tensorpass {

class GraphBuilder;

// A node of a graph under construction. It, and the references that it gives, last as long as its builder.
class Value {
 public:
  Value() = default;
  Value(GraphBuilder& builder, ValueId id) : builder_(&builder), id_(id) {}

  explicit operator bool() const { return builder_ != nullptr; }
  bool operator==(const Value&) const = default;

  GraphBuilder& builder() const { return *builder_; }
  ValueId id() const { return id_; }
  const Node& node() const;
  Value input(size_t index) const { return {*builder_, node().inputs.at(index)}; }
  Type type() const { return node().type; }
  const Shape& shape() const { return node().shape; }
  int rank() const { return static_cast<int>(shape().size()); }
  // A negative axis counts from the end.
  const Dim& dim(int axis) const;
  // Null unless the value is a Constant.
  const Tensor* tensor() const;

 private:
  GraphBuilder* builder_ = nullptr;
  ValueId id_ = 0;
};

// Shapes that cannot fit fail with InvalidInput; those that fit only at some sizes become requirements.
class GraphBuilder {
 public:
  GraphBuilder() = default;
  GraphBuilder(const GraphBuilder&) = delete;
  GraphBuilder& operator=(const GraphBuilder&) = delete;

  // The same name gives the same symbol.
  Dim symbol(const std::string& name);
  const std::vector<std::string>& symbols() const { return graph_.symbols; }
  Value input(const std::string& name, PortKind kind, Shape shape, Type type = Type::Float);
  void output(const std::string& name, PortKind kind, Value value);
  bool is_parameter(Value value) const;

  // Node::name and Node::fp32 of the nodes made from now on.
  void set_name(std::string name) { name_ = std::move(name); }
  const std::string& name() const { return name_; }
  // Goes before each name, to tell the stages of a chain apart.
  void set_prefix(std::string prefix) { prefix_ = std::move(prefix); }
  void set_fp32(bool fp32) { fp32_ = fp32; }
  bool fp32() const { return fp32_; }

  Value constant(Tensor tensor);
  Value constant(const std::shared_ptr<const Tensor>& tensor);
  // Of rank 0. An Int saturates.
  Value scalar(double value, Type type = Type::Float);
  Value extent(const Dim& value);
  // Counts along `axis` of a tensor of `rank` axes, whose other extents are 1.
  Value iota(const Dim& count, int axis, int rank);
  // Any node. The caller answers for its type and shape.
  Value add(Op op, const std::vector<Value>& inputs, Type type, Shape shape);

  // Drops what always holds, and fails with the message on what never does.
  void require(Requirement requirement);
  // `what` follows the node's name in the message.
  void require_equal(const Dim& left, const Dim& right, const std::string& what);
  void require_at_least(const Dim& left, const Dim& right, const std::string& what);
  const std::vector<Requirement>& requirements() const { return graph_.requirements; }
  // Whether a >= b is known to follow from the requirements so far.
  bool proves_at_least(const Dim& a, const Dim& b) const;
  // The elements of a small tensor that depends on nothing but constants and extents.
  std::optional<std::vector<Ratio>> symbolic(Value value) const;

  // The graph so far, without the nodes that no output needs. Input nodes always stay.
  Graph finish() const;

 private:
  friend class Value;

  Value intern(Node node);
  Value fold_constants(const Node& node);
  Value fold_symbolic(const Node& node);

  Graph graph_;  // all but the nodes
  std::deque<Node> nodes_;
  std::unordered_map<std::string, ValueId> by_key_;
  std::unordered_map<ValueId, std::vector<Ratio>> symbolic_;
  // The requirements as differences, without those that a later one implies; and those that are equalities, spelled.
  std::vector<Dim> never_negative_;
  std::unordered_set<std::string> zero_;
  int64_t folding_budget_ = int64_t{1} << 26;  // in elements; grows with the constants given
  std::string prefix_, name_;
  bool fp32_ = false;
};

// Makes text safe to put in Requirement::message.
std::string escape_braces(const std::string& text);

}  // namespace tensorpass
