// The tensorpass program: parses the command line, runs a command, and turns its failure into an exit status.
#include <fmt/format.h>
#include <tensorpass/tensorpass.h>
#include <CLI/CLI.hpp>

#include "apps/commands.h"
#include "base/error.h"
#include "kit/files/error.h"

namespace app {
namespace {

constexpr int kFailed = 1;
constexpr int kBadInput = 2;

// A command whose options live until it has run.
template <typename Options>
struct Command {
  CLI::App& parser;
  Options& options;
};

template <typename Options>
Command<Options> add_command(CLI::App& program, const char* name, const char* purpose, void (*run)(const Options&)) {
  const auto options = std::make_shared<Options>();
  return {*program.add_subcommand(name, purpose)->callback([options, run] { run(*options); }), *options};
}

void add_pass_path(CLI::App& parser, std::string& path) {
  parser.add_option("PASS", path, "An .onnx model or a .toml pass file")->required()->type_name("");
}

void add_size(CLI::App& parser, Size& size, const char* purpose) {
  const auto parse = [&size](const std::string& text) { size = parse_size(text); };
  parser.add_option_function<std::string>("--size", parse, purpose)->type_name("WxH");
}

void add_precision_and_json(CLI::App& parser, PassOptions& options) {
  parser.add_option("--precision", options.precision, "Of the activations (default: the pass's own, or fp16)")
      ->transform(CLI::IsMember({"fp16", "fp32"}, CLI::ignore_case));
  parser.add_flag("--json", options.json, "Print the result as JSON");
}

// All but --backend.
void add_pass_options(CLI::App& parser, PassOptions& options) {
  add_precision_and_json(parser, options);
  parser.add_option("--device", options.device, "Part of the Vulkan device's name")->type_name("NAME");
  parser.add_option("--memory-budget", options.memory_budget_bytes, "The most memory for activations, such as 500MB")
      ->transform(CLI::AsSizeValue(true).description(""))
      ->type_name("BYTES");
  parser.add_flag("--tune", options.tune, "Time a few tilings of each kernel, and keep the best for this device");
  parser.add_flag("--no-wgmma", options.no_wgmma, "On Hopper, use the kernels that other NVIDIA cards get");
  parser.add_flag("-q,--quiet", options.quiet, "Print only results, warnings and errors");
  parser.add_flag("-v,--verbose", options.verbose, "Print the library's debug messages too");
}

void add_backends(CLI::App& parser, PassOptions& options) {
  parser.add_option("--backend", options.backends, "auto, or in order of preference: cuda, vulkan, cuda-interop, cpu")
      ->type_name("LIST");
}

void add_run(CLI::App& program) {
  auto [parser, options] =
      add_command(program, "run", "Run a pass on images, folders, video or .npy tensors", run_command);
  add_pass_path(parser, options.path);
  parser.add_option("-i,--input", options.inputs, "An image, folder, video or .npy file, or a parameter's numbers")
      ->required()
      ->type_name("[NAME=]FILE");
  parser.add_option("-o,--output", options.outputs, "An image, folder, video or .npy file")
      ->required()
      ->type_name("[NAME=]FILE");
  parser.add_option("--bits", options.bits, "Of PNG samples; 16 also gives 10-bit video (default: as the inputs)")
      ->check(CLI::IsMember({8, 16}));
  parser.add_option("--fps", options.frames_per_second, "Of a video (default: the input's, or 30)")
      ->check(CLI::Range(0.001, 1000.0).description(""));
  add_backends(parser, options.pass);
  add_pass_options(parser, options.pass);
}

void add_render(CLI::App& program) {
  auto [parser, options] =
      add_command(program, "render", "Render a glTF scene, through passes if any are given", render_command);
  parser.add_option("SCENE", options.scene, "A .gltf or .glb file, or builtin:courtyard[:SEED]")
      ->required()
      ->type_name("");
  parser.add_option("--pass", options.passes, "An .onnx model or a .toml pass file; repeat it for a chain")
      ->allow_extra_args(false)
      ->type_name("PASS");
  parser
      .add_option("-o,--output", options.outputs,
                  "An image, video, .npy file, folder or pattern such as %04d.exr\n"
                  "NAME is color, radiance, albedo, normal, depth, motion, comparison or a pass's output")
      ->required()
      ->allow_extra_args(false)
      ->type_name("[NAME=]FILE");
  add_size(parser, options.size, "As rendered, before the passes (default: 1280x720)");
  parser.add_option("--frames", options.frames, "How many to render (default: 1)")
      ->check(CLI::Range(1, 1000000).description(""));
  parser.add_option("--orbit", options.orbit_degrees, "The camera's move round the scene in each frame (default: 1)")
      ->type_name("DEGREES");
  add_backends(parser, options.pass);
  add_pass_options(parser, options.pass);
}

void add_bench(CLI::App& program) {
  auto [parser, options] = add_command(program, "bench", "Time a pass inside a frame, on random data", bench_command);
  const CLI::Validator positive = CLI::Range(1e-6, 1e6).description("");
  add_pass_path(parser, options.path);
  add_size(parser, options.size, "Of the input (default: 1920x1080)");
  parser.add_option("--backend", options.backends, "As for run; repeat it to time several back ends in one go")
      ->allow_extra_args(false)
      ->type_name("LIST");
  parser.add_option("--frames", options.frames, "How many to time (default: 200, or 5 with no GPU)")
      ->check(CLI::Range(1, 1000000).description(""));
  parser.add_flag("--layers", options.layers, "Time each kernel, beside its roofline");
  parser.add_option("--trace", options.trace_path, "Write the kernels' times as a Chrome trace")->type_name("FILE");
  parser.add_option("--peak-tflops", options.peak_teraflops, "The device's fp16 rate, for the roofline")
      ->check(positive);
  parser.add_option("--peak-gbps", options.peak_gigabytes_per_second, "Its memory's rate in GB/s")->check(positive);
  add_pass_options(parser, options.pass);
}

void add_inspect(CLI::App& program) {
  auto [parser, options] =
      add_command(program, "inspect", "Show a pass's inputs, outputs and fused plan; needs no GPU", inspect_command);
  add_pass_path(parser, options.path);
  add_size(parser, options.size, "Of the input (default: the model's own, or 1920x1080)");
  parser.add_option("--backend", options.pass.backends, "Whose plan to show: cuda or vulkan")->type_name("NAME");
  const auto write_pass = [&chosen = options](const std::string& path) {
    chosen.write_pass = true;
    chosen.pass_path = path;
  };
  parser
      .add_option_function<std::string>("--write-pass", write_pass,
                                        "Write a commented pass file (default: beside the model; - is stdout)")
      ->expected(0, 1)
      ->type_name("[FILE]");
  add_precision_and_json(parser, options.pass);
}

int report(const char* message, int status) {
  fmt::print(stderr, "error: {}\n", message);
  return status;
}

int exit_status(tensorpass::ErrorCode code) {
  using enum tensorpass::ErrorCode;
  return code == InvalidArgument || code == InvalidInput || code == Unsupported ? kBadInput : kFailed;
}

int report_usage(const CLI::App& program, const CLI::ParseError& error) {
  const std::vector<CLI::App*> chosen = program.get_subcommands();
  if (chosen.empty() && !program.remaining().empty()) {
    fmt::print(stderr, "error: '{}' is not a command\n  see tensorpass --help\n", program.remaining().front());
  } else if (chosen.empty()) {
    fmt::print(stderr, "{}", program.help());
  } else {
    fmt::print(stderr, "error: {}\n  see tensorpass {} --help\n", error.what(), chosen.front()->get_name());
  }
  return kBadInput;
}

int run_program(int argc, char** argv) {
  CLI::App program("Runs an ONNX network as a pass inside a Vulkan frame.", "tensorpass");
  program.require_subcommand(1);
  program.set_version_flag("--version", fmt::format("tensorpass {}", tp_version()));
  program.footer("Exit status: 0 done, 1 failed, 2 bad usage or input.");
  program.get_formatter()->column_width(34);
  add_run(program);
  add_render(program);
  add_bench(program);
  add_inspect(program);
  try {
    program.parse(argc, program.ensure_utf8(argv));
  } catch (const CLI::Success& request) {
    return program.exit(request);
  } catch (const CLI::ParseError& error) {
    return report_usage(program, error);
  }
  return std::fflush(stdout) == 0 ? 0 : report("the results could not be written to stdout", kFailed);
}

}  // namespace
}  // namespace app

int main(int argc, char** argv) {
  try {
    return app::run_program(argc, argv);
  } catch (const tensorpass::Error& error) {
    return app::report(error.what(), app::exit_status(error.code()));
  } catch (const kit::InputError& error) {
    return app::report(error.what(), app::kBadInput);
  } catch (const std::bad_alloc&) {
    return app::report("out of memory\n  try a smaller size", app::kFailed);
  } catch (const std::exception& error) {
    return app::report(error.what(), app::kFailed);
  }
}
