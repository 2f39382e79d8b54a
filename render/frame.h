// What a renderer's passes are built on: the frame's graph, its named images, and the state that changes each frame.
#pragma once

#include <glm/vec2.hpp>

#include "render/gpu_scene.h"
#include "render/graph/graph.h"
#include "render/images.h"
#include "render/settings.h"

namespace render {

class VariantChooser;

// What one frame shows.
struct Shot {
  Camera camera;
  Pose pose;                        // from pose_at; an empty one is the rest pose
  std::optional<ProbeLight> light;  // in place of the environment, in raster mode
  float seconds = 1.0F / 30;        // since the frame before; the exposure adapts by it
};

// The frame and the sample that are being recorded. Passes read it in their Record functions.
struct FrameState {
  Settings settings;
  std::shared_ptr<const GpuEnvironment> environment;
  Shot shot, previous_shot;  // their poses are filled in
  bool reset = true;         // nothing of earlier frames may be used
  uint32_t age = 0;          // frames since the last reset
  bool averaged = false;     // samples or frames will be averaged
  bool posed = true;         // the geometry differs from that of the sample before, or there was none
  uint32_t sample = 0;       // how many of this picture's samples came before
  uint32_t noise_index = 0;  // differs for every sample of every frame
  glm::vec2 jitter{0};       // of the sample from its pixel's centre: pixels, x right and y down
  kit::DescriptorSet set;    // set 1, which scene.glsl declares
  const VariantChooser* variants = nullptr;
};

struct NamedImage {
  Resource resource;
  tp_content content = TP_CONTENT_DATA;
  uint32_t channels = 3;  // how many of R, G, B and A mean something
};

// An image in a compute shader's set 0.
struct ImageBinding {
  enum Kind : uint8_t { Nearest, Linear, DepthTest, Storage };
  Resource image;
  Kind kind;
};
inline ImageBinding nearest(Resource image) { return {image, ImageBinding::Nearest}; }
inline ImageBinding linear(Resource image) { return {image, ImageBinding::Linear}; }
inline ImageBinding storage(Resource image) { return {image, ImageBinding::Storage}; }

// A compute shader of 8x8 groups. Its set 1 is the frame's.
struct PixelPass {
  std::string name;
  std::string_view spirv;
  VkExtent2D extent{};
  std::vector<ImageBinding> images;  // each one's binding is its position
  std::function<kit::Push()> push;   // optional; called for each frame
  std::vector<uint32_t> constants;   // of specialisation
};

// Keeps compute pipelines from one graph to the next.
class ShaderCache {
 public:
  explicit ShaderCache(const kit::Device& device) : device_(device) {}

  kit::ComputeShader& get(std::string_view spirv, const std::vector<uint32_t>& constants = {});

 private:
  const kit::Device& device_;
  std::map<std::pair<const char*, std::vector<uint32_t>>, kit::ComputeShader> shaders_;
};

// Lives, and stays in place, until the renderer next builds its graph. So Record functions may refer to it.
class Frame {
 public:
  Frame(const GpuScene& gpu_scene, const FrameState& frame_state, ShaderCache& cache, VkExtent2D rendered);
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;
  ~Frame() = default;

  // A scratch image, of the rendered extent unless another is given.
  Resource add_image(std::string name, VkFormat format = VK_FORMAT_R16G16B16A16_SFLOAT, VkExtent2D size = {});
  void add_pass(const PixelPass& pass);
  // The latest image of that name.
  Resource operator[](const std::string& name) const { return images.at(name).resource; }
  kit::Descriptor describe(const ImageBinding& binding) const;
  // Of a compute shader that has these images and the scene.
  std::vector<Use> uses_of(const std::vector<ImageBinding>& bindings) const;

  const kit::Device& device;
  const GpuScene& scene;
  const FrameState& state;
  ShaderCache& shaders;
  const VkExtent2D extent;
  FrameGraph graph;
  // To replace an image, put another under its name. Those that are named at the end outlive the frame.
  std::map<std::string, NamedImage> images;
  // All that scene.glsl reaches: a pass of graph.add_pass that includes it reads this.
  const Resource scene_data;
  // For each pixel, 1 + the number of the instance that is seen, and its triangle.
  Resource visibility{};
  // In raster mode, what lighting.glsl takes as bindings 0 and 1.
  std::vector<ImageBinding> shadow_maps;
  // Set by a pass that reads the deformed vertices of GpuScene::instances even while simpler levels are drawn.
  bool needs_full_detail = false;

 private:
  std::array<kit::Owned<VkSampler>, 3> samplers_;
};

}  // namespace render
