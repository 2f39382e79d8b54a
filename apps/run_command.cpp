// `tensorpass run`: matches files to a pass's ports, then decodes, runs and encodes side by side.
#include <fmt/ranges.h>

#include <algorithm>
#include <future>

#include "apps/progress.h"
#include "apps/reports.h"
#include "apps/run_job.h"
#include "apps/run_outputs.h"
#include "apps/setup.h"
#include "base/error.h"
#include "base/path.h"
#include "kit/files/layer.h"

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
      const std::string path = kit::split_layer(input.path).path;
      const bool holds_input =
          fs::is_regular_file(tensorpass::native_path(path)) && resolved(path + "/..") == destination;
      if (is_output_folder(output.path) && (resolved(path) == destination || holds_input)) {
        kit::refuse("{}: the results would replace the inputs in this folder\n  choose another folder", output.path);
      }
    }
  }
}

// A pass is compiled for one shape of each .npy input. This loads it again when a frame has others.
class FrameRunner {
 public:
  FrameRunner(const kit::Host& host, const Job& job, const RunOptions& options)
      : host_(host),
        options_(options),
        raw_(job.raw),
        runner_(std::in_place, host, job.model, pass_desc(options.pass)) {}

  tp::Pass& pass() { return runner_->pass(); }

  // Errors name the frame's files.
  std::vector<kit::HostValue> run(const InputFrame& frame) {
    const auto with_files = [&](const char* message) {
      return frame.files.empty() ? message : fmt::format("{}: {}", fmt::join(frame.files, ", "), message);
    };
    try {
      if (follow_shapes(raw_, frame.values)) reload(frame.files.empty() ? "this frame" : frame.files.front());
      ++frames_;
      return runner_->run(frame.values);
    } catch (const tensorpass::Error& error) {
      tensorpass::fail(error.code(), "{}", with_files(error.what()));
    } catch (const kit::InputError& error) {
      kit::refuse("{}", with_files(error.what()));
    }
  }

  // Warns of what the watch has found since the last call, and gives all that it has found.
  const std::vector<tp::WatchReport>& poll_watch() {
    for (tp::WatchReport report : report_watch(pass(), watch_prefix_)) {
      report.frame += first_frame_;
      report.port = port_names_.emplace_back(report.port).c_str();
      non_finite_.push_back(report);
    }
    return non_finite_;
  }

 private:
  void reload(const std::string& file) {
    poll_watch();
    runner_.reset();
    model_ = load_with_raw(options_.path, raw_);
    runner_.emplace(host_, model_, pass_desc(options_.pass));
    first_frame_ = frames_;
    watch_prefix_ = fmt::format("counting from {}: ", file);
  }

  const kit::Host& host_;
  const RunOptions& options_;
  std::vector<RawArgument> raw_;
  tp::Model model_;  // empty while the job's own serves
  std::optional<kit::Runner> runner_;
  uint64_t frames_ = 0;
  uint64_t first_frame_ = 0;  // of the present pass
  std::string watch_prefix_;
  std::vector<tp::WatchReport> non_finite_;
  std::deque<std::string> port_names_;  // for those reports, which outlive their passes
};

// While the device runs a frame, one thread reads the next and another writes the one before.
uint64_t process_frames(FrameRunner& runner, Inputs& inputs, std::vector<Output>& outputs, bool quiet) {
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
    std::vector<kit::HostValue> results = runner.run(*frame);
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
  Inputs inputs(job.inputs, kit::take(job.model.ports(TP_INPUT)), ArrayShapes::Any);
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
  FrameRunner runner(host, job, options);
  const tp::PassInfo info = runner.pass().info();
  RunReport report{options.path, device_name(host), info.backend};
  for (const tp_refusal& refusal : std::span(info.refusals, info.refusal_count))
    report.refusals.push_back({refusal.backend, refusal.reason});

  report.frames = process_frames(runner, inputs, outputs, options.pass.quiet);
  report.non_finite = runner.poll_watch();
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
