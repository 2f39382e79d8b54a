// Looks at a scene, or at a part of one, from all round, and measures how two such pictures differ.
#pragma once

#include "kit/metrics/plane.h"
#include "render/renderer.h"

namespace studio {

// A scene of one node that shows those primitives undeformed, with only the materials and textures that they use. It
// has the lighting of `scene`, and none of its lights.
render::Scene isolate(const render::Scene& scene, std::span<const uint32_t> primitives, const glm::mat4& placement);

// From `count` directions that are spread round the vertical, from a little below the horizon to well above it.
glm::vec3 viewing_direction(uint32_t index, uint32_t count);

// Looks at `center` from `distance` along `direction`. Its image is `height` high there.
render::Camera camera_at(const glm::vec3& center, const glm::vec3& direction, float distance, float height);

struct Snapshot {
  kit::RgbPlanes color;       // tone-mapped, and linear
  std::vector<bool> covered;  // by an opaque surface, in any sample
};

Snapshot take_snapshot(const kit::Device& device, render::Renderer& renderer, const render::Shot& shot);

// FLIP over an object's pixels: those that it covers in either picture. The background would water the mean down.
// If nothing opaque is seen, they are the pixels that differ.
class ObjectFlip {
 public:
  // Gives the map of the errors.
  kit::Plane add(const Snapshot& reference, const Snapshot& test);
  double mean() const { return pixels_ > 0 ? sum_ / pixels_ : 0; }

 private:
  double sum_ = 0, pixels_ = 0;
};

}  // namespace studio
