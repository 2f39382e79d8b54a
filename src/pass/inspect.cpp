// Lowers and plans a pass for a typical device, and reports the result as JSON.
#include "pass/inspect.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "codegen/program.h"
#include "model/bindings/fit.h"
#include "model/onnx/import.h"
#include "model/rewrites/rewrites.h"
#include "pass/pass_file_settings.h"
#include "pass/ports.h"

namespace tensorpass {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kReportVersion = 1;
constexpr std::array<std::string_view, 3> kStageNames{"read", "network", "write"};

// A GeForce RTX 3080.
Target typical_target(const std::string& backend) {
  Target target{.shared_bytes = 47 * 1024, .max_threads = 1024, .push_constant_bytes = 256, .multiprocessors = 68};
  if (backend == "vulkan") {
    target.matrix_shapes = {{16, 16, 16}, {16, 8, 16}, {16, 8, 8}};
  } else if (backend == "cuda" || backend == "cuda-interop") {
    target.language = Language::Cuda;
    target.compute_capability = 86;
  } else {
    fail(ErrorCode::InvalidArgument, "there is no plan to show for '{}'\n  choose cuda, cuda-interop or vulkan",
         backend);
  }
  return target;
}

std::vector<int64_t> symbols_for(const Graph& graph, int64_t width, int64_t height) {
  std::vector<int64_t> symbols = guess_symbols(graph, width, height);
  std::vector<Extents> shapes;
  for (const Port& port : graph.inputs) shapes.push_back(evaluate(graph[port.value].shape, symbols));
  // A network of one size is asked for the frame's all the same, so that it refuses in its usual words.
  if (graph.symbols.empty() && graph.inputs.size() == 1 && graph.inputs[0].kind == PortKind::Image) {
    shapes[0] = {1, 4, height, width};
  }
  solve_symbols(graph, std::vector<std::span<const int64_t>>(shapes.begin(), shapes.end()), symbols);
  return symbols;
}

Json describe_ports(const PassDescription& pass, bool inputs) {
  Json list = Json::array();
  for (const PortInfo& port : inputs ? input_ports(pass.stages) : output_ports(pass.stages)) {
    const Model& model = *pass.stages[port.stage].model;
    const std::vector<TensorSignature>& tensors = inputs ? model.inputs : model.outputs;
    Json entry{{"name", port.name},
               {"kind", kPortKindNames[static_cast<size_t>(port.kind)]},
               {"tensor", port.tensor},
               {"declared", to_string(*std::ranges::find(tensors, port.tensor, &TensorSignature::name))}};
    if (port.kind == PortKind::Image) entry["content"] = kContentNames[static_cast<size_t>(port.content)];
    list.push_back(std::move(entry));
  }
  return list;
}

void add_shapes(Json& list, const Graph& graph, const std::vector<Port>& ports, std::span<const int64_t> symbols) {
  for (size_t index = 0; index < list.size(); ++index) {
    const Extents shape = evaluate(graph[ports[index].value].shape, symbols);
    if (ports[index].kind == PortKind::Image) {
      list[index]["width"] = shape[3];
      list[index]["height"] = shape[2];
    } else {
      list[index]["shape"] = shape;
    }
  }
}

Json describe_plan(const Program& program, std::span<const int64_t> symbols) {
  Json launches = Json::array();
  int64_t flops = 0;
  for (const Launch& launch : program.launches) {
    flops += launch.flops.evaluate(symbols);
    launches.push_back({{"label", launch.label},
                        {"stage", kStageNames[static_cast<size_t>(launch.stage)]},
                        {"summary", launch.summary},
                        {"tiling", launch.tiling},
                        {"flops", launch.flops.evaluate(symbols)},
                        {"bytes", launch.bytes.evaluate(symbols)}});
  }
  return {{"flops", flops},
          {"arena_bytes", lay_out_arena(arena_requests(program, symbols)).bytes},
          {"weight_bytes", program.constants.size()},
          {"kernels", program.kernels.size()},
          {"launches", std::move(launches)}};
}

const char* kind_name(const PassStage& stage) {
  return stage.routine ? kRoutineKindNames[static_cast<size_t>(stage.routine->kind)] : "network";
}

Json describe_stages(const PassDescription& pass) {
  Json list = Json::array();
  for (const PassStage& stage : pass.stages) {
    list.push_back({{"name", stage.name}, {"kind", kind_name(stage)}, {"source", stage.model->name}});
  }
  return list;
}

Json describe_node(const UnsupportedNode& node) {
  return {{"name", node.name},
          {"operator", node.op_type},
          {"attributes", node.attributes},
          {"reason", node.reason},
          {"remedy", node.remedy}};
}

}  // namespace

std::string inspect_pass(const PassDescription& pass, const InspectOptions& options) {
  const auto network = std::ranges::find(pass.stages, nullptr, &PassStage::routine);
  const Model& model = *(network != pass.stages.end() ? *network : pass.stages[0]).model;
  int64_t weights = 0;
  for (const PassStage& stage : pass.stages) weights += stage.model->weight_count;
  const Target target = typical_target(options.backend);
  const auto own =
      declared_frame(*pass.stages[0].model, pass.stages[0].bindings).value_or(std::array<int64_t, 2>{1080, 1920});
  const int64_t width = options.width != 0 ? options.width : own[1];
  const int64_t height = options.height != 0 ? options.height : own[0];
  Json report{{"version", kReportVersion},
              {"pass", pass.path},
              {"model", model.name},
              {"producer", model.producer},
              {"opset", model.opset},
              {"weights", weights},
              {"stages", describe_stages(pass)},
              {"width", width},
              {"height", height},
              {"backend", options.backend},
              {"precision", options.fp32 || pass.fp32 ? "fp32" : "fp16"},
              {"inputs", describe_ports(pass, true)},
              {"outputs", describe_ports(pass, false)},
              {"unsupported", Json::array()},
              {"plan", nullptr}};
  try {
    const Graph graph = simplify(lower_pass(pass));
    const std::vector<int64_t> symbols = symbols_for(graph, width, height);
    add_shapes(report["inputs"], graph, graph.inputs, symbols);
    add_shapes(report["outputs"], graph, graph.outputs, symbols);
    report["plan"] = describe_plan(generate_program(graph, target, {.fp32 = options.fp32 || pass.fp32}), symbols);
  } catch (const UnsupportedModel& error) {
    for (const UnsupportedNode& node : error.nodes()) report["unsupported"].push_back(describe_node(node));
  }
  return report.dump(2, ' ', false, Json::error_handler_t::replace);
}

}  // namespace tensorpass
