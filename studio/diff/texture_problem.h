// Optimises a mesh's textures, so that it looks like another mesh from every side and under any light.
//
// The reference renderer draws both, with its own shadows and materials. The differentiable shading adds only how the
// second picture changes as the textures do, so the ways in which the two shadings differ are not learned.
#pragma once

#include "render/renderer.h"
#include "studio/diff/adam.h"

namespace studio {

// Texel in shaders/texture_problem.glsl.
struct FittedTexel {
  glm::vec3 root_color{
      0};               // the square root of the linear colour, so that a step looks alike in the dark and the light
  glm::vec2 normal{0};  // in tangent space
  glm::vec2 finish{0};  // added to the roughness and the metalness
};

// The sides are multiples of 4, and each 4x4 block lies on one piece of the surface.
struct FittedTexture {
  glm::uvec2 size{0};
  std::vector<FittedTexel> texels;
};

// Fine enough for a view of a single object that is so many pixels wide.
uint32_t shadow_side_for(uint32_t side);

class TextureProblem {
 public:
  struct Desc {
    std::shared_ptr<const render::GpuScene> original;
    // Its opaque, lit surfaces show `start` through uv0, and have no normal map.
    std::shared_ptr<const render::GpuScene> stand_in;
    std::shared_ptr<const render::GpuEnvironment> environment;  // unseen, but each renderer would make its own
    FittedTexture start;
    uint32_t side = 0;  // of the square views
  };

  TextureProblem(const kit::Device& device, const Desc& desc);

  // Renders both meshes. All views come before the descent.
  void add_view(const render::Camera& camera, const render::ProbeLight& light);
  // That the views hold on the device.
  uint64_t bytes() const { return bytes_; }

  // Goes through all the views so many times. Call it once.
  FittedTexture descend(uint32_t rounds);

 private:
  struct View {
    kit::Buffer pixels, samples;
  };
  // View in shaders/texture_problem.glsl.
  struct ViewBlock {
    VkDeviceAddress pixels, samples;
    std::array<glm::vec3, 9> ambient;
    glm::vec3 sun, to_sun, to_eye;
  };

  render::RendererDesc renderer_desc(const Desc& desc, bool is_stand_in);
  // To calibrate is to take out of each pixel what its samples give with the starting textures.
  void record_step(const kit::Buffer& views, uint32_t first_view, uint32_t batch, bool calibrates);

  const kit::Device& device_;
  glm::uvec2 size_;
  uint32_t side_;
  std::vector<View> views_;
  std::vector<ViewBlock> blocks_;
  uint64_t bytes_ = 0;
  kit::Buffer start_, parameters_, gradients_, shown_, slopes_, captured_, captured_count_;
  kit::ComputeShader forward_, loss_, backward_, prior_;
  Adam adam_;
  render::Renderer original_, stand_in_;
  kit::Recorder recorder_;
};

}  // namespace studio
