// Parses an ONNX file. The field numbers are those of onnx.proto.
#include "model/onnx/model.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "base/path.h"
#include "model/onnx/external_data.h"
#include "model/onnx/proto.h"
#include "model/onnx/wire.h"

namespace tensorpass {
namespace onnx {
namespace {

// These bound the stack and the memory that a malformed file can take.
constexpr int kMaxGraphDepth = 16;
constexpr int64_t kMaxFields = 4'000'000;

// An error in a file that is well formed as a protocol buffer.
class WeightsError : public Error {
  using Error::Error;
};

ElementType element_type(const Field& field) {
  const int64_t number = field.integer();
  return static_cast<ElementType>(number < 0 || number > UINT8_MAX ? UINT8_MAX : number);
}

std::string domain_name(const Field& field) { return field.bytes() == "ai.onnx" ? "" : field.text(); }

// Packs the elements of a typed list as raw data would hold them.
std::string pack(ElementType type, const std::vector<int64_t>& integers) {
  const int bits = std::max(bit_width(type), 8);
  std::string raw;
  for (const int64_t integer : integers) {
    for (int shift = 0; shift < bits; shift += 8) raw += static_cast<char>(integer >> shift);
  }
  return raw;
}

class Parser {
 public:
  Parser(Model& model, ModelProto& proto) : model_(model), proto_(proto), external_(proto.folder) {}

  void parse() {
    bool has_graph = false;
    for_each_field(proto_.bytes, [&](const Field& field) {
      switch (field.number) {
        case 2: model_.producer = field.text(); break;
        case kModelGraph:
          proto_.graph = graph(field.bytes());
          has_graph = true;
          break;
        case 8: read_opset(field.bytes(), model_.opset); break;
        case 14: model_.metadata.insert(key_and_value(field.bytes())); break;
        case 25: proto_.functions.push_back(function(field.bytes())); break;
        default: break;
      }
    });
    if (proto_.bytes.empty()) fail(ErrorCode::InvalidInput, "it is empty");
    if (!has_graph || proto_.graph.outputs.empty()) fail(ErrorCode::InvalidInput, "it has no graph with an output");
    if (!has_opset_) fail(ErrorCode::InvalidInput, "it names no opset, and may be truncated");
  }

 private:
  template <typename Visit>
  void for_each_field(std::string_view message, const Visit& visit) {
    WireReader reader(message);
    for (Field field; reader.next(field);) {
      if (field.kind == Field::Kind::Bytes && ++field_count_ > kMaxFields) {
        fail(ErrorCode::InvalidInput, "it has more than {} fields", kMaxFields);
      }
      visit(field);
    }
  }

  std::pair<std::string, std::string> key_and_value(std::string_view message) {
    std::pair<std::string, std::string> entry;
    for_each_field(message, [&](const Field& field) {
      if (field.number == 1) entry.first = field.text();
      if (field.number == 2) entry.second = field.text();
    });
    return entry;
  }

  void read_opset(std::string_view message, int64_t& opset) {
    std::string domain;
    int64_t version = 0;
    for_each_field(message, [&](const Field& field) {
      if (field.number == 1) domain = domain_name(field);
      if (field.number == 2) version = field.integer();
    });
    if (domain.empty()) opset = version;
    has_opset_ = true;
  }

  TensorProto tensor(std::string_view message) {
    TensorProto result;
    std::vector<int64_t> shape;
    std::vector<int64_t> integers;
    std::string raw;
    std::map<std::string, std::string> external_keys;
    bool is_external = false;
    for_each_field(message, [&](const Field& field) {
      switch (field.number) {
        case kTensorDims: field.append_to(shape); break;
        case kTensorType: result.type = element_type(field); break;
        case kTensorName: result.name = field.text(); break;
        case 4:  // floats, raw data and doubles are all little-endian bytes
        case 9:
        case 10: raw += field.payload; break;
        case 5:
        case kTensorInt64s:
        case 11: field.append_to(integers); break;
        case 13: external_keys.insert(key_and_value(field.bytes())); break;
        case 14: is_external = field.integer() == 1; break;
        default: break;
      }
    });
    try {
      if (is_external) raw = external_.read(external_keys);
      if (!ir_type(result.type)) return result;
      if (std::ranges::any_of(shape, [](int64_t extent) { return extent < 0; })) {
        fail(ErrorCode::InvalidInput, "an extent is negative");
      }
      raw += pack(result.type, integers);
      result.tensor = std::make_shared<const Tensor>(decode_tensor(result.type, shape, raw));
    } catch (const Error& error) {
      throw WeightsError(error.code(), fmt::format("tensor '{}': {}", result.name, error.what()));
    }
    model_.weight_count += std::ssize(result.tensor->floats) + std::ssize(result.tensor->ints);
    return result;
  }

  Attribute attribute(std::string_view message) {
    Attribute result;
    for_each_field(message, [&](const Field& field) {
      switch (field.number) {
        case 1: result.name = field.text(); break;
        case 2: result.reals.push_back(field.real()); break;
        case 3:
        case 8: field.append_to(result.integers); break;
        case 4: result.text = field.text(); break;
        case 5: result.tensor = tensor(field.bytes()); break;
        case 6: result.graph = std::make_shared<const GraphProto>(graph(field.bytes())); break;
        case 7: append_reals(field.payload, result.reals); break;
        case 21: result.reference = field.text(); break;
        default: break;
      }
    });
    return result;
  }

  static void append_reals(std::string_view raw, std::vector<float>& reals) {
    const Tensor decoded = decode_tensor(ElementType::Float, {std::ssize(raw) / 4}, raw);
    reals.insert(reals.end(), decoded.floats.begin(), decoded.floats.end());
  }

  NodeProto node(std::string_view message) {
    NodeProto result;
    for_each_field(message, [&](const Field& field) {
      switch (field.number) {
        case kNodeInput: result.inputs.push_back(field.text()); break;
        case 2: result.outputs.push_back(field.text()); break;
        case 3: result.name = field.text(); break;
        case 4: result.op_type = field.text(); break;
        case 5: result.attributes.push_back(attribute(field.bytes())); break;
        case 7: result.domain = domain_name(field); break;
        case 8: result.overload = field.text(); break;
        default: break;
      }
    });
    if (result.name.empty() && !result.outputs.empty()) result.name = result.outputs[0];
    return result;
  }

  // Exporters write an open extent as a name, as nothing, or as -1.
  DeclaredDim dim(std::string_view message) {
    DeclaredDim result;
    for_each_field(message, [&](const Field& field) {
      if (field.number == 1 && field.integer() >= 0) result.extent = field.integer();
      if (field.number == 2) result.symbol = field.text();
    });
    return result;
  }

  void read_tensor_type(std::string_view message, TensorSignature& signature) {
    for_each_field(message, [&](const Field& field) {
      if (field.number == kTensorTypeElement) signature.element_type = element_type(field);
      if (field.number != 2) return;
      auto& shape = signature.shape.emplace();
      for_each_field(field.bytes(), [&](const Field& axis) { shape.push_back(dim(axis.bytes())); });
    });
  }

  TensorSignature signature(std::string_view message) {
    TensorSignature result;
    for_each_field(message, [&](const Field& field) {
      if (field.number == kValueName) result.name = field.text();
      if (field.number != kValueType) return;
      for_each_field(field.bytes(), [&](const Field& type) {
        if (type.number == kTypeTensor) read_tensor_type(type.bytes(), result);
      });
    });
    return result;
  }

  // Only its name is kept, so that its users can be refused.
  TensorProto sparse_tensor(std::string_view message) {
    TensorProto result;
    for_each_field(message, [&](const Field& field) {
      if (field.number == 1) result.name = tensor(field.bytes()).name;
    });
    return result;
  }

  GraphProto graph(std::string_view message) {
    if (++depth_ > kMaxGraphDepth) fail(ErrorCode::InvalidInput, "its graphs nest more than {} deep", kMaxGraphDepth);
    GraphProto result;
    for_each_field(message, [&](const Field& field) {
      switch (field.number) {
        case kGraphNode: result.nodes.push_back(node(field.bytes())); break;
        case kGraphInitializer: result.initializers.push_back(tensor(field.bytes())); break;
        case kGraphInput: result.inputs.push_back(signature(field.bytes())); break;
        case kGraphOutput: result.outputs.push_back(signature(field.bytes())); break;
        case 15: result.initializers.push_back(sparse_tensor(field.bytes())); break;
        default: break;
      }
    });
    --depth_;
    return result;
  }

  FunctionProto function(std::string_view message) {
    FunctionProto result;
    for_each_field(message, [&](const Field& field) {
      switch (field.number) {
        case 1: result.name = field.text(); break;
        case 4: result.inputs.push_back(field.text()); break;
        case 5: result.outputs.push_back(field.text()); break;
        case 7: result.nodes.push_back(node(field.bytes())); break;
        case 9: read_opset(field.bytes(), result.opset); break;
        case 10: result.domain = domain_name(field); break;
        case 11: result.defaults.push_back(attribute(field.bytes())); break;
        case 13: result.overload = field.text(); break;
        default: break;
      }
    });
    return result;
  }

  Model& model_;
  ModelProto& proto_;
  ExternalData external_;
  int depth_ = 0;
  int64_t field_count_ = 0;
  bool has_opset_ = false;
};

const char* remedy_for(std::string_view bytes) {
  if (bytes.starts_with("version https://git-lfs")) return "it is a Git LFS pointer: run `git lfs pull`";
  if (bytes.starts_with("PK")) return "it is a zip archive, such as a PyTorch checkpoint: export the network to ONNX";
  return "export or download it again";
}

}  // namespace
}  // namespace onnx

std::string to_string(const TensorSignature& signature) {
  if (!signature.shape) return to_string(signature.element_type);
  std::string text;
  for (const DeclaredDim& dim : *signature.shape) {
    if (!text.empty()) text += ", ";
    text += dim.extent ? std::to_string(*dim.extent) : dim.symbol;
    if (!dim.extent && dim.symbol.empty()) text += '?';
  }
  return fmt::format("{} [{}]", to_string(signature.element_type), text);
}

std::shared_ptr<const Model> parse_model(std::string bytes, const std::string& name, const std::string& folder) {
  auto model = std::make_shared<Model>();
  auto proto = std::make_shared<onnx::ModelProto>();
  model->name = name;
  proto->bytes = std::move(bytes);
  proto->folder = folder;
  try {
    onnx::Parser(*model, *proto).parse();
  } catch (const onnx::WeightsError& error) {
    fail(error.code(), "{}: {}", name, error.what());
  } catch (const Error& error) {
    fail(error.code(), "{}: not a whole ONNX model: {}\n  {}", name, error.what(), onnx::remedy_for(proto->bytes));
  }
  std::set<std::string_view> initialized;
  for (const onnx::TensorProto& initializer : proto->graph.initializers) initialized.insert(initializer.name);
  for (const TensorSignature& input : proto->graph.inputs) {
    if (!initialized.contains(input.name)) model->inputs.push_back(input);
  }
  model->outputs = proto->graph.outputs;
  model->proto = std::move(proto);
  return model;
}

std::shared_ptr<const Model> load_model(const std::string& path) {
  const std::string folder = utf8_path(native_path(path).parent_path());
  return parse_model(read_file(path), path, folder.empty() ? "." : folder);
}

}  // namespace tensorpass
