// A frame's lights as the shaders take them, and the cameras of their shadow maps.
#pragma once

#include "render/frame.h"

namespace render {

// As in scene.glsl.
struct GpuLight {
  glm::vec3 position{0};
  uint32_t type = 0;
  glm::vec3 direction{0};
  float radius = 0;
  glm::vec3 intensity{0};
  float inverse_range = 0;
  float cone_scale = 0, cone_offset = 1;
  uint32_t first_shadow = 0, shadow_count = 0;
};

struct ShadowView {
  Camera camera;
  uint32_t tile = 0;
};

struct FrameLights {
  std::vector<GpuLight> lights;
  std::vector<ShadowView> shadow_views;
};

// Gives the sun and the brightest of a scene's lights their tiles in one depth image.
class ShadowAtlas {
 public:
  ShadowAtlas(const GpuScene& scene, const Settings& settings);

  VkExtent2D extent() const { return extent_; }
  const std::vector<VkRect2D>& tiles() const { return tiles_; }
  // `bounds` are the posed scene's.
  FrameLights place_lights(const FrameState& state, const Bounds& bounds) const;

 private:
  // One row of the atlas. A light that casts no shadow has no tiles.
  struct Row {
    uint32_t first_tile = 0, side = 0;
  };

  Row add_row(uint32_t side, uint32_t count);

  const Scene& scene_;
  VkExtent2D extent_{1, 1};
  std::vector<VkRect2D> tiles_;
  Row sun_;
  std::vector<Row> rows_;  // for each of the scene's lights
};

}  // namespace render
