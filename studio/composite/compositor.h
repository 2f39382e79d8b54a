// Puts the renderer's picture of a character into a photo: its shadows fall on what is real, and what is real hides it.
#pragma once

#include "render/renderer.h"
#include "studio/depth/depth_filter.h"
#include "studio/light/light.h"

namespace studio {

// Where the character stands in the light's world.
struct Placement {
  glm::vec3 position{0};  // of the middle of its underside, at rest
  float scale = 1;
  float turn = 0;  // radians about +Y
};

// One frame of the real world.
struct Backdrop {
  kit::Image photo;  // RGBA: 8-bit sRGB, or linear halves
  std::optional<DepthMap> depth;
  Pinhole camera;
  Light light;
};

class Compositor {
 public:
  static constexpr render::Point kPoint = render::Point::BeforeToneMap;

  // The character must outlive it.
  Compositor(const render::GpuScene& character, const Placement& placement, const DepthSensor& sensor,
             float metres_per_unit);

  // Turns off what would change the photo.
  static void adapt(render::Settings& settings);
  // For an Extension at kPoint, of renderers that it outlives. The frame gains the images "shadow", by which the photo
  // is multiplied, and "matte".
  void add_passes(render::Frame& frame);
  // For the frames that follow. Those before must have finished.
  void set_backdrop(const Backdrop& backdrop);
  // Sets the camera and the light.
  void direct(render::Shot& shot) const;

 private:
  void record_backdrop(kit::Recorder& recorder);
  void record_height_maps(kit::Recorder& recorder, const render::Frame& frame);

  const render::GpuScene& character_;
  const kit::Device& device_;
  Placement placement_;
  float metres_per_unit_;
  DepthFilter depth_;
  kit::ComputeShader draw_, shadow_, blend_;
  kit::Owned<VkSampler> sampler_;
  kit::GpuImage photo_;
  kit::Buffer staging_, block_, maps_;
  bool is_backdrop_new_ = false;
  // In the character's own space, where the renderer works.
  render::Camera camera_;
  Light light_;
};

}  // namespace studio
