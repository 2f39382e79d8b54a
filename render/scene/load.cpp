// Finds a scene by name.
#include "render/scene/load.h"

#include <charconv>

#include "base/path.h"
#include "render/scene/clutter.h"
#include "render/scene/courtyard.h"
#include "render/scene/formats.h"
#include "render/scene/reading.h"

namespace render {
namespace {

constexpr std::string_view kCourtyardName = "builtin:courtyard";
constexpr std::string_view kClutterName = "builtin:clutter";

// Of "NAME" or "NAME:SEED".
std::optional<uint32_t> seed_of(std::string_view given, std::string_view name) {
  if (given == name) return 0;
  if (!given.starts_with(name) || given[name.size()] != ':') return std::nullopt;
  uint32_t seed = 0;
  const char* last = given.data() + given.size();
  const auto [end, error] = std::from_chars(given.data() + name.size() + 1, last, seed);
  return error == std::errc() && end == last ? std::optional(seed) : std::nullopt;
}

Scene make_builtin(const std::string& name) {
  if (const auto seed = seed_of(name, kCourtyardName)) return make_courtyard(*seed);
  if (const auto seed = seed_of(name, kClutterName)) return make_clutter(*seed);
  kit::refuse(
      "{}: no such built-in scene\n  use builtin:courtyard or builtin:clutter, with :SEED for another of its kind",
      name);
}

Scene read_by_format(const std::string& path, std::span<const std::byte> file) {
  const std::string_view text = kit::as_text(file);
  const std::string extension = kit::lowercase_extension(path);
  if (text.empty()) kit::refuse("the file is empty");
  if (text.starts_with("version https://git-lfs")) {
    kit::refuse("this is a Git LFS pointer, not a scene\n  fetch the scene with 'git lfs pull'");
  }
  if (is_gltf(path, text)) return read_gltf(path, file);
  if (text.starts_with("ply") || extension == ".ply") return read_ply(path, text);
  if (extension == ".obj") return read_obj(path, text);
  kit::refuse("not a glTF, OBJ or PLY file\n  convert it to one of those");
}

}  // namespace

bool is_gltf(const std::string& path, std::string_view file) {
  const std::string extension = kit::lowercase_extension(path);
  if (file.starts_with("ply") || extension == ".ply" || extension == ".obj") return false;
  return file.starts_with("glTF") || trim(file).starts_with('{') || extension == ".gltf" || extension == ".glb";
}

bool is_builtin_scene(std::string_view name) { return seed_of(name, kCourtyardName) || seed_of(name, kClutterName); }

Scene decode_scene(std::span<const std::byte> file, const std::string& path) {
  try {
    Scene scene = read_by_format(path, file);
    finish_reading(scene);
    return scene;
  } catch (const kit::InputError& error) {
    kit::refuse("{}: {}", path, error.what());
  }
}

Scene load_scene(const std::string& name) {
  return tensorpass::is_builtin(name) ? make_builtin(name) : decode_scene(kit::read_file(name), name);
}

}  // namespace render
