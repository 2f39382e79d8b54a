// Reads and writes TP_lighting.
#include "render/scene/gltf_lighting.h"

namespace render {
namespace {

constexpr size_t kLightingVersion = 1;
constexpr std::array<std::pair<const char*, glm::vec3 Lighting::*>, 4> kLightingColors{{{"sun", &Lighting::sun},
                                                                                        {"zenith", &Lighting::zenith},
                                                                                        {"horizon", &Lighting::horizon},
                                                                                        {"ground", &Lighting::ground}}};

}  // namespace

Lighting read_lighting(const Json& json) {
  Lighting lighting;
  if (json.is_null()) return lighting;
  if (const size_t version = natural(json, "version", 0); version != kLightingVersion) {
    kit::refuse("its {} is of version {}, and only {} is read\n  update tensorpass", kLightingExtension, version,
                kLightingVersion);
  }
  lighting.to_sun = numbers(json, "toSun", lighting.to_sun);
  if (glm::length(lighting.to_sun) < 1e-6F) kit::refuse("{}: toSun is not a direction", kLightingExtension);
  for (const auto& [key, color] : kLightingColors)
    lighting.*color = glm::max(numbers(json, key, lighting.*color), 0.0F);
  return lighting;
}

Json write_lighting(const Lighting& lighting) {
  Json json{{"version", kLightingVersion}, {"toSun", to_numbers(lighting.to_sun)}};
  for (const auto& [key, color] : kLightingColors) json[key] = to_numbers(lighting.*color);
  return json;
}

}  // namespace render
