// The parts of ONNX's schema that the importer reads.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "model/onnx/model.h"

namespace tensorpass::onnx {

// The numbers of the fields that are both read and written.
constexpr uint64_t kModelGraph = 7;
constexpr uint64_t kGraphNode = 1, kGraphInitializer = 5, kGraphInput = 11, kGraphOutput = 12, kGraphValueInfo = 13;
constexpr uint64_t kNodeInput = 1;
constexpr uint64_t kTensorDims = 1, kTensorType = 2, kTensorInt64s = 7, kTensorName = 8;
constexpr uint64_t kValueName = 1, kValueType = 2, kTypeTensor = 1, kTensorTypeElement = 1;

struct TensorProto {
  std::string name;
  ElementType type = ElementType::Undefined;
  std::shared_ptr<const Tensor> tensor;  // null if the IR cannot hold the type
};

struct GraphProto;

// A single value is a list of one.
struct Attribute {
  std::string name;
  std::string reference;  // inside a function: the name of the function's attribute that stands here
  std::vector<int64_t> integers;
  std::vector<float> reals;
  std::string text;
  std::optional<TensorProto> tensor;
  std::shared_ptr<const GraphProto> graph;
};

struct NodeProto {
  std::string name, op_type;
  std::string domain;  // empty for ONNX's own operators
  std::string overload;
  std::vector<std::string> inputs, outputs;
  std::vector<Attribute> attributes;
};

struct GraphProto {
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  std::vector<TensorSignature> inputs, outputs;
};

struct FunctionProto {
  std::string name, domain, overload;
  int64_t opset = 0;
  std::vector<std::string> inputs, outputs;
  std::vector<Attribute> defaults;
  std::vector<NodeProto> nodes;
};

struct ModelProto {
  std::string bytes;
  std::string folder;  // that external weights lie in
  GraphProto graph;
  std::vector<FunctionProto> functions;
};

// For the types that ir_type knows.
int bit_width(ElementType type);
bool is_signed(ElementType type);
// Raw data as ONNX packs it, for the types that ir_type knows. Fails unless it fills the shape exactly.
Tensor decode_tensor(ElementType type, std::vector<int64_t> shape, std::string_view raw);

}  // namespace tensorpass::onnx
