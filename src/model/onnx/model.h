// An ONNX file, parsed and checked but not yet lowered to the IR.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/tensor.h"

namespace tensorpass {

struct Routine;

namespace onnx {

struct ModelProto;

// The numbers are ONNX's. A file may hold others.
enum class ElementType : uint8_t {
  Undefined = 0,
  Float = 1,
  Uint8 = 2,
  Int8 = 3,
  Uint16 = 4,
  Int16 = 5,
  Int32 = 6,
  Int64 = 7,
  Bool = 9,
  Float16 = 10,
  Double = 11,
  Uint32 = 12,
  Uint64 = 13,
  Bfloat16 = 16,
  Uint4 = 21,
  Int4 = 22,
};

// As "float16".
std::string to_string(ElementType type);
// How the IR holds such elements; nothing if it cannot.
std::optional<Type> ir_type(ElementType type);

}  // namespace onnx

struct DeclaredDim {
  std::optional<int64_t> extent;  // if fixed
  std::string symbol;             // may be empty even if not
};

// An input or output as the file declares it. Outputs' shapes are often wrong: import the network to learn them.
struct TensorSignature {
  std::string name;
  onnx::ElementType element_type = onnx::ElementType::Undefined;
  std::optional<std::vector<DeclaredDim>> shape;
};

// As "float [batch, 3, 224, 224]".
std::string to_string(const TensorSignature& signature);

struct Model {
  std::string name;                              // the path, or what the caller called the bytes; errors open with it
  std::vector<TensorSignature> inputs, outputs;  // inputs that have an initializer are not listed
  std::map<std::string, std::string> metadata;
  std::string producer;
  int64_t opset = 0;
  int64_t weight_count = 0;
  std::shared_ptr<const onnx::ModelProto> proto;
  std::map<std::string, std::shared_ptr<const Routine>> operators;  // a user's, which a pass file maps by type
};

// Both fail with InvalidInput on a missing, truncated or malformed file. Paths are UTF-8. External weights must lie in
// the model's folder; bytes with an empty `folder` cannot have any.
std::shared_ptr<const Model> load_model(const std::string& path);
std::shared_ptr<const Model> parse_model(std::string bytes, const std::string& name, const std::string& folder = {});

}  // namespace tensorpass
