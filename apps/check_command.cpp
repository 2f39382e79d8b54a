// `tensorpass check`: runs a pass beside its fp32 reference, and prints the layers, the faults and any fix.
#include <fmt/ranges.h>

#include "apps/json_report.h"
#include "apps/run_inputs.h"
#include "apps/run_job.h"
#include "apps/setup.h"
#include "apps/table.h"
#include "kit/files/error.h"

namespace app {
namespace {

struct CheckOptions {
  std::string path;
  std::vector<std::string> inputs;
  uint32_t frames = 4;
  float tolerance_percent = 1;
  bool fix = false;
  PassOptions pass;
};

std::string name_of(const Json& name) { return printable(name.get<std::string>()); }

std::string format_error(const Json& measured) {
  if (measured["lost"] > 0) return fmt::format("{} lost", measured["lost"].get<int64_t>());
  return measured["error"].is_null() ? "" : fmt::format("{:.3f}%", 100 * measured["error"].get<double>());
}

std::string format_layers(const Json& layers) {
  std::vector<Row> rows{{"layer", "shape", "min", "max", "not finite", "error", "stored"}};
  for (const Json& layer : layers) {
    const auto bad = layer["nans"].get<int64_t>() + layer["infinities"].get<int64_t>();
    const Json& place = layer["stored_at"];
    const bool is_fused = !place.is_null() && place != layer["name"];
    rows.push_back({name_of(layer["name"]), fmt::to_string(fmt::join(layer["shape"].get<std::vector<int64_t>>(), "x")),
                    fmt::format("{:.4g}", layer["min"].get<double>()),
                    fmt::format("{:.4g}", layer["max"].get<double>()), bad > 0 ? std::to_string(bad) : "",
                    format_error(layer),
                    is_fused          ? "with " + name_of(place)
                    : place.is_null() ? ""
                                      : name_of(layer["stored_as"])});
  }
  return format_table(rows, "<>>>>><");
}

std::string format_verdict(const Json& verdict) {
  std::string text;
  for (const Json& output : verdict["outputs"]) {
    if (output["lost"] > 0) {
      text += fmt::format("output '{}': {} values are not finite, though the reference's are\n",
                          name_of(output["name"]), output["lost"].get<int64_t>());
    }
    if (output["error"].is_null()) continue;
    const std::string psnr = output["psnr"].is_null() ? "" : fmt::format(", {:.1f} dB", output["psnr"].get<double>());
    text += fmt::format("output '{}': largest error {}{}\n", name_of(output["name"]), format_error(output), psnr);
  }
  const std::string frame = verdict["frame"] == 0 ? "" : fmt::format(" in frame {}", verdict["frame"].get<int>());
  for (const Json& fault : verdict["faults"]) {
    text += fmt::format("fault{}: {}\n", frame, printable_lines(fault["message"].get<std::string>()));
  }
  return verdict["ok"] == true ? text + "no faults\n" : text;
}

std::string format_fix(const Json& fix) {
  if (fix["nodes"].empty()) return "no fix: fp32 does not remove the fault\n";
  std::vector<std::string> names;
  for (const Json& name : fix["nodes"]) names.push_back(name_of(name));
  return fmt::format("with these in fp32: {}\n{}{}\n", fmt::join(names, ", "), format_verdict(fix),
                     fix["path"].is_null() ? "nothing was written" : "wrote " + name_of(fix["path"]));
}

void check_command(const CheckOptions& options) {
  if (!(options.tolerance_percent > 0)) kit::refuse("--tolerance must be above 0");
  const Job job = load_job(options.path, options.inputs, {});
  Inputs inputs(job.inputs, kit::take(job.model.ports(TP_INPUT)));
  std::vector<std::vector<kit::HostValue>> frames;
  for (std::optional<InputFrame> frame; frames.size() < options.frames && (frame = inputs.read());) {
    frames.push_back(std::move(frame->values));
  }
  const kit::Host host(device_options(options.pass));
  announce_device(host, options.pass);
  const tp::PassDesc pass = pass_desc(options.pass);
  const std::string json = kit::check_model(
      host, job.model, frames, {.pass = &pass, .tolerance = options.tolerance_percent / 100, .fix = options.fix});

  const Json report = Json::parse(json);
  const bool has_fix = report.contains("fix");
  fmt::print("{}", options.pass.json ? json + '\n'
                                     : format_layers(report["layers"]) + '\n' + format_verdict(report) +
                                           (has_fix ? '\n' + format_fix(report["fix"]) : ""));
  if ((has_fix ? report["fix"] : report)["ok"] == false) throw FaultFound();
}

}  // namespace

void add_check_command(CommandLine& program) {
  auto [command, options] =
      program.add("check", "Find the first node with a NaN, an overflow or a drift", check_command);
  add_pass_path(command, options.path);
  add_inputs(command, options.inputs);
  command.option("--frames", options.frames, "The most frames of a folder or a video to check (default: 4)")
      .range(1, 1000);
  command
      .option("--tolerance", options.tolerance_percent,
              "An output's largest error, as a share of its peak (default: 1)")
      .value_name("PERCENT");
  command.flag("--fix", options.fix, "Find a few nodes to keep in fp32, and write them into the pass file");
  add_backends(command, options.pass);
  add_pass_options(command, options.pass);
}

}  // namespace app
