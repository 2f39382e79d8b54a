// Parses an ONNX file. The field numbers are those of onnx.proto.
#include "model/onnx/model.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "base/limits.h"
#include "base/path.h"
#include "model/dim.h"
#include "model/onnx/external_data.h"
#include "model/onnx/functions.h"
#include "model/onnx/proto.h"
#include "model/onnx/wire.h"

namespace tensorpass {
namespace onnx {
namespace {

// An error in a file that is well formed as a protocol buffer.
class ContentError : public Error {
  using Error::Error;
};

void check_limit(int64_t count, int64_t limit, std::string_view what) {
  if (count <= limit) return;
  throw ContentError(ErrorCode::InvalidInput, fmt::format("it is past the limit of {} {}", limit, what));
}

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
    check_limit(std::ssize(proto_.graph.outputs), limits::kGraphPorts, "outputs");
    const Expansion expansion = measure_expansion(proto_);
    check_limit(expansion.depth, limits::kCallDepth, "functions and subgraphs inside one another");
    check_limit(expansion.nodes, limits::kModelNodes, "nodes, once its functions are inlined");
    for (const UnreadTensor& unread : unread_) read_elements(unread);
  }

 private:
  struct UnreadTensor {
    std::string_view message;
    std::string name;
    ElementType type{};
    std::shared_ptr<Tensor> tensor;  // has its shape
  };

  void count_fields(int64_t count) { check_limit(field_count_ += count, limits::kModelFields, "names and attributes"); }

  template <typename Visit>
  void for_each_field(std::string_view message, const Visit& visit) {
    WireReader reader(message);
    for (Field field; reader.next(field);) {
      if (field.kind == Field::Kind::Bytes) count_fields(1);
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

  // Each counts as a field, since one byte of the file can become eight.
  void append_integers(const Field& field, std::vector<int64_t>& integers) {
    count_fields(std::ranges::count_if(field.payload, [](char byte) { return (byte & 0x80) == 0; }));
    field.append_to(integers);
  }

  // Leaves the elements until all tensors have been counted.
  TensorProto tensor(std::string_view message) {
    TensorProto result;
    const auto unread = std::make_shared<Tensor>();
    for_each_field(message, [&](const Field& field) {
      if (field.number == kTensorDims) append_integers(field, unread->shape);
      if (field.number == kTensorType) result.type = element_type(field);
      if (field.number == kTensorName) result.name = field.text();
    });
    unread_.push_back({message, result.name, result.type, unread});
    const int64_t count = element_count({unread->shape.begin(), unread->shape.end()}).evaluate({});
    model_.weight_count += std::clamp<int64_t>(count, 0, limits::kWeights + 1);
    check_limit(model_.weight_count, limits::kWeights, "weights");
    if (ir_type(result.type)) result.tensor = unread;
    return result;
  }

  void read_elements(const UnreadTensor& unread) {
    std::vector<int64_t> integers;
    std::string raw;
    std::map<std::string, std::string> external_keys;
    bool is_external = false;
    WireReader reader(unread.message);
    for (Field field; reader.next(field);) {
      switch (field.number) {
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
    }
    try {
      if (is_external) raw = external_.read(external_keys);
      if (!ir_type(unread.type)) return;
      if (std::ranges::any_of(unread.tensor->shape, [](int64_t extent) { return extent < 0; })) {
        fail(ErrorCode::InvalidInput, "an extent is negative");
      }
      raw += pack(unread.type, integers);
      *unread.tensor = decode_tensor(unread.type, unread.tensor->shape, raw);
    } catch (const Error& error) {
      throw ContentError(error.code(), fmt::format("tensor '{}': {}", unread.name, error.what()));
    }
  }

  Attribute attribute(std::string_view message) {
    Attribute result;
    for_each_field(message, [&](const Field& field) {
      switch (field.number) {
        case 1: result.name = field.text(); break;
        case 2: result.reals.push_back(field.real()); break;
        case 3:
        case 8: append_integers(field, result.integers); break;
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
    check_limit(++node_count_, limits::kModelNodes, "nodes");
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
    check_limit(++depth_, limits::kGraphDepth, "graphs inside one another");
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
  int64_t field_count_ = 0, node_count_ = 0;
  std::vector<UnreadTensor> unread_;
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
  } catch (const onnx::ContentError& error) {
    fail(error.code(), "{}: {}", name, error.what());
  } catch (const Error& error) {
    fail(error.code(), "{}: not a whole ONNX model: {}\n  {}", name, error.what(), onnx::remedy_for(proto->bytes));
  }
  std::set<std::string_view> initialized;
  for (const onnx::TensorProto& initializer : proto->graph.initializers) initialized.insert(initializer.name);
  for (const TensorSignature& input : proto->graph.inputs) {
    if (!initialized.contains(input.name)) model->inputs.push_back(input);
  }
  if (std::ssize(model->inputs) > limits::kGraphPorts) {
    fail(ErrorCode::InvalidInput, "{}: it is past the limit of {} inputs", name, limits::kGraphPorts);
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
