// Compiles material functions and SSAO's variants, and dispatches one variant for each band of distances.
#include "render/variants/screen_shaders.h"

#include <algorithm>

#include "base/parallel.h"
#include "base/spelling.h"
#include "base/text.h"
#include "embedded/material_points_comp_spv.h"
#include "render/passes/shading.h"
#include "render/scene/camera.h"
#include "render/variants/glsl.h"

namespace render {
namespace {

// As in band.glsl.
struct BandConstants {
  glm::vec3 eye;
  float from, to, unused;
  VkDeviceAddress materials, fault_count;
};

// The dispatch depends on it, so it is read from the text, and the shader is told what was read.
uint32_t shading_rate(const std::string& source, std::string_view name, const std::string& path) {
  const std::string start = fmt::format("#define {}_RATE ", name);
  for (const std::string_view line : tensorpass::split_lines(source)) {
    if (!line.starts_with(start)) continue;
    const std::string_view value = line.substr(start.size(), line.find_first_of(" \t/", start.size()) - start.size());
    for (uint32_t rate = 1; rate <= kLowestRate; ++rate) {
      if (value == std::to_string(rate)) return rate;
    }
    kit::refuse("{}: {}_RATE must be a number from 1 to {}", path, name, kLowestRate);
  }
  return 1;
}

// A guess from the field's first mention: it is assigned, from other things. A wrong one only blurs a lower rate.
bool sets_afresh(std::string_view source, std::string_view field) {
  const size_t mention = source.find(field);
  if (mention == std::string_view::npos) return false;
  const std::string_view rest =
      source.substr(mention + field.size(), source.find(';', mention) - mention - field.size());
  const size_t sign = rest.find_first_not_of(" \t\n");
  return sign != std::string_view::npos && rest[sign] == '=' && !rest.substr(sign).starts_with("==") &&
         rest.find(field) == std::string_view::npos;
}

std::string with_material_entry(const std::string& source) {
  const auto kept = [&](std::string_view field) { return sets_afresh(source, field) ? 0 : 1; };
  return fmt::format(
      "#include \"render/variants/material.glsl\"\n{}"
      "#define TP_KEPT Material(vec3({}), {}, {}, {}, vec3({}), vec3({}))\n"
      "#include \"render/variants/material_main.glsl\"\n",
      source, kept(".base_color"), kept(".roughness"), kept(".metallic"), kept(".occlusion"), kept(".normal"),
      kept(".emission"));
}

bool mentions_material(const std::string& source) {
  return std::ranges::any_of(tensorpass::split_lines(source), [](std::string_view line) {
    return !line.starts_with("#line") && line.substr(0, line.find("//")).find("material") != std::string_view::npos;
  });
}

std::vector<ScreenShader::Stage> compile_stages(ShaderKind kind, const std::string& path) {
  const std::string source = read_glsl(path, true);
  if (kind == ShaderKind::Ssao && source.find("render/variants/ssao_main.glsl") == std::string::npos) {
    kit::refuse("{}: it is not a version of the renderer's SSAO\n  'tensorpass simplify builtin:ssao' writes some",
                path);
  }
  if (kind == ShaderKind::Material && !mentions_material(source)) {
    kit::refuse("{}: it has no material function\n  define void material(Point point, inout Material surface)", path);
  }
  const std::string whole = kind == ShaderKind::Ssao ? source : with_material_entry(source);
  std::vector<ScreenShader::Stage> stages;
  for (const std::string_view name : std::span(kRateNames).first(kind == ShaderKind::Ssao ? 2 : 1)) {
    const uint32_t rate = shading_rate(source, name, path);
    const bool has_tolerance = source.find(fmt::format("#define {}_TOLERANCE", name)) != std::string::npos;
    const std::string tolerance = has_tolerance ? fmt::format("{}_TOLERANCE", name) : "1";
    const std::string start = fmt::format("#define TP_RATE {}\n#define TP_TOLERANCE {}\n", rate, tolerance);
    stages.push_back({compile_shader(start + whole, path), rate});
  }
  return stages;
}

// 1 for each that has the name, or else for the one with that index. An unlit surface has no use for a material.
std::vector<uint32_t> material_mask(const std::vector<Material>& materials, const std::string& chosen) {
  std::vector<std::string_view> names;
  for (const Material& material : materials) names.push_back(material.name);
  const bool by_name = std::ranges::count(names, chosen) > 0;
  std::vector<uint32_t> mask(std::max<size_t>(materials.size(), 1));
  bool found = chosen.empty();
  for (size_t i = 0; i < materials.size(); ++i) {
    if (!chosen.empty() && chosen != (by_name ? materials[i].name : std::to_string(i))) continue;
    found = true;
    mask[i] = materials[i].unlit ? 0 : 1;
  }
  if (!found) {
    kit::refuse("the scene has no material '{}'; it has {}, with indices from 0{}", chosen, materials.size(),
                tensorpass::suggest(chosen, names));
  }
  return mask;
}

}  // namespace

ScreenShader::ScreenShader(const GpuScene& scene, ShaderDesc shader_desc)
    : desc(std::move(shader_desc)),
      set(usable_variants(desc.variants ? *desc.variants : read_variants(desc.path, desc.kind), scene.device())),
      stages(set.variants.size()),
      materials(kit::make_buffer(scene.device(), material_mask(scene.scene().materials, desc.material))) {
  tensorpass::parallel_for(stages.size(),
                           [&](size_t i) { stages[i] = compile_stages(set.kind, set.variants[i].path); });
}

ScreenShaders load_screen_shaders(const GpuScene& scene, const std::vector<ShaderDesc>& descs) {
  constexpr size_t kMostShaders = 64;
  if (descs.size() > kMostShaders) kit::refuse("a frame has at most {} material functions", kMostShaders);
  ScreenShaders shaders;
  for (const ShaderDesc& desc : descs) shaders.push_back(std::make_shared<const ScreenShader>(scene, desc));
  return shaders;
}

std::string ShaderDesc::name() const {
  return kind == ShaderKind::Ssao ? "ssao" : material.empty() ? path : material + "=" + path;
}

kit::Arguments ScreenPasses::arguments(const Dispatch& dispatch, const VariantBand& band) const {
  const ScreenShader& shader = *dispatch.shader;
  kit::Arguments arguments{.push = BandConstants{position(frame_.state.shot.camera), band.from, band.to, 0,
                                                 shader.materials.address(), shader.desc.fault_count},
                           .shared = &frame_.state.set};
  for (const ImageBinding& binding : dispatch.images) arguments.descriptors.push_back(frame_.describe(binding));
  return arguments;
}

void ScreenPasses::add(const std::string& name, const std::shared_ptr<const ScreenShader>& shader, uint32_t stage,
                       std::vector<ImageBinding> images) {
  Dispatch& dispatch = dispatches_.emplace_back(Dispatch{shader, stage, std::move(images)});
  for (const auto& stages : shader->stages)
    dispatch.pipelines.emplace_back(frame_.device, stages[stage].spirv, std::vector{stage});
  chooser_.add(name, shader->set, frame_.extent, /*banded=*/true);
  frame_.graph.add_pass(name, frame_.uses_of(dispatch.images), [this, &dispatch, name](kit::Recorder& recorder) {
    for (const VariantBand& band : chooser_.bands(name)) {
      const uint32_t rate = dispatch.shader->stages[band.variant][dispatch.stage].rate;
      if (band.from > 0) recorder.barrier();
      dispatch.pipelines[band.variant].run(recorder, arguments(dispatch, band),
                                           kit::groups_for(frame_.extent, rate > 1 ? coarse_tile(rate) : 8));
    }
  });
}

void ScreenPasses::add_materials(Resource visibility, Resource face) {
  std::vector<ImageBinding> images;
  for (const std::shared_ptr<const ScreenShader>& shader : shaders_) {
    if (shader->set.kind != ShaderKind::Material) continue;
    if (frame_.state.settings.mode != Mode::Raster) {
      kit::refuse("{}: the path tracer does not run material functions\n  use --mode raster", shader->desc.path);
    }
    if (images.empty()) {
      PixelPass points{"material points", embedded::material_points_comp_spv, frame_.extent, {nearest(visibility)}};
      for (const char* name : {"material keys", "world positions", "model positions"}) {
        images.push_back(nearest(frame_.add_image(name, VK_FORMAT_R32G32B32A32_SFLOAT)));
        points.images.push_back(storage(images.back().image));
      }
      frame_.add_pass(points);
      for (const char* name : {"albedo", "normal", "emission", "material"}) images.push_back(storage(frame_[name]));
      images.push_back(storage(face));
    }
    add(shader->desc.name(), shader, 0, images);
  }
}

void ScreenPasses::add_ssao(Resource face, Resource ao) {
  const auto shader = std::ranges::find(shaders_, ShaderKind::Ssao, [](const auto& each) { return each->set.kind; });
  const std::array stages = screen_ao_passes(frame_, face, ao);
  for (uint32_t stage = 0; stage < stages.size(); ++stage) {
    if (shader == shaders_.end()) {
      frame_.add_pass(stages[stage]);
    } else {
      add(stages[stage].name, *shader, stage, stages[stage].images);
    }
  }
}

void ScreenPasses::make_pipelines() {
  std::vector<std::pair<const Dispatch*, kit::ComputeShader*>> all;
  for (Dispatch& dispatch : dispatches_) {
    for (kit::ComputeShader& pipeline : dispatch.pipelines) all.emplace_back(&dispatch, &pipeline);
  }
  tensorpass::parallel_for(all.size(), [&](size_t i) { all[i].second->compile(arguments(*all[i].first, {})); });
}

}  // namespace render
