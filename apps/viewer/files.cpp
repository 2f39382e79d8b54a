// Stamps, sorts and names files.
#include "apps/viewer/files.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "base/path.h"
#include "kit/files/image.h"
#include "render/scene/load.h"

namespace viewer {
namespace {

namespace fs = std::filesystem;
using tensorpass::native_path;
using tensorpass::utf8_path;

bool has_extension(const std::string& path, std::initializer_list<std::string_view> extensions) {
  return std::ranges::find(extensions, kit::lowercase_extension(path)) != extensions.end();
}

// Passes over what cannot be read.
std::vector<std::string> list_folder(const fs::path& folder) {
  std::vector<std::string> paths;
  std::error_code error;
  fs::directory_iterator entry(folder.empty() ? "." : folder, error);
  for (; !error && entry != fs::directory_iterator(); entry.increment(error)) paths.push_back(utf8_path(entry->path()));
  return paths;
}

uint64_t folder_stamp(const fs::path& folder, int depth) {
  uint64_t stamp = 0;
  for (const std::string& path : list_folder(folder)) {
    if (has_extension(path, {".toml", ".onnx", ".bin", ".data", ".comp", ".glsl", ".cu", ".cuh", ".h"})) {
      stamp += file_stamp(path);
    } else if (depth > 0 && kit::lowercase_extension(path).empty()) {
      stamp += folder_stamp(native_path(path), depth - 1);
    }
  }
  return stamp;
}

}  // namespace

uint64_t file_stamp(const std::string& path) {
  std::error_code error;
  const fs::file_time_type time = fs::last_write_time(native_path(path), error);
  return error ? 0 : static_cast<uint64_t>(time.time_since_epoch().count()) + fs::file_size(native_path(path), error);
}

uint64_t neighbourhood_stamp(const std::string& path) {
  return file_stamp(path) + folder_stamp(native_path(path).parent_path(), 1);
}

FileKind kind_of(const std::string& path) {
  if (render::is_builtin_scene(path) || has_extension(path, {".gltf", ".glb", ".obj", ".ply"})) return FileKind::Scene;
  if (tensorpass::is_builtin(path) || has_extension(path, {".onnx", ".toml", ".tpk"})) return FileKind::Pass;
  if (kit::is_image_path(path)) return FileKind::Environment;
  kit::refuse(
      "{}: the viewer does not open this kind of file\n  give a scene (.gltf, .glb, .obj, .ply), an environment (.hdr, "
      ".exr) or a pass (.onnx, .toml, .tpk)",
      path);
}

std::string next_screenshot_stem(const std::string& folder) {
  constexpr std::string_view kPrefix = "tensorpass-";
  uint32_t last = 0;
  for (const std::string& file : list_folder(native_path(folder))) {
    const std::string name = tensorpass::file_name(file);
    uint32_t number = 0;
    if (name.starts_with(kPrefix)) std::from_chars(name.data() + kPrefix.size(), name.data() + name.size(), number);
    last = std::max(last, number);
  }
  return utf8_path(native_path(folder) / fmt::format("{}{:04}", kPrefix, uint64_t{last} + 1));
}

}  // namespace viewer
