// `tensorpass run`: matches files to a pass's ports, then decodes, runs and encodes side by side.
#include <fmt/format.h>

#include <algorithm>
#include <future>

#include "apps/progress.h"
#include "apps/reports.h"
#include "apps/run_job.h"
#include "apps/run_outputs.h"
#include "apps/setup.h"
#include "base/path.h"

namespace app {
namespace {

using Ports = std::vector<tp::Port>;

// A folder's files take the names of the input files, so they could replace those, or another output's.
void check_destinations(const Job& job) {
  namespace fs = std::filesystem;
  const auto resolved = [](const std::string& path) {
    std::error_code ignored;
    return fs::weakly_canonical(fs::absolute(tensorpass::native_path(path), ignored), ignored) / "";
  };
  for (const NamedPath& output : job.outputs) {
    const fs::path destination = resolved(output.path);
    const auto shares_it = [&](const NamedPath& other) { return resolved(other.path) == destination; };
    if (std::ranges::count_if(job.outputs, shares_it) > 1)
      kit::refuse("{}: two outputs would be written here", output.path);
    for (const NamedPath& input : job.inputs) {
      const bool holds_input =
          fs::is_regular_file(tensorpass::native_path(input.path)) && resolved(input.path + "/..") == destination;
      if (is_output_folder(output.path) && (shares_it(input) || holds_input)) {
        kit::refuse("{}: the results would replace the inputs in this folder\n  choose another folder", output.path);
      }
    }
  }
}

// While the device runs a frame, one thread reads the next and another writes the one before.
uint64_t process_frames(kit::Runner& runner, Inputs& inputs, std::vector<Output>& outputs, bool quiet) {
  Progress progress(inputs.frame_count(), "frames", inputs.is_sequence() && !quiet);
  const auto write = [&](const std::vector<kit::HostValue>& values, const FileTraits& traits) {
    for (Output& output : outputs)
      output.write(*std::ranges::find(values, output.port().name, &kit::HostValue::name), traits);
    progress.advance();
  };
  uint64_t count = 0;
  std::future<void> writing;
  for (std::optional<InputFrame> frame = inputs.read(); frame; ++count) {
    auto reading = std::async(std::launch::async, [&] { return inputs.read(); });
    std::vector<kit::HostValue> results = runner.run(frame->values);
    if (writing.valid()) writing.get();
    writing = std::async(std::launch::async, write, std::move(results), frame->traits);
    frame = reading.get();
  }
  writing.get();
  for (Output& output : outputs) output.finish();
  return count;
}

void run_command(const RunOptions& options) {
  const Job job = load_job(options.path, options.inputs, options.outputs);
  check_destinations(job);
  Inputs inputs(job.inputs, kit::take(job.model.ports(TP_INPUT)));
  const Ports output_ports = kit::take(job.model.ports(TP_OUTPUT));
  std::vector<std::string> paths{options.path};
  for (const NamedPath& given : job.inputs) paths.push_back(given.path);
  const InputFiles input_files(paths);
  std::vector<Output> outputs;
  for (const NamedPath& given : job.outputs)
    outputs.emplace_back(given.path, find_port(output_ports, given.name), inputs, input_files, options);

  kit::DeviceOptions device = device_options(options.pass);
  device.compute_queue = true;  // nothing is drawn, and kernels get more shared memory there
  const kit::Host host(std::move(device));
  announce_device(host, options.pass);
  kit::Runner runner(host, job.model, pass_desc(options.pass));
  const tp::PassInfo info = runner.pass().info();
  RunReport report{options.path, device_name(host), info.backend};
  for (const tp_refusal& refusal : std::span(info.refusals, info.refusal_count))
    report.refusals.push_back({refusal.backend, refusal.reason});

  report.frames = process_frames(runner, inputs, outputs, options.pass.quiet);
  report.non_finite = report_watch(runner.pass(), "");
  for (const Output& output : outputs) {
    report.outputs.push_back({output.port().name, output.path(), output.shape(), output.port().kind == TP_PORT_IMAGE});
  }
  fmt::print("{}", format_run(report, options.pass.json));
}

}  // namespace

void add_run_command(CommandLine& program) {
  auto [command, options] = program.add("run", "Run a pass on images, folders, video or .npy tensors", run_command);
  add_pass_path(command, options.path);
  add_inputs(command, options.inputs);
  command.option("-o,--output", options.outputs, "An image, folder, video or .npy file")
      .required()
      .several_values()
      .value_name("[NAME=]FILE");
  command.option("--bits", options.bits, "Of PNG samples; 16 also gives 10-bit video (default: as the inputs)")
      .one_of({"8", "16"});
  command.option("--fps", options.frames_per_second, "Of a video (default: the input's, or 30)").range(0.001, 1000);
  add_backends(command, options.pass);
  add_pass_options(command, options.pass);
}

}  // namespace app
