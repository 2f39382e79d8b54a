// Light files and camera tracks, which docs/lighting.md describes. The readers throw kit::InputError.
#pragma once

#include <optional>

#include "kit/files/file.h"
#include "studio/light/light.h"
#include "studio/light/pinhole.h"

namespace studio {

// glTF's factors, which multiply any texture.
struct MaterialFactors {
  glm::vec3 albedo{1};
  float roughness = 1;
  float metalness = 0;
};

struct NamedMaterial {
  std::string name;
  MaterialFactors factors;
};

// Something that the photos could not tell, and what was assumed in its place.
struct Ambiguity {
  std::string kind;
  std::string held_fixed;
  std::string message;
};

// A level plane, and a free spot on it that the first photo shows.
struct Ground {
  glm::vec3 point{0};
};

struct LightFile {
  Light light;
  std::vector<Pinhole> cameras;  // one for each photo
  std::optional<Ground> ground;
  std::optional<float> metres_per_unit;
  std::vector<NamedMaterial> materials;  // in the scene's order
  std::vector<Ambiguity> ambiguities;
};

// `name` labels errors.
LightFile decode_light_file(std::span<const std::byte> bytes, std::string_view name);
LightFile read_light_file(const std::string& path);
// Adds the light in Unity's and Unreal's conventions, which the reader skips.
std::string format_light_file(const LightFile& file);

// A pose for each frame, from a track or from a light file's cameras. Intrinsics that are not stated have no size.
std::vector<Pinhole> decode_camera_track(std::span<const std::byte> bytes, std::string_view name);
std::vector<Pinhole> read_camera_track(const std::string& path);

}  // namespace studio
