// What the differentiable renderer can optimise, and its flat form, which shaders/problem.glsl also lays out.
#pragma once

#include "studio/diff/mesh.h"

namespace studio {

// A camera's view of a Mesh, on axes with x right, y down and z ahead. Its parameters are changes from this.
struct View {
  glm::mat3 rotation{1};
  glm::vec3 center{0};     // of the mesh
  glm::vec2 focal{1};      // in widths of the image
  glm::vec2 principal{0};  // the same
};

struct Estimate {
  Light light;
  std::vector<View> views;
  std::vector<MaterialFactors> materials;
};

// Parameters that share a learning rate.
enum class Group : uint8_t {
  Ambient,
  Sun,
  ToSun,
  Softness,  // the angular radius of the kernel that blurs the sun's shadows
  Turn,
  Shift,
  Distance,
  Zoom,
  Albedo,
  Roughness,
  Metalness
};
constexpr std::array<const char*, 11> kGroupNames{"ambient light", "sun's strength", "sun's direction", "sun's size",
                                                  "rotation",      "position",       "distance",        "focal length",
                                                  "albedo",        "roughness",      "metalness"};

struct Parameter {
  Group group;
  uint32_t owner;  // the view or the material
  float value;
};

// Shadows are never sharper than `least_softness`, which is what a sun of no size gets.
std::vector<Parameter> pack(const Estimate& estimate, float least_softness);
// Takes values in the order of pack(), and folds each view's changes into it.
void unpack(std::span<const float> values, float least_softness, Estimate& estimate);

}  // namespace studio
