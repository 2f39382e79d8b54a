// The order in which to lower a graph's nodes.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/onnx/proto.h"

namespace tensorpass::onnx {

// The nodes that `outputs` need, each after those that it reads from, and otherwise in the file's order. Converters do
// not always keep files sorted. Fails with InvalidInput on a cycle.
std::vector<const NodeProto*> lowering_order(const std::vector<NodeProto>& nodes, std::span<const std::string> outputs);

}  // namespace tensorpass::onnx
