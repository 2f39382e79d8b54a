// Material functions and replacements for SSAO: shaders that are compiled at run time, and may have variants.
#pragma once

#include <list>

#include "render/renderer.h"
#include "render/variants/chooser.h"

namespace render {

// A source sets a stage's shading rate by defining NAME_RATE and NAME_TOLERANCE, with one of these names.
inline constexpr std::array<std::string_view, 2> kRateNames{"SHADING", "BLUR"};
inline constexpr uint32_t kLowestRate = 4;

// The side in pixels of what one group of coarse.glsl shades.
constexpr uint32_t coarse_tile(uint32_t rate) { return 7 * rate + 1; }

// One, with all its variants, as SPIR-V.
struct ScreenShader {
  struct Stage {
    std::string spirv;
    uint32_t rate = 1;
  };

  ScreenShader(const GpuScene& scene, ShaderDesc shader_desc);

  ShaderDesc desc;
  VariantSet set;
  std::vector<std::vector<Stage>> stages;  // of each variant
  kit::Buffer materials;                   // as band.glsl has it
};

using ScreenShaders = std::vector<std::shared_ptr<const ScreenShader>>;
ScreenShaders load_screen_shaders(const GpuScene& scene, const std::vector<ShaderDesc>& descs);

// Their passes in one frame's graph, which it must outlive.
class ScreenPasses {
 public:
  ScreenPasses(Frame& frame, VariantChooser& chooser, ScreenShaders shaders)
      : frame_(frame), chooser_(chooser), shaders_(std::move(shaders)) {}

  // Changes the G-buffer.
  void add_materials(Resource visibility, Resource face);
  // Fills `ao`, with the renderer's own shader unless there is another.
  void add_ssao(Resource face, Resource ao);
  // Once the graph is compiled, so that no frame stalls on a change of variant.
  void make_pipelines();

 private:
  struct Dispatch {
    std::shared_ptr<const ScreenShader> shader;
    uint32_t stage = 0;
    std::vector<ImageBinding> images;
    std::vector<kit::ComputeShader> pipelines;  // for each variant
  };

  void add(const std::string& name, const std::shared_ptr<const ScreenShader>& shader, uint32_t stage,
           std::vector<ImageBinding> images);
  kit::Arguments arguments(const Dispatch& dispatch, const VariantBand& band) const;

  Frame& frame_;
  VariantChooser& chooser_;
  ScreenShaders shaders_;
  std::list<Dispatch> dispatches_;
};

}  // namespace render
