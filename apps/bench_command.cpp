// `tensorpass bench`: times a pass inside a frame on each back end asked for.
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <random>

#include "apps/input_files.h"
#include "apps/reports.h"
#include "apps/setup.h"
#include "base/error.h"
#include "kit/files/file.h"
#include "kit/runner.h"

namespace app {
namespace {

struct BenchOptions {
  std::string path;
  Size size;                          // zero means 1920x1080, or the only size that the network takes
  std::vector<std::string> backends;  // each is an order of preference, and gives one result
  int frames = 0;                     // 0 means enough for a 99th percentile, or a few with no GPU
  bool layers = false;
  std::string trace_path;
  double peak_teraflops = 0, peak_gigabytes_per_second = 0;  // 0 means those on record for the device, if any
  PassOptions pass;
};

// Measured: an 8192-cubed matrix product on random data, and a copy within the device's memory.
struct DevicePeaks {
  std::string_view name;
  double teraflops, gigabytes_per_second;
};
constexpr std::array<DevicePeaks, 2> kKnownPeaks{{{"H100 80GB HBM3", 798, 3000}, {"H200", 798, 4300}}};

Size choose_size(const std::vector<tp::Port>& ports, Size asked) {
  const auto image = std::ranges::find(ports, TP_PORT_IMAGE, &tp::Port::kind);
  if (asked.width == 0 && image != ports.end() && image->shape.extents[0] > 0) {
    return {static_cast<uint32_t>(image->shape.extents[1]), static_cast<uint32_t>(image->shape.extents[0])};
  }
  const auto is_open = [](const tp::Port& port) { return std::ranges::min(port.shape.extents) < 0; };
  if (image == ports.end() && std::ranges::none_of(ports, is_open)) {
    if (asked.width == 0) return {};
    kit::refuse(
        "--size has no effect, since the model fixes the shapes of its inputs\n"
        "  to free an extent, give it as -1 in the input's 'shape' in a pass file");
  }
  return asked.width == 0 ? Size{1920, 1080} : asked;
}

// A network that has no plan may still run on cpu.
Inspection inspect(const tp::Model& model, Size size, const PassOptions& options) {
  auto json = model.inspect({.extent = {size.width, size.height}, .precision = precision(options)});
  if (!json && json.error()->code() == TP_ERROR_UNSUPPORTED) return {.precision = "fp32"};
  return parse_inspection(kit::take(std::move(json)));
}

// For a network that could not be planned: the last open extent is the width, and the one before it the height.
std::vector<int64_t> guess_shape(const tp::Port& port, Size size) {
  std::vector<int64_t> shape(port.shape.extents, port.shape.extents + port.shape.rank);
  auto open = std::ranges::count(shape, -1);
  for (int64_t& extent : shape) {
    if (extent >= 0) continue;
    extent = open == 1 ? size.width : open == 2 ? size.height : 1;
    --open;
  }
  return shape;
}

// Tensor cores draw less power on zeros, and so run faster: only random data gives honest times.
std::vector<kit::HostValue> random_inputs(const std::vector<tp::Port>& ports, const Inspection& inspection, Size size) {
  std::minstd_rand generator;
  std::vector<kit::HostValue> inputs;
  for (size_t index = 0; index < ports.size(); ++index) {
    const tp::Port& port = ports[index];
    if (port.default_values != nullptr) continue;
    kit::HostValue& value = inputs.emplace_back(port.name);
    value.shape = inspection.input_shapes.empty() ? guess_shape(port, size) : inspection.input_shapes[index];
    size_t count = 1;
    for (const int64_t extent : value.shape) count *= static_cast<size_t>(extent);
    if (port.element_type != TP_ELEMENT_FLOAT32) {
      value.ints.resize(count);
      continue;
    }
    std::uniform_real_distribution<float> distribution(port.content == TP_CONTENT_NORMAL ? -1 : 0, 1);
    value.floats.resize(count);
    std::ranges::generate(value.floats, [&] { return distribution(generator); });
  }
  return inputs;
}

// By nearest rank; 0 if there are no samples.
double percentile(std::vector<double> samples, double fraction) {
  if (samples.empty()) return 0;
  std::ranges::sort(samples);
  return samples[static_cast<size_t>(std::ceil(fraction * static_cast<double>(samples.size()))) - 1];
}

struct Bench {
  const kit::Host& host;
  const tp::Model& model;
  std::vector<kit::HostValue> inputs;
  kit::TimingOptions timing;

  BenchResult time_frames(const PassOptions& options) const {
    const auto start = std::chrono::steady_clock::now();
    kit::Runner runner(host, model, pass_desc(options));
    const std::chrono::duration<double, std::milli> compile = std::chrono::steady_clock::now() - start;
    const kit::Timings timings = runner.time(inputs, timing);
    const tp::PassInfo info = runner.pass().info();
    return {.backend = info.backend,
            .median_ms = percentile(timings.frame, 0.5),
            .p99_ms = percentile(timings.frame, 0.99),
            .record_ms = percentile(timings.record, 0.5),
            .resize_ms = timings.resize,
            .compile_ms = compile.count(),
            .reserve_ms = timings.reserve,
            .arena_bytes = info.arena_bytes,
            .splits = info.split_count,
            .bands = info.band_count};
  }

  // In frames of their own, since a timestamp after each kernel slows the whole.
  std::vector<LayerTime> time_layers(const PassOptions& options) const {
    tp::PassDesc desc = pass_desc(options);
    desc.flags |= TP_PASS_TIME_LAUNCHES;
    kit::Runner runner(host, model, desc);
    const kit::Timings timings = runner.time(inputs, {std::min(timing.frames, 50), timing.warm_up_frames});
    std::vector<LayerTime> layers;
    for (const tp::LaunchInfo& launch : runner.pass().launches()) {
      layers.push_back({launch.label, launch.summary, launch.tiling, launch.flops, launch.bytes,
                        timings.launches.at(layers.size())});
    }
    return layers;
  }
};

void set_peaks(BenchReport& report, const BenchOptions& options) {
  DevicePeaks known{};
  for (const DevicePeaks& peaks : kKnownPeaks) {
    if (report.device.find(peaks.name) != std::string::npos) known = peaks;
  }
  report.peak_teraflops = options.peak_teraflops > 0 ? options.peak_teraflops : known.teraflops;
  report.peak_gigabytes_per_second =
      options.peak_gigabytes_per_second > 0 ? options.peak_gigabytes_per_second : known.gigabytes_per_second;
}

void bench_command(const BenchOptions& options) {
  const tp::Model model = load_model(options.path);
  if (!options.trace_path.empty()) protect_pass_from(options.trace_path, options.path, "a trace", ".json", "{");
  const std::vector<tp::Port> ports = kit::take(model.ports(TP_INPUT));
  const Size size = choose_size(ports, options.size);
  const Inspection inspection = inspect(model, size, options.pass);

  const std::vector<std::string> lists = options.backends.empty() ? std::vector<std::string>{"auto"} : options.backends;
  PassOptions pass = options.pass;
  pass.backends = lists.size() == 1 ? lists[0] : "auto";
  const kit::Host host(device_options(pass));
  announce_device(host, pass);
  const bool has_gpu = host.device() != nullptr && !host.device()->is_software();
  const int frames = options.frames > 0 ? options.frames : has_gpu ? 200 : 5;
  const Bench bench{host, model, random_inputs(ports, inspection, size), {frames, frames / 10 + 1}};

  BenchReport report{options.path, device_name(host), inspection.precision, size.width, size.height,
                     frames,       inspection.flops};
  set_peaks(report, options);
  std::exception_ptr failure;
  for (const std::string& list : lists) {
    pass.backends = list;
    try {
      BenchResult result = bench.time_frames(pass);
      if (options.layers || !options.trace_path.empty()) result.layers = bench.time_layers(pass);
      report.results.push_back(std::move(result));
    } catch (const tensorpass::Error& error) {
      if (lists.size() == 1) throw;
      report.results.push_back({list, error.what()});
      if (failure) fmt::print(stderr, "error: {}\n", error.what());
      if (!failure) failure = std::current_exception();
    }
  }
  fmt::print("{}", format_bench(report, pass.json));
  if (!options.trace_path.empty()) {
    const std::string trace = format_chrome_trace(report);
    kit::write_text(options.trace_path, trace);
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

void add_bench_command(CommandLine& program) {
  auto [command, options] = program.add("bench", "Time a pass inside a frame, on random data", bench_command);
  add_pass_path(command, options.path);
  add_size(command, options.size, "Of the input (default: 1920x1080)");
  command.option("--backend", options.backends, "As for run; repeat it to time several back ends in one go")
      .value_name("LIST");
  command.option("--frames", options.frames, "How many to time (default: 200, or 5 with no GPU)").range(1, 1000000);
  command.flag("--layers", options.layers, "Time each kernel, beside its roofline");
  command.option("--trace", options.trace_path, "Write the kernels' times as a Chrome trace").value_name("FILE");
  command.option("--peak-tflops", options.peak_teraflops, "The device's fp16 rate, for the roofline").range(1e-6, 1e6);
  command.option("--peak-gbps", options.peak_gigabytes_per_second, "Its memory's rate in GB/s").range(1e-6, 1e6);
  add_pass_options(command, options.pass);
}

}  // namespace app
