// A scene and an environment on the device. Neither ever changes, so any number of renderers can share them.
#pragma once

#include <map>
#include <memory>

#include "kit/compute.h"
#include "render/environment.h"
#include "render/scene/pose.h"

namespace render {

class GpuTextures;

// When a neural texture's network runs.
enum class NeuralDecoding : uint8_t { OnLoad, PerSample };
inline constexpr std::array<std::string_view, 2> kNeuralDecodingNames{"load", "sample"};

class GpuScene {
 public:
  // Blocks while it uploads, and then drops the scene's images, chains and neural textures. It may add warnings.
  GpuScene(const kit::Device& device, Scene scene, NeuralDecoding decoding = NeuralDecoding::OnLoad);
  GpuScene(const GpuScene&) = delete;
  GpuScene& operator=(const GpuScene&) = delete;
  ~GpuScene();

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
  const kit::Descriptor& textures() const;
  // Of all levels of its images, and of the neural textures that shaders decode.
  uint64_t texture_bytes() const;
  // The specialisation constants of a shader that calls surface_at: its own, with surface.glsl's set.
  std::vector<uint32_t> surface_constants(std::vector<uint32_t> own = {}) const;

 private:
  // In a primitive's own space.
  struct Reach {
    Bounds rest;
    std::vector<Bounds> deltas;         // of each morph target
    std::map<uint32_t, Bounds> joints;  // of the vertices that each moves
  };

  Reach measure(const Primitive& primitive) const;
  void upload_materials();

  const kit::Device& device_;
  Scene scene_;
  std::vector<Instance> instances_;
  Bounds bounds_;
  std::vector<Reach> reaches_;
  Buffers buffers_;
  std::unique_ptr<const GpuTextures> textures_;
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
