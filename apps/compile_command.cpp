// `tensorpass compile`: writes a pass and its compiled kernels as one package.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "apps/input_files.h"
#include "apps/setup.h"
#include "base/path.h"
#include "kit/files/file.h"

namespace app {
namespace {

struct CompileOptions {
  std::string path, output;
  std::string architectures = "all";
  PassOptions pass;
};

void compile_command(const CompileOptions& options) {
  const tp::Model model = load_model(options.path);
  const std::string extension = kit::lowercase_extension(options.output);
  if (extension == ".onnx" || extension == ".toml") {
    kit::refuse("{}: a package must not take the name of a model or a pass file\n  end it in .tpk", options.output);
  }
  protect_pass_from(options.output, options.path, "a package", ".tpk", "\x89TPK");
  {
    const kit::PendingFile trial(options.output);  // so that a bad path fails before the slow part
  }
  const std::filesystem::path file = std::filesystem::weakly_canonical(tensorpass::native_path(options.output));
  const std::string path = tensorpass::utf8_path(file);  // a link stays one
  kit::DeviceOptions logging = device_options(options.pass);
  const tp::Context context = kit::take(tp::Context::create({
      .log = [](void* self, tp_log_level level,
                const char* text) { static_cast<kit::DeviceOptions*>(self)->log(level, text); },
      .user_data = &logging,
  }));
  kit::check(context.write_package(
      model,
      {.path = path.c_str(), .architectures = options.architectures.c_str(), .precision = precision(options.pass)}));
  const uintmax_t bytes = std::filesystem::file_size(file);
  if (options.pass.json) {
    const nlohmann::ordered_json report{{"version", 1}, {"package", options.output}, {"bytes", bytes}};
    fmt::print("{}\n", report.dump(2, ' ', false, nlohmann::json::error_handler_t::replace));
  } else if (!options.pass.quiet) {
    fmt::print(stderr, "wrote {} ({:.1f} MB)\n", options.output, static_cast<double>(bytes) / 1e6);
  }
}

}  // namespace

void add_compile_command(CommandLine& program) {
  auto [command, options] =
      program.add("compile", "Write a pass and its compiled kernels as one package; needs no GPU", compile_command);
  add_pass_path(command, options.path);
  command.option("-o,--output", options.output, "The package, such as pass.tpk").required().value_name("PACKAGE");
  command
      .option("--arch", options.architectures,
              "NVIDIA architectures, such as sm_86,sm_120; all (the default); vulkan, for SPIR-V alone; or none")
      .value_name("LIST");
  add_precision_and_json(command, options.pass);
  add_verbosity(command, options.pass);
}

}  // namespace app
