// Compares outputs with inputs by their paths, once links and dots are resolved.
#include "apps/input_files.h"

#include <algorithm>

#include "apps/run_inputs.h"
#include "base/path.h"
#include "kit/files/file.h"
#include "kit/files/layer.h"

namespace app {

// Folders that are missing are made for an output, so "new/../a.png" is "a.png". That may in turn be a link.
std::filesystem::path resolved_file(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  return fs::weakly_canonical(fs::weakly_canonical(fs::absolute(tensorpass::native_path(path), ignored), ignored),
                              ignored);
}

InputFiles::InputFiles(std::span<const std::string> paths) {
  for (const std::string& given : paths) {
    const std::string path = kit::split_layer(given).path;
    std::error_code ignored;
    if (!std::filesystem::exists(tensorpass::native_path(path), ignored)) continue;
    given_.emplace(resolved_file(path), path);
    for (const std::string& frame : frame_files(path)) given_.emplace(resolved_file(frame), frame);
  }
  given_.erase(std::filesystem::path());
}

std::optional<std::string> InputFiles::replaced_by(const std::string& output) const {
  const std::filesystem::path file = resolved_file(output);
  auto input = given_.find(file);
  if (std::error_code error; std::filesystem::hard_link_count(file, error) > 1 && !error) {
    input = std::ranges::find_if(
        given_, [&](const auto& each) { return std::filesystem::equivalent(each.first, file, error); });
  }
  return input != given_.end() ? std::optional(input->second) : std::nullopt;
}

void InputFiles::protect_from(const std::string& output) const {
  if (const auto input = replaced_by(output))
    kit::refuse("{}: the output would replace an input\n  give the output another name", *input);
}

void protect_pass_from(const std::string& output, const std::string& pass, std::string_view what,
                       std::string_view extension, std::string_view start) {
  InputFiles(std::span(&pass, 1)).protect_from(output);
  const std::filesystem::path file = resolved_file(output);
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(file, ignored)) return;
  const std::string path = tensorpass::utf8_path(file);
  if (kit::lowercase_extension(path) == extension) return;
  const kit::Bytes bytes = kit::read_file_start(path, start.size());
  if (bytes.empty() || kit::as_text(bytes) == start) return;
  kit::refuse("{}: the output would replace a file that is not {}\n  give it a name that ends in {}", output, what,
              extension);
}

}  // namespace app
