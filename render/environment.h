// The light that surrounds a scene, in host memory.
#pragma once

#include "render/scene/scene.h"

namespace render {

// Of linear Rec. 709.
inline float luminance(const glm::vec3& color) { return glm::dot(color, glm::vec3(0.2126F, 0.7152F, 0.0722F)); }

// A directional light that casts shadows.
struct Sun {
  glm::vec3 direction{0, 1, 0};  // towards it, of length 1
  glm::vec3 irradiance{0};       // on a surface that faces it; zero if there is no sun
  float angular_radius = 0.01F;

  bool operator==(const Sun&) const = default;
};

// Radiance by direction, in rows from +Y down. The middle column looks along +X, and +Z is a quarter to its right.
struct Panorama {
  uint32_t width = 0, height = 0;
  std::vector<glm::vec3> texels;

  glm::vec3& at(uint32_t x, uint32_t y) { return texels[size_t{y} * width + x]; }
  const glm::vec3& at(uint32_t x, uint32_t y) const { return texels[size_t{y} * width + x]; }
  // Through the texel's centre.
  glm::vec3 direction(uint32_t x, uint32_t y) const;
  // Of one texel in that row.
  float solid_angle(uint32_t y) const;
};

// `sky` and `sun` together are all the light.
struct Environment {
  Panorama sky;
  Sun sun;
  Panorama backdrop;  // what the camera sees, if that is not `sky`: the file as it was, with its sun
};

// Light that may change every frame at no cost. The harmonics are of radiance, real and orthonormal, on the world's
// axes, with positive constants, in the order 1, y, z, x, xy, yz, 3zz - 1, xz, xx - yy.
struct ProbeLight {
  std::array<glm::vec3, 9> harmonics{};
  Sun sun;

  bool operator==(const ProbeLight&) const = default;
};

// Reads an equirectangular .hdr, .exr, .png or .jpg. A small source that gives much of the light becomes the sun.
Environment load_environment(const std::string& path);
Environment make_environment(Panorama panorama);
// A scene's own gradient and sun.
Environment make_environment(const Lighting& lighting);

// Averages, or interpolates, by solid angle.
Panorama resample(const Panorama& panorama, uint32_t width, uint32_t height);
// What a GGX mirror of this roughness shows when seen square on. A roughness of 1 gives the irradiance over pi.
Panorama prefilter(const Panorama& panorama, float roughness);

}  // namespace render
