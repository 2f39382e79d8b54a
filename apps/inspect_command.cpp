// `tensorpass inspect`: describes a pass, or writes a pass file for it.
#include <fmt/format.h>

#include "apps/reports.h"
#include "apps/setup.h"
#include "base/path.h"
#include "kit/files/file.h"

namespace app {
namespace {

struct InspectOptions {
  std::string path;
  Size size;
  bool write_pass = false;
  std::string pass_path;  // empty means beside the model, and "-" stdout
  PassOptions pass;
};

void write_pass(const tp::Model& model, const InspectOptions& options) {
  if (options.pass_path == "-") return fmt::print("{}", kit::take(model.format_pass_file("pass.toml")));
  const std::string beside =
      options.path.substr(tensorpass::is_builtin(options.path) ? tensorpass::kBuiltinPrefix.size() : 0);
  const std::string path = options.pass_path.empty()
                               ? tensorpass::utf8_path(tensorpass::native_path(beside).replace_extension(".toml"))
                               : options.pass_path;
  if (kit::lowercase_extension(path) != ".toml") kit::refuse("{}: a pass file's name must end in .toml", path);
  if (std::filesystem::exists(tensorpass::native_path(path))) {
    kit::refuse("{}: there is already a file here\n  remove it, or give --write-pass another name", path);
  }
  const std::string text = kit::take(model.format_pass_file(path.c_str()));
  kit::write_text(path, text);
  fmt::print(stderr, "wrote {}\n", path);
}

void inspect_command(const InspectOptions& options) {
  const tp::Model model = load_model(options.path);
  if (options.write_pass) return write_pass(model, options);
  const std::string first_backend = options.pass.backends.substr(0, options.pass.backends.find(','));
  const std::string json =
      kit::take(model.inspect({.extent = {options.size.width, options.size.height},
                               .backend = first_backend == "auto" ? nullptr : first_backend.c_str(),
                               .precision = precision(options.pass)}));
  fmt::print("{}", options.pass.json ? json + '\n' : format_inspection(json));
}

}  // namespace

void add_inspect_command(CommandLine& program) {
  auto [command, options] =
      program.add("inspect", "Show a pass's inputs, outputs and fused plan; needs no GPU", inspect_command);
  add_pass_path(command, options.path);
  add_size(command, options.size, "Of the input (default: the model's own, or 1920x1080)");
  command.option("--backend", options.pass.backends, "Whose plan to show: cuda or vulkan").value_name("NAME");
  const auto choose_path = [&chosen = options](const std::string& path) {
    chosen.write_pass = true;
    chosen.pass_path = path;
  };
  command
      .parsed_option("--write-pass", choose_path,
                     "Write a commented pass file (default: beside the model; - is stdout)")
      .optional_value()
      .value_name("[FILE]");
  add_precision_and_json(command, options.pass);
}

}  // namespace app
