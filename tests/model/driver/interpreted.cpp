// Runs a model on the reference interpreter, before or after the rewrites.
#include <fmt/ranges.h>

#include "model/driver/subject.h"
#include "model/interpreter.h"
#include "model/onnx/import.h"
#include "model/rewrites/rewrites.h"

namespace driver {
namespace {

using namespace tensorpass;

constexpr std::array<const char*, std::variant_size_v<Op>> kOpNames{
    "Input",   "Constant",  "Extent",       "Iota",   "Elementwise", "Conv",   "ConvTranspose",
    "Pool",    "Upsample",  "DepthToSpace", "Pad",    "Slice",       "Concat", "Transpose",
    "Reshape", "Broadcast", "Gather",       "Reduce", "MatMul",      "Call",   "Result"};

Graph import_at(const Model& model, const std::vector<std::vector<int64_t>>& shapes) {
  if (shapes.size() != model.inputs.size()) return import_network(model);
  GraphBuilder builder;
  std::vector<Value> inputs;
  for (size_t i = 0; i < shapes.size(); ++i) {
    Shape shape;
    for (const int64_t extent : shapes[i])
      shape.push_back(extent < 0 ? builder.symbol(fmt::format("extent{}", -extent)) : extent);
    const TensorSignature& input = model.inputs.at(i);
    inputs.push_back(
        builder.input(input.name, PortKind::Buffer, shape, onnx::ir_type(input.element_type).value_or(Type::Float)));
  }
  for (const Value output : append_network(builder, model, inputs)) builder.output("", PortKind::Buffer, output);
  return builder.finish();
}

class Interpreted : public Subject {
 public:
  explicit Interpreted(Graph graph) : graph_(std::move(graph)) {}

  std::vector<Tensor> run(const std::vector<Tensor>& inputs) override { return interpret(graph_, inputs); }

  std::string describe() override {
    std::string text;
    for (const Node& node : graph_.nodes) {
      text += fmt::format("{} {} {} {} {}\n", kOpNames[node.op.index()], node.fp32 ? "fp32" : "any",
                          to_string(node.shape, graph_.symbols), node.inputs, node.name);
    }
    return text;
  }

 private:
  Graph graph_;
};

}  // namespace

std::unique_ptr<Subject> load_on_interpreter(const Request& request) {
  const auto model = request.path.empty() ? parse_model(request.bytes, "model.onnx") : load_model(request.path);
  Graph graph = import_at(*model, request.shapes);
  return std::make_unique<Interpreted>(request.target == "rewritten" ? simplify(graph) : std::move(graph));
}

}  // namespace driver
