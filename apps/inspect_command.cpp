// `tensorpass inspect`: describes a pass, or writes a pass file for it.
#include <fmt/format.h>

#include "apps/commands.h"
#include "apps/reports.h"
#include "apps/setup.h"
#include "kit/files/file.h"
#include "kit/files/path.h"

namespace app {
namespace {

void write_pass(const tp::Model& model, const InspectOptions& options) {
  if (options.pass_path == "-") return fmt::print("{}", kit::take(model.format_pass_file("pass.toml")));
  const std::string path = options.pass_path.empty()
                               ? kit::to_utf8(kit::to_path(options.path).replace_extension(".toml"))
                               : options.pass_path;
  if (kit::lowercase_extension(path) != ".toml") kit::refuse("{}: a pass file's name must end in .toml", path);
  if (std::filesystem::exists(kit::to_path(path))) {
    kit::refuse("{}: there is already a file here\n  remove it, or give --write-pass another name", path);
  }
  const std::string text = kit::take(model.format_pass_file(path.c_str()));
  kit::write_file(path, std::as_bytes(std::span(text)));
  fmt::print(stderr, "wrote {}\n", path);
}

}  // namespace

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

}  // namespace app
