// The importer's entry points: they fit the caller's inputs to the model's, and put its name on errors.
#include "model/onnx/import.h"

#include <algorithm>

#include "model/onnx/graph_lowering.h"

namespace tensorpass {
namespace {

std::string list_refusals(const std::string& model_name, const std::vector<UnsupportedNode>& nodes) {
  constexpr size_t kListed = 20;
  std::string text =
      fmt::format("{}: {} {} cannot run on the GPU", model_name, nodes.size(), nodes.size() == 1 ? "node" : "nodes");
  std::vector<std::string_view> remedies;
  for (const UnsupportedNode& node : std::span(nodes).first(std::min(nodes.size(), kListed))) {
    text += fmt::format("\n  '{}' ({}{}{}): {}", node.name, node.op_type, node.attributes.empty() ? "" : ", ",
                        node.attributes, node.reason);
    if (std::ranges::count(remedies, node.remedy) == 0) remedies.emplace_back(node.remedy);
  }
  if (nodes.size() > kListed)
    text += fmt::format("\n  and {} more, which `tensorpass inspect` lists", nodes.size() - kListed);
  for (const std::string_view remedy : remedies) text += fmt::format("\n  {}", remedy);
  return text;
}

Type held_as(const TensorSignature& input) { return onnx::ir_type(input.element_type).value_or(Type::Float); }

void check_input_count(const Model& model, size_t count) {
  if (count != model.inputs.size()) {
    fail(ErrorCode::InvalidInput, "{}: it takes {} inputs, and {} were given", model.name, model.inputs.size(), count);
  }
}

// The input's shape, with the extents that the model fixes in place of the given ones.
Shape exported_shape(const Model& model, const TensorSignature& declared, Value given) {
  Shape shape = given.shape();
  if (given.type() != held_as(declared) || (declared.shape && declared.shape->size() != shape.size())) {
    fail(ErrorCode::InvalidInput, "{}: input '{}' is {}, and was given {} of shape {}", model.name, declared.name,
         to_string(declared), given.type() == Type::Float ? "floats" : "integers",
         to_string(shape, given.builder().symbols()));
  }
  if (!declared.shape) return shape;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (const auto extent = (*declared.shape)[i].extent) shape[i] = *extent;
  }
  return shape;
}

// Lowers the network into a builder of its own, and returns the requirements.
std::vector<Requirement> rehearse(const Model& model, const std::vector<std::string>& symbols,
                                  const std::vector<Shape>& shapes, onnx::BakedSizes& sizes) {
  GraphBuilder scratch;
  for (const std::string& name : symbols) scratch.symbol(name);
  std::vector<Value> values;
  for (size_t i = 0; i < shapes.size(); ++i) {
    // A user's operator takes a parameter only from a port of that kind.
    values.push_back(scratch.input(model.inputs[i].name, PortKind::Parameter, shapes[i], held_as(model.inputs[i])));
  }
  onnx::lower_graph(scratch, model, values, &sizes);
  return scratch.requirements();
}

// Constants that happen to be equal hide which extent is which, so sizes are adapted with symbols in their place.
struct OpenedSize {
  std::vector<std::string> symbols;
  std::vector<Dim> values;  // of the symbols

  explicit OpenedSize(const GraphBuilder& builder) : symbols(builder.symbols()) {
    for (int i = 0; i < std::ssize(symbols); ++i) values.push_back(Dim::symbol(i));
  }

  // An image's height and width are opened together.
  Shape open(Shape shape, const Shape& exported) {
    std::vector<bool> opens;
    for (size_t axis = 0; axis < shape.size(); ++axis) opens.push_back(shape[axis] != exported[axis]);
    if (shape.size() == 4) {
      const size_t other = known_at_least(exported[1], exported[3] + 1) ? 1 : 3;
      opens[2] = opens[other] = opens[2] || opens[other];
    }
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (!opens[axis] || !shape[axis].constant() || shape[axis] == 0) continue;
      const std::string name = fmt::format("{} on axis {}", shape[axis].to_string(), axis);
      const auto index = std::ranges::find(symbols, name) - symbols.begin();
      if (index == std::ssize(symbols)) {
        symbols.push_back(name);
        values.push_back(shape[axis]);
      }
      shape[axis] = Dim::symbol(static_cast<int>(index));
    }
    return shape;
  }
};

std::vector<Value> lower_adapted(GraphBuilder& builder, const Model& model, std::span<const Value> inputs,
                                 const std::vector<Shape>& exported, onnx::BakedSizes& sizes) {
  OpenedSize opened(builder);
  std::vector<Shape> shapes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    shapes.push_back(opened.open(inputs[i].shape(), exported[i]));
    sizes.note_shapes(exported[i], shapes[i]);
  }
  sizes.begin_adapting();
  for (Requirement requirement : rehearse(model, opened.symbols, shapes, sizes)) {
    requirement.left = substitute(requirement.left, opened.values);
    requirement.right = substitute(requirement.right, opened.values);
    builder.require(std::move(requirement));
  }
  sizes.begin_replacing(opened.values);
  return onnx::lower_graph(builder, model, inputs, &sizes);
}

// A node that needs constant extents still runs at the exported ones.
std::vector<Value> lower_resized(GraphBuilder& builder, const Model& model, std::span<const Value> inputs,
                                 const std::vector<Shape>& exported, onnx::BakedSizes& sizes) {
  rehearse(model, builder.symbols(), exported, sizes);
  try {
    return lower_adapted(builder, model, inputs, exported, sizes);
  } catch (const UnsupportedModel& error) {
    builder.set_name(error.nodes().front().name);
  }
  std::vector<Value> fixed;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Shape& shape = exported[i];
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      builder.require_equal(inputs[i].shape()[axis], shape[axis],
                            "needs the input's exported extent of {1}, and has {0}");
    }
    fixed.push_back(slice(inputs[i], Shape(shape.size()), onnx::Integers(shape.size(), 1), shape));
  }
  return onnx::lower_graph(builder, model, fixed, nullptr);
}

std::vector<Value> append(GraphBuilder& builder, const Model& model, std::span<const Value> inputs,
                          onnx::BakedSizes& sizes) {
  check_input_count(model, inputs.size());
  std::vector<Shape> exported;
  std::string differences;
  for (size_t i = 0; i < inputs.size(); ++i) {
    exported.push_back(exported_shape(model, model.inputs[i], inputs[i]));
    if (exported[i] == inputs[i].shape()) continue;
    differences += fmt::format("\n  input '{}' is declared as {}, and was given {}", model.inputs[i].name,
                               to_string(model.inputs[i]), to_string(inputs[i].shape(), builder.symbols()));
  }
  try {
    const std::string name = builder.name();
    std::vector<Value> outputs = differences.empty() ? onnx::lower_graph(builder, model, inputs, nullptr)
                                                     : lower_resized(builder, model, inputs, exported, sizes);
    builder.set_name(name);
    return outputs;
  } catch (const UnsupportedModel&) {
    throw;
  } catch (const Error& error) {
    fail(error.code(), "{}: {}{}", model.name, error.what(), differences);
  }
}

// An input that declares no shape is taken for an image.
Shape declared_shape(GraphBuilder& builder, const TensorSignature& input) {
  const std::vector<DeclaredDim> dims = input.shape.value_or(std::vector<DeclaredDim>(4));
  Shape shape;
  for (const DeclaredDim& dim : dims) {
    if (dim.extent || (shape.empty() && dims.size() >= 4)) {
      shape.emplace_back(dim.extent.value_or(1));
    } else {
      const bool is_named = !dim.symbol.empty() && dim.symbol != "?";
      shape.push_back(builder.symbol(is_named ? dim.symbol : fmt::format("{}[{}]", input.name, shape.size())));
    }
  }
  return shape;
}

std::vector<Shape> as_shapes(std::span<const std::vector<int64_t>> input_shapes) {
  std::vector<Shape> shapes;
  for (const std::vector<int64_t>& shape : input_shapes) shapes.emplace_back(shape.begin(), shape.end());
  return shapes;
}

Graph import_bare(GraphBuilder& builder, const Model& model, const std::vector<Shape>& shapes,
                  onnx::BakedSizes& sizes) {
  check_input_count(model, shapes.size());
  std::vector<Value> inputs;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const TensorSignature& input = model.inputs[i];
    try {
      inputs.push_back(builder.input(input.name, PortKind::Buffer, shapes[i], held_as(input)));
    } catch (const Error& error) {
      fail(ErrorCode::InvalidInput, "{}: input '{}': {}", model.name, input.name, error.what());
    }
  }
  const std::vector<Value> outputs = append(builder, model, inputs, sizes);
  for (size_t i = 0; i < outputs.size(); ++i) builder.output(model.outputs[i].name, PortKind::Buffer, outputs[i]);
  return builder.finish();
}

}  // namespace

UnsupportedModel::UnsupportedModel(const std::string& model_name, std::vector<UnsupportedNode> nodes)
    : Error(ErrorCode::Unsupported, list_refusals(model_name, nodes)),
      nodes_(std::make_shared<const std::vector<UnsupportedNode>>(std::move(nodes))) {}

std::vector<Value> append_network(GraphBuilder& builder, const Model& model, std::span<const Value> inputs) {
  onnx::BakedSizes sizes;
  return append(builder, model, inputs, sizes);
}

Graph import_network(const Model& model, std::span<const std::vector<int64_t>> input_shapes) {
  GraphBuilder builder;
  onnx::BakedSizes sizes;
  return import_bare(builder, model, as_shapes(input_shapes), sizes);
}

Graph import_network(const Model& model) {
  GraphBuilder builder;
  onnx::BakedSizes sizes;
  std::vector<Shape> shapes;
  shapes.reserve(model.inputs.size());
  for (const TensorSignature& input : model.inputs) shapes.push_back(declared_shape(builder, input));
  return import_bare(builder, model, shapes, sizes);
}

std::vector<onnx::Override> onnx::find_overrides(const Model& model,
                                                 std::span<const std::vector<int64_t>> input_shapes) {
  GraphBuilder builder;
  BakedSizes sizes;
  import_bare(builder, model, as_shapes(input_shapes), sizes);
  return sizes.overrides();
}

std::vector<UnsupportedNode> find_unsupported_nodes(const Model& model) {
  try {
    import_network(model);
    return {};
  } catch (const UnsupportedModel& error) {
    return error.nodes();
  }
}

std::vector<std::string> supported_operators() {
  std::vector<std::string> names{"If"};
  for (const onnx::Operator& known : onnx::all_operators()) names.emplace_back(known.name);
  std::ranges::sort(names);
  return names;
}

}  // namespace tensorpass
