// Declares and parses the options that the commands share.
#include "apps/options.h"

#include <fmt/ranges.h>

#include <charconv>

#include "base/limits.h"
#include "base/path.h"
#include "kit/files/error.h"

namespace app {
namespace {

constexpr uint32_t kLargestSide = 65536;

// 0 if the text is not a side's length.
uint32_t parse_side(std::string_view text) {
  uint32_t side = 0;
  const char* end = text.data() + text.size();
  return std::from_chars(text.data(), text.data() + text.size(), side).ptr == end && side <= kLargestSide ? side : 0;
}

}  // namespace

Size parse_size(std::string_view text) {
  const size_t cross = text.find_first_of("xX");
  const Size size{parse_side(text.substr(0, cross)), cross == text.npos ? 0 : parse_side(text.substr(cross + 1))};
  if (size.width == 0 || size.height == 0) {
    kit::refuse("'{}' is not a size\n  write WIDTHxHEIGHT, such as 1920x1080, with each from 1 to {}", text,
                kLargestSide);
  }
  if (uint64_t{size.width} * size.height > tensorpass::limits::kImagePixels) {
    kit::refuse("{} is past the limit of {} pixels", text, tensorpass::limits::kImagePixels);
  }
  return size;
}

NamedPath parse_named_path(const std::string& text, std::span<const std::string> names) {
  for (const std::string& name : names) {
    if (text.size() > name.size() + 1 && text.starts_with(name + "=")) return {name, text.substr(name.size() + 1)};
  }
  const size_t separator = text.find_first_of("=/\\");
  std::error_code ignored;
  if (separator != text.npos && text[separator] == '=' &&
      !std::filesystem::exists(tensorpass::native_path(text), ignored)) {
    if (separator + 1 == text.size()) kit::refuse("'{}' has no file after the '='", text);
    kit::refuse("'{}' in '{}' names nothing here\n  the names are: {}", text.substr(0, separator), text,
                fmt::join(names, ", "));
  }
  return {"", text};
}

void add_pass_path(Command& command, std::string& path) {
  command.option("PASS", path, "An .onnx model, a .toml pass file, a package, or builtin:NAME").required();
}

void add_inputs(Command& command, std::vector<std::string>& inputs) {
  command.option("-i,--input", inputs, "An image, folder, video or .npy file, or a parameter's numbers")
      .required()
      .several_values()
      .value_name("[NAME=]FILE");
}

void add_size(Command& command, Size& size, const char* help) {
  command.parsed_option(
             "--size", [&size](const std::string& text) { size = parse_size(text); }, help)
      .value_name("WxH");
}

static void add_precision(Command& command, PassOptions& options) {
  command.option("--precision", options.precision, "Of the activations (default: the pass's own, or fp16)")
      .one_of({"fp16", "fp32"});
}

void add_precision_and_json(Command& command, PassOptions& options) {
  add_precision(command, options);
  command.flag("--json", options.json, "Print the result as JSON");
}

void add_backends(Command& command, PassOptions& options) {
  command
      .option("--backend", options.backends,
              "auto, or in order of preference: cuda, vulkan, cuda-interop, cpu, tensorrt")
      .value_name("LIST");
}

void add_device(Command& command, PassOptions& options) {
  command.option("--device", options.device, "Part of the Vulkan device's name").value_name("NAME");
}

void add_pass_options(Command& command, PassOptions& options, bool has_results) {
  (has_results ? add_precision_and_json : add_precision)(command, options);
  add_device(command, options);
  command.option("--memory-budget", options.memory_budget_bytes, "The most memory for activations, such as 500MB")
      .byte_count();
  command.flag("--tune", options.tune, "Time a few tilings of each kernel, and keep the best for this device");
  command.flag("--no-wgmma", options.no_wgmma, "On Hopper, use the kernels that other NVIDIA cards get");
  add_verbosity(command, options);
}

void add_verbosity(Command& command, PassOptions& options) {
  command.flag("-q,--quiet", options.quiet, "Print only results, warnings and errors");
  command.flag("-v,--verbose", options.verbose, "Print the library's debug messages too");
}

}  // namespace app
