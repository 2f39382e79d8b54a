// Puts findings in the user's terms, of layers, channels and pixels, and writes a fix into the pass file.
#include "diagnosis/check.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "base/file.h"
#include "base/path.h"
#include "diagnosis/fp32_search.h"
#include "diagnosis/fp32_setting.h"
#include "model/bindings/defaults.h"
#include "model/layers.h"
#include "model/node_kinds.h"

namespace tensorpass {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kReportVersion = 1;
constexpr std::array kFaultNames{"nan", "infinity", "overflow", "drift", "kernel"};

// Whether a value is known to have its channels before its rows, as it has if it follows from an image operation.
bool is_channels_first(const Graph& graph, ValueId value) {
  const auto likeness = [&](ValueId input) {
    return graph[input].shape.size() == 4 && !is_any<op::Constant>(graph[input]);
  };
  for (;; value = std::ranges::max(graph[value].inputs, {}, likeness)) {
    const Node& node = graph[value];
    if (const auto* input = node.as<op::Input>()) return graph.inputs[input->port].kind == PortKind::Image;
    if (is_any<op::Conv, op::ConvTranspose, op::Pool, op::Upsample, op::DepthToSpace>(node)) return true;
    if (node.inputs.empty() || is_any<op::Transpose, op::Reshape, op::Result>(node)) return false;
  }
}

// Adds the element's coordinates, and gives them in words.
std::string locate(const Findings& findings, const Fault& fault, Json& entry) {
  const std::vector<int64_t> shape = evaluate((*findings.graph)[fault.value].shape, findings.symbols);
  std::vector<int64_t> at(shape.size());
  int64_t rest = fault.index;
  for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) at[axis] = rest % shape[axis];
  entry.update({{"shape", shape}, {"index", at}});
  if (shape.size() != 4) return fmt::format(" at element {} of {}", at, shape);
  const bool nchw = is_channels_first(*findings.graph, fault.value) || guess_layout(shape) == Layout::Nchw;
  const auto [channel, y, x] = nchw ? std::array{at[1], at[2], at[3]} : std::array{at[3], at[1], at[2]};
  entry.update({{"channel", channel}, {"x", x}, {"y", y}});
  return fmt::format(" in channel {}, at pixel ({}, {}) of {}x{}", channel, x, y, shape[nchw ? 3 : 2],
                     shape[nchw ? 2 : 1]);
}

Json describe_fault(const Findings& findings, const Fault& fault) {
  const Node& node = (*findings.graph)[fault.value];
  const auto* input = node.as<op::Input>();
  const std::string& name = input != nullptr ? findings.graph->inputs[input->port].name : node.name;
  Json entry{{"kind", kFaultNames[static_cast<size_t>(fault.kind)]}, {"node", name}, {"message", fault.message}};
  if (fault.kind == FaultKind::Kernel) return entry;
  std::string place = locate(findings, fault, entry);
  if (fault.count > 0) entry["count"] = fault.count;
  if (fault.count > 1) place += fmt::format(", and in {} more elements", fault.count - 1);
  std::string message = fault.message;
  message.insert(message.find('\n'), place);
  entry["message"] = fmt::format("{} '{}' {}", input != nullptr ? "input" : "node", name, message);
  return entry;
}

Json describe_error(const std::optional<Difference>& difference) {
  const int64_t lost = difference ? difference->non_finite.count : 0;
  if (!difference || lost > 0) return {{"error", nullptr}, {"psnr", nullptr}, {"lost", lost}};
  return {{"error", difference->share}, {"psnr", difference->psnr}, {"lost", 0}};
}

// For each value, the nearest that follows from it and was compared with the run's, if there is one.
std::vector<std::optional<ValueId>> nearest_compared(const Findings& findings) {
  std::vector<std::optional<ValueId>> nearest(findings.graph->nodes.size());
  for (auto value = static_cast<ValueId>(nearest.size()); value-- > 0;) {
    if (findings.comparison.values[value].difference) nearest[value] = value;
    if (!nearest[value] || is_opaque((*findings.graph)[value])) continue;
    for (const ValueId input : (*findings.graph)[value].inputs) {
      nearest[input] = std::min(nearest[input].value_or(*nearest[value]), *nearest[value]);
    }
  }
  return nearest;
}

Json describe_layers(const Findings& findings) {
  const Graph& graph = *findings.graph;
  const std::vector<std::optional<ValueId>> nearest = nearest_compared(findings);
  Json layers = Json::array();
  for (const ValueId value : list_layers(graph)) {
    const std::optional<Spread>& range = findings.comparison.values[value].range;
    if (!range) continue;
    const Measured stored = nearest[value] ? findings.comparison.values[*nearest[value]] : Measured();
    Json layer{{"name", graph[value].name},
               {"shape", evaluate(graph[value].shape, findings.symbols)},
               {"min", range->least},
               {"max", range->most},
               {"nans", range->nans.count},
               {"infinities", range->infinities.count},
               {"stored_at", nearest[value] ? Json(graph[*nearest[value]].name) : Json()},
               {"stored_as", stored.is_half ? "fp16" : "fp32"}};
    layer.update(describe_error(stored.difference));
    layers.push_back(std::move(layer));
  }
  return layers;
}

Json describe_verdict(const Findings& findings) {
  Json verdict{{"ok", findings.comparison.faults.empty()},
               {"frame", findings.frame},
               {"faults", Json::array()},
               {"outputs", Json::array()}};
  for (const Fault& fault : findings.comparison.faults) verdict["faults"].push_back(describe_fault(findings, fault));
  for (const Port& port : findings.graph->outputs) {
    verdict["outputs"].push_back({{"name", port.name}});
    verdict["outputs"].back().update(describe_error(findings.comparison.values[port.value].difference));
  }
  return verdict;
}

Findings examine(Subject& subject) {
  PlanRun run(subject.platform(), subject.build());
  return subject.examine(run);
}

// Empty if the pass came from memory or from a package.
std::string fix_destination(const PassDescription& pass) {
  if (pass.text || pass.files.package() || !file_exists(pass.path)) return {};
  if (is_pass_file(pass.path)) return pass.path;
  std::string path = utf8_path(native_path(pass.path).replace_extension(".toml"));
  if (file_exists(path)) {
    fail(ErrorCode::InvalidInput, "{}: the fix would replace this file\n  check it in place of the model, or move it",
         path);
  }
  return path;
}

// The file is read afresh: it may have been edited during the search, and the caller may have made tensors raw.
void write_fix(const std::string& source, const std::string& destination, std::span<const std::string> nodes) {
  std::string text;
  if (is_pass_file(source)) {
    text = add_fp32_nodes(read_file(source), nodes);
  } else {
    PassDescription pass = read_pass(source);
    pass.fp32_nodes.insert(pass.fp32_nodes.end(), nodes.begin(), nodes.end());
    text = write_pass_file(pass, destination);
  }
  lower_pass(read_pass(destination, {.contents = text}));  // a file that would not load is never written
  write_file_atomically(utf8_path(std::filesystem::weakly_canonical(native_path(destination))), text);
}

Json fix(Subject& subject, const CheckRequest& request, const std::string& destination) {
  const std::vector<std::string> nodes = find_fp32_nodes(subject);
  Json report{{"nodes", nodes}, {"path", nullptr}, {"ok", false}};
  if (nodes.empty()) return report;
  PassDescription pass = subject.build().model->description();
  pass.fp32_nodes.insert(pass.fp32_nodes.end(), nodes.begin(), nodes.end());
  Subject mended(subject.platform(), std::make_shared<const PassModel>(pass), request);
  report.update(describe_verdict(examine(mended)));
  if (report["ok"] == true && !destination.empty()) {
    write_fix(pass.path, destination, nodes);
    report["path"] = destination;
  }
  return report;
}

}  // namespace

std::string check_pass(const Platform& platform, const std::shared_ptr<const PassModel>& model,
                       const CheckRequest& request) {
  const std::string destination = request.fix ? fix_destination(model->description()) : "";
  Subject subject(platform, model, request);
  const Selection& selection = subject.build().selection;
  if (is_external(selection.kind)) {
    platform.log(LogLevel::Warning, fmt::format("on {} a network's layers cannot be read back, so overflow in fp16 is "
                                                "not looked for",
                                                name_of(selection.kind)));
  }
  const Findings findings = examine(subject);
  Json report{{"version", kReportVersion},
              {"pass", model->description().path},
              {"device", platform.has_device() ? Json(platform.device().physical().name()) : Json()},
              {"backend", name_of(selection.kind)},
              {"tolerance", request.tolerance}};
  report.update(describe_verdict(findings));
  report["layers"] = describe_layers(findings);
  if (request.fix && !findings.comparison.faults.empty()) report["fix"] = fix(subject, request, destination);
  return report.dump(2, ' ', false, Json::error_handler_t::replace);
}

}  // namespace tensorpass
