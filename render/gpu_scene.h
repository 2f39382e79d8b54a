// A scene and an environment on the device. Neither ever changes, so any number of renderers can share them.
#pragma once

#include <map>
#include <memory>

#include "kit/compute.h"
#include "render/environment.h"
#include "render/scene/pose.h"

namespace render {

class GpuScene {
 public:
  // Blocks while it uploads, and then drops the scene's images.
  GpuScene(const kit::Device& device, Scene scene);

  const kit::Device& device() const { return device_; }
  const Scene& scene() const { return scene_; }
  // In the order of the shaders' table.
  const std::vector<Instance>& instances() const { return instances_; }
  // At rest, and loosely.
  const Bounds& bounds() const { return bounds_; }
  // Holds the instance in that pose, loosely if it deforms.
  Bounds bounds(const Instance& instance, const Pose& pose) const;

  // The scene's arrays as they are, and its materials as scene.glsl has them.
  struct Buffers {
    kit::Buffer vertices, indices, influences, morph_deltas, materials;
  };
  const Buffers& buffers() const { return buffers_; }
  // The array that materials index.
  const kit::Descriptor& textures() const { return textures_; }

 private:
  // In a primitive's own space.
  struct Reach {
    Bounds rest;
    std::vector<Bounds> deltas;         // of each morph target
    std::map<uint32_t, Bounds> joints;  // of the vertices that each moves
  };

  Reach measure(const Primitive& primitive) const;
  void upload_materials();
  int32_t add_texture(const Texture& texture, bool srgb);

  const kit::Device& device_;
  Scene scene_;
  std::vector<Instance> instances_;
  Bounds bounds_;
  std::vector<Reach> reaches_;
  Buffers buffers_;
  std::map<std::pair<uint32_t, bool>, kit::GpuImage> images_;  // by index, and whether it is read as sRGB
  std::map<Sampler, kit::Owned<VkSampler>> samplers_;
  kit::Descriptor textures_;
};

class GpuEnvironment {
 public:
  // Blocks while it filters and uploads.
  GpuEnvironment(const kit::Device& device, Environment environment);

  const Environment& environment() const { return environment_; }
  // The last four of scene.glsl's set.
  kit::Descriptors descriptors() const;

 private:
  Environment environment_;
  kit::GpuImage reflectance_, backdrop_, sky_, reflections_;
  kit::Owned<VkSampler> sampler_;
};

}  // namespace render
