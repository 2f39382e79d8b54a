// Lowers an ONNX model to the IR.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "model/builder.h"
#include "model/onnx/model.h"

namespace tensorpass {

struct UnsupportedNode {
  std::string name, op_type;
  std::string attributes;  // as "mode=cubic, axes=[2, 3]"
  std::string reason, remedy;
};

// Its code is Unsupported, and its message lists the nodes.
class UnsupportedModel : public Error {
 public:
  UnsupportedModel(const std::string& model_name, std::vector<UnsupportedNode> nodes);
  const std::vector<UnsupportedNode>& nodes() const { return *nodes_; }

 private:
  std::shared_ptr<const std::vector<UnsupportedNode>> nodes_;
};

// Takes a value for each of Model::inputs, of its ir_type, and gives one for each of Model::outputs.
// The extents are the caller's choice. Where they differ from those that the model fixes, the sizes baked into it are
// adapted; what cannot be adapted becomes a requirement, or fails with InvalidInput if the extents are constant.
// Throws UnsupportedModel with every node that cannot be lowered. Nodes inherit the builder's fp32 setting.
std::vector<Value> append_network(GraphBuilder& builder, const Model& model, std::span<const Value> inputs);

// The bare network between Buffer ports, not yet simplified, for inputs of exactly these shapes.
Graph import_network(const Model& model, std::span<const std::vector<int64_t>> input_shapes);
// The same at the declared shapes. An open extent becomes a symbol, except that an open batch is 1.
Graph import_network(const Model& model);

// Empty if the whole network can be lowered at its declared shapes.
std::vector<UnsupportedNode> find_unsupported_nodes(const Model& model);

// The ONNX operators that can be lowered, sorted.
std::vector<std::string> supported_operators();

}  // namespace tensorpass
