// Formats the commands' results.
#include "apps/reports.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "apps/json_report.h"
#include "apps/table.h"
#include "kit/metrics/metrics.h"

namespace app {
namespace {

constexpr int kReportVersion = 1;

std::string text_of(const Json& object, const char* key) { return printable(object.value(key, "")); }

std::string in_units(uint64_t count, double unit, int decimals) {
  return fmt::format("{:.{}f}", static_cast<double>(count) / unit, decimals);
}

// The least time that the device's arithmetic and memory allow; 0 if neither rate is known.
double roofline_ms(const LayerTime& layer, const BenchReport& report) {
  const auto time = [](uint64_t work, double per_ms) { return per_ms > 0 ? static_cast<double>(work) / per_ms : 0; };
  return std::max(time(layer.flops, report.peak_teraflops * 1e9),
                  time(layer.bytes, report.peak_gigabytes_per_second * 1e6));
}

Json to_json(const std::vector<tp_watch_report>& reports) {
  Json list = Json::array();
  for (const tp_watch_report& seen : reports) {
    Json entry{
        {"port", seen.port}, {"direction", seen.direction == TP_INPUT ? "input" : "output"}, {"frame", seen.frame}};
    entry.update(seen.kind == TP_PORT_IMAGE ? Json{{"x", seen.x}, {"y", seen.y}} : Json::object({{"element", seen.x}}));
    entry.update({{"frames", seen.frame_count}, {"count", seen.count}});
    list.push_back(std::move(entry));
  }
  return list;
}

Json to_json(const LayerTime& layer, const BenchReport& report) {
  const double roofline = roofline_ms(layer, report);
  return {{"label", layer.label},
          {"summary", layer.summary},
          {"tiling", layer.tiling},
          {"flops", layer.flops},
          {"bytes", layer.bytes},
          {"ms", layer.milliseconds},
          {"roofline_ms", roofline > 0 ? Json(roofline) : Json()}};
}

Json to_json(const BenchResult& result, const BenchReport& report) {
  if (!result.error.empty()) return {{"backend", result.backend}, {"error", result.error}};
  Json json{{"backend", result.backend},       {"median_ms", result.median_ms},
            {"p99_ms", result.p99_ms},         {"record_ms", result.record_ms},
            {"resize_ms", result.resize_ms},   {"compile_ms", result.compile_ms},
            {"reserve_ms", result.reserve_ms}, {"arena_bytes", result.arena_bytes},
            {"splits", result.splits},         {"bands", result.bands}};
  for (const LayerTime& layer : result.layers) json["layers"].push_back(to_json(layer, report));
  return json;
}

Row layer_row(const LayerTime& layer, double roofline) {
  const double ms = std::max(layer.milliseconds, 1e-6);
  return {fmt::format("{:.1f}", ms * 1000),
          roofline > 0 ? fmt::format("{:.1f}", roofline * 1000) : "-",
          roofline > 0 ? fmt::format("{:.0f}%", 100 * roofline / ms) : "-",
          in_units(layer.flops, ms * 1e9, 1),
          in_units(layer.bytes, ms * 1e6, 0),
          printable(layer.label),
          layer.summary,
          layer.tiling};
}

std::string format_layers(const BenchResult& result, const BenchReport& report) {
  std::vector<Row> rows{{"us", "roofline", "reached", "TFLOP/s", "GB/s", "node", "kernel", "tiling"}};
  LayerTime total{.label = "all"};
  double total_roofline = 0;
  for (const LayerTime& layer : result.layers) {
    rows.push_back(layer_row(layer, roofline_ms(layer, report)));
    total.flops += layer.flops;
    total.bytes += layer.bytes;
    total.milliseconds += layer.milliseconds;
    total_roofline += roofline_ms(layer, report);
  }
  rows.push_back(layer_row(total, total_roofline));
  const std::string note =
      total_roofline > 0 ? "" : "  give --peak-tflops and --peak-gbps for this device's roofline\n";
  return fmt::format("\nkernels on {}\n{}{}", result.backend, format_table(rows, ">>>>><<<"), note);
}

std::string format_bench_table(const BenchReport& report) {
  std::vector<Row> rows{{"back end", "median ms", "p99 ms", "TFLOP/s", "record ms", "resize ms", "compile ms",
                         "reserve ms", "arena MB", "splits"}};
  std::string layers;
  for (const BenchResult& result : report.results) {
    if (!result.error.empty()) {
      rows.push_back({result.backend, "failed"});
      continue;
    }
    const auto fine = [](double ms) { return ms > 0 ? fmt::format("{:.3f}", ms) : "-"; };
    rows.push_back({result.backend, fine(result.median_ms), fine(result.p99_ms),
                    in_units(report.flops, std::max(result.median_ms, 1e-6) * 1e9, 1), fine(result.record_ms),
                    fine(result.resize_ms), fmt::format("{:.0f}", result.compile_ms),
                    fmt::format("{:.0f}", result.reserve_ms), in_units(result.arena_bytes, 1e6, 1),
                    std::to_string(result.splits)});
    if (!result.layers.empty()) layers += format_layers(result, report);
  }
  return fmt::format("{} at {}x{} in {}, {} GFLOP; {} frames on {}\n{}{}", report.pass, report.width, report.height,
                     report.precision, in_units(report.flops, 1e9, 1), report.frames, report.device,
                     format_table(rows, "<>>>>>>>>>"), layers);
}

std::string format_ports(const Json& ports) {
  std::vector<Row> rows;
  for (const Json& port : ports) {
    const std::string kind = port.contains("content") ? text_of(port, "content") + " image" : text_of(port, "kind");
    std::string size;
    if (port.contains("width")) size = fmt::format("{}x{}", port.value("width", 0), port.value("height", 0));
    if (port.contains("shape")) size = fmt::format("{}", port["shape"].get<std::vector<int64_t>>());
    rows.push_back({text_of(port, "name"), kind, size,
                    fmt::format("tensor '{}': {}", text_of(port, "tensor"), text_of(port, "declared"))});
  }
  return format_table(rows, "<<<<");
}

std::string format_plan(const Json& report) {
  const Json& plan = report["plan"];
  std::vector<Row> rows{{"stage", "GFLOP", "MB moved", "node", "kernel"}};
  for (const Json& launch : plan["launches"]) {
    rows.push_back({text_of(launch, "stage"), in_units(launch["flops"], 1e9, 2), in_units(launch["bytes"], 1e6, 1),
                    text_of(launch, "label"), text_of(launch, "summary")});
  }
  return fmt::format(
      "\nplan for {} at {}x{} in {}\n{}\n{} launches of {} kernels, {} GFLOP\narena {} bytes ({} MB), weights {} MB\n",
      text_of(report, "backend"), report.value("width", 0), report.value("height", 0), text_of(report, "precision"),
      format_table(rows, "<>><<"), plan["launches"].size(), plan.value("kernels", 0), in_units(plan["flops"], 1e9, 2),
      plan["arena_bytes"].get<uint64_t>(), in_units(plan["arena_bytes"], 1e6, 1),
      in_units(plan["weight_bytes"], 1e6, 1));
}

std::string format_unsupported(const Json& nodes) {
  std::string text = fmt::format("\nunsupported on the GPU: {} node{}\n", nodes.size(), nodes.size() == 1 ? "" : "s");
  for (const Json& node : nodes) {
    text += fmt::format("  '{}': {}({})\n    {}\n    {}\n", text_of(node, "name"), text_of(node, "operator"),
                        text_of(node, "attributes"), text_of(node, "reason"), text_of(node, "remedy"));
  }
  return text + "\nUnder --backend auto the whole network falls back to cpu, if ONNX Runtime can run it.\n";
}

}  // namespace

Inspection parse_inspection(const std::string& json) {
  const Json report = Json::parse(json);
  Inspection inspection{.precision = report["precision"]};
  if (report["plan"].is_null()) return inspection;
  inspection.flops = report["plan"]["flops"];
  for (const Json& port : report["inputs"]) {
    inspection.input_shapes.push_back(port.contains("shape") ? port["shape"].get<std::vector<int64_t>>()
                                                             : std::vector<int64_t>{port["height"], port["width"], 4});
  }
  return inspection;
}

std::string format_run(const RunReport& report, bool as_json) {
  Json json{{"version", kReportVersion}, {"pass", report.pass},
            {"device", report.device},   {"backend", report.backend},
            {"refusals", Json::array()}, {"frames", report.frames},
            {"outputs", Json::array()},  {"non_finite", to_json(report.non_finite)}};
  for (const auto& [backend, reason] : report.refusals)
    json["refusals"].push_back({{"backend", backend}, {"reason", reason}});
  std::string text;
  for (const auto& [name, path, shape, is_image] : report.outputs) {
    Json entry{{"name", name}, {"path", path}};
    entry.update(is_image ? Json{{"width", shape[1]}, {"height", shape[0]}} : Json::object({{"shape", shape}}));
    json["outputs"].push_back(std::move(entry));
    const std::string size = is_image ? fmt::format("{}x{}", shape[1], shape[0]) : fmt::format("{}", shape);
    text += fmt::format("{}: {}, on {}\n", path, report.frames == 1 ? size : fmt::format("{} frames", report.frames),
                        report.backend);
  }
  return as_json ? dump(json) : text;
}

std::string format_render(const RenderReport& report, bool as_json) {
  Json json{{"version", kReportVersion}, {"scene", report.scene},   {"device", report.device},
            {"frames", report.frames},   {"spp", report.samples},   {"frame_ms", report.frame_ms},
            {"times", Json::array()},    {"passes", Json::array()}, {"outputs", Json::array()}};
  for (const auto& [name, milliseconds] : report.times) json["times"].push_back({{"name", name}, {"ms", milliseconds}});
  json["variants"] = report.variants;
  for (const auto& [path, backend, point, curved, milliseconds, non_finite] : report.passes) {
    json["passes"].push_back({{"pass", path},
                              {"backend", backend},
                              {"point", point},
                              {"curve", curved},
                              {"ms", milliseconds},
                              {"non_finite", to_json(non_finite)}});
  }
  std::string text;
  for (const auto& [name, path, width, height] : report.outputs) {
    json["outputs"].push_back({{"name", name}, {"path", path}, {"width", width}, {"height", height}});
    text += fmt::format("{}: {}x{}\n", path, width, height);
  }
  return as_json ? dump(json) : text;
}

std::string format_compare(const std::string& reference, const std::string& test, const kit::Comparison& result,
                           bool as_json) {
  if (!as_json) return kit::summarize(result, "\n") + '\n';
  return dump({{"version", kReportVersion},
               {"reference", reference},
               {"test", test},
               {"width", result.flip_map.width},
               {"height", result.flip_map.height},
               {"range", result.hdr ? "hdr" : "ldr"},
               {"peak", result.peak},
               {"psnr_db", result.psnr_db},
               {"ssim", result.ssim},
               {"flip", result.flip},
               {"largest_error", result.largest_error}});
}

std::string format_bench(const BenchReport& report, bool as_json) {
  if (!as_json) return format_bench_table(report);
  Json json{{"version", kReportVersion}, {"pass", report.pass},     {"device", report.device},
            {"width", report.width},     {"height", report.height}, {"precision", report.precision},
            {"frames", report.frames},   {"flops", report.flops},   {"results", Json::array()}};
  for (const BenchResult& result : report.results) json["results"].push_back(to_json(result, report));
  return dump(json);
}

std::string format_chrome_trace(const BenchReport& report) {
  Json events = Json::array();
  int track = 0;
  for (const BenchResult& result : report.results) {
    events.push_back(
        {{"ph", "M"}, {"name", "thread_name"}, {"pid", 1}, {"tid", ++track}, {"args", {{"name", result.backend}}}});
    double start_us = 0;
    for (const LayerTime& layer : result.layers) {
      events.push_back({{"ph", "X"},
                        {"name", layer.label},
                        {"pid", 1},
                        {"tid", track},
                        {"ts", start_us},
                        {"dur", layer.milliseconds * 1000},
                        {"args", to_json(layer, report)}});
      start_us += layer.milliseconds * 1000;
    }
  }
  return dump({{"traceEvents", events}});
}

std::string format_inspection(const std::string& json) {
  const Json report = Json::parse(json);
  const std::string producer = text_of(report, "producer");
  return fmt::format("{}: opset {}, {} weights{}\n\ninputs\n{}outputs\n{}{}", text_of(report, "model"),
                     report.value("opset", 0), report["weights"].get<int64_t>(),
                     producer.empty() ? "" : ", from " + producer, format_ports(report["inputs"]),
                     format_ports(report["outputs"]),
                     report["plan"].is_null() ? format_unsupported(report["unsupported"]) : format_plan(report));
}

}  // namespace app
