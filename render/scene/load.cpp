// Finds a scene by name.
#include "render/scene/load.h"

#include <charconv>

#include "render/scene/courtyard.h"
#include "render/scene/gltf.h"

namespace render {
namespace {

Scene make_builtin(const std::string& name) {
  constexpr std::string_view kCourtyard = "builtin:courtyard";
  if (name == kCourtyard) return make_courtyard(0);
  if (name.starts_with(kCourtyard) && name[kCourtyard.size()] == ':') {
    uint32_t seed = 0;
    const char* last = name.data() + name.size();
    const auto [end, error] = std::from_chars(name.data() + kCourtyard.size() + 1, last, seed);
    if (error == std::errc() && end == last) return make_courtyard(seed);
  }
  kit::refuse("{}: no such built-in scene\n  use {}, or {}:SEED with a whole number", name, kCourtyard, kCourtyard);
}

}  // namespace

Scene load_scene(const std::string& name) {
  return name.starts_with("builtin:") ? make_builtin(name) : load_gltf(name);
}

}  // namespace render
