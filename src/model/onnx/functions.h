// A model's own functions: which one a node calls, and how large the graph is once they are inlined.
#pragma once

#include <map>
#include <tuple>

#include "model/onnx/proto.h"

namespace tensorpass::onnx {

// Points into the model.
class FunctionTable {
 public:
  explicit FunctionTable(const ModelProto& model);

  // Null if the node calls none.
  const FunctionProto* find(const NodeProto& node) const;

 private:
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const FunctionProto*> by_name_;
};

// Each stops growing just past its limit, so a function that calls itself is too deep.
struct Expansion {
  int64_t nodes = 0;
  int depth = 0;  // of calls and subgraphs
};

// Takes time in proportion to the file, however large the result.
Expansion measure_expansion(const ModelProto& model);

}  // namespace tensorpass::onnx
