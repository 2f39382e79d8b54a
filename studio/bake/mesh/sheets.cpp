// Renders sheets in tiles, with several samples for each texel.
#include "studio/bake/mesh/sheets.h"

#include <glm/ext/matrix_transform.hpp>
#include <glm/gtc/color_space.hpp>
#include <glm/gtc/type_ptr.hpp>

#include <algorithm>

#include "render/scene/reading.h"

namespace studio::lod {
namespace {

constexpr uint32_t kSamplesAcross = 3;
constexpr uint32_t kTileTexels = 272;

// A node for each layout.
render::Scene make_stage(const render::Scene& scene, std::span<const SheetLayout* const> layouts) {
  render::Scene stage{.materials = scene.materials,
                      .images = scene.images,
                      .chains = scene.chains,
                      .neural_textures = scene.neural_textures};
  for (const SheetLayout* layout : layouts) {
    stage.nodes.push_back({.primitives = add_primitives(stage, layout->mesh), .instances = layout->copies});
  }
  return stage;
}

render::RendererDesc unlit_renderer(const kit::Device& device) {
  const render::Environment dark = render::make_environment(render::Panorama{1, 1, {glm::vec3(0)}});
  return {.extent = {1, 1},
          .settings = {.shadows = false, .tone_mapper = render::ToneMapper::None},
          .environment = std::make_shared<render::GpuEnvironment>(device, dark)};
}

}  // namespace

float Sheet::peak_emission() const {
  float peak = 0;
  for (const SheetTexel& texel : texels) {
    if (texel.coverage == 0) continue;
    peak = std::max(peak, std::max({texel.emission.r, texel.emission.g, texel.emission.b}) / texel.coverage);
  }
  return peak;
}

SheetPainter::SheetPainter(const kit::Device& device, const render::Scene& scene,
                           std::span<const SheetLayout* const> layouts)
    : device_(device),
      layouts_(layouts.begin(), layouts.end()),
      stage_(std::make_shared<render::GpuScene>(device, make_stage(scene, layouts))),
      renderer_(stage_, unlit_renderer(device)) {}

Sheet SheetPainter::paint(size_t layout) {
  constexpr float kOutOfSight = 1e6F;
  const glm::uvec2 size = layouts_[layout]->size;
  if (size.x == 0) return {};
  const glm::uvec2 tile = glm::min(size, kTileTexels);
  renderer_.resize({tile.x * kSamplesAcross, tile.y * kSamplesAcross});
  render::Pose pose = render::rest_pose(stage_->scene());
  std::ranges::fill(pose.world_from_node, glm::translate(glm::mat4(1), glm::vec3(kOutOfSight)));
  pose.world_from_node[layout] = glm::mat4(1);
  Sheet sheet{size, std::vector<SheetTexel>(size_t{size.x} * size.y)};
  for (uint32_t y = 0; y < size.y; y += tile.y) {
    for (uint32_t x = 0; x < size.x; x += tile.x) paint_tile(pose, layouts_[layout]->depth, {x, y}, sheet);
  }
  return sheet;
}

void SheetPainter::paint_tile(const render::Pose& pose, float depth, glm::uvec2 corner, Sheet& sheet) {
  const glm::uvec2 pixels(renderer_.extent().width, renderer_.extent().height);
  const glm::vec2 half = glm::vec2(pixels) / (2.0F * kSamplesAcross);
  const glm::vec3 eye((glm::vec2(corner) + half) * glm::vec2(1, -1), 2 * depth);
  renderer_.render({{.world_from_camera = glm::translate(glm::mat4(1), eye),
                     .orthographic_half_height = half.y,
                     .near_plane = depth / 2,
                     .far_plane = 4 * depth},
                    pose});
  const render::FrameImages images = renderer_.images();
  const auto read = [&](const char* name) { return kit::download_rgba(device_, *images.at(name).image); };
  const std::vector<float> depths = read("depth"), albedos = read("albedo"), normals = read("normal"),
                           emissions = read("emission"), finishes = read("material");
  constexpr float kShare = 1.0F / (kSamplesAcross * kSamplesAcross);
  for (uint32_t y = 0; y < pixels.y; ++y) {
    for (uint32_t x = 0; x < pixels.x; ++x) {
      const glm::uvec2 place = corner + glm::uvec2(x, y) / kSamplesAcross;
      const size_t at = 4 * (size_t{y} * pixels.x + x);
      if (place.x >= sheet.size.x || place.y >= sheet.size.y || depths[at] == 0) continue;
      SheetTexel& texel = sheet.texels[size_t{place.y} * sheet.size.x + place.x];
      texel.coverage += kShare;
      texel.z += kShare * (eye.z - depths[at]);
      texel.albedo += kShare * glm::make_vec3(&albedos[at]);
      texel.normal += kShare * glm::make_vec3(&normals[at]);
      texel.emission += kShare * glm::make_vec3(&emissions[at]);
      texel.finish += kShare * glm::make_vec4(&finishes[at]);
    }
  }
}

void add_sheet_map(render::Scene& scene, render::Material& material, render::TextureSlot slot,
                   const render::Sampler& sampler, const Sheet& sheet,
                   const std::function<glm::vec4(const SheetTexel&)>& value) {
  std::vector<float> samples;
  for (const SheetTexel& texel : sheet.texels) {
    const glm::vec4 linear = glm::clamp(value(texel), 0.0F, 1.0F);
    const glm::vec4 stored = slot <= render::kEmissiveMap ? glm::convertLinearToSRGB(linear) : linear;
    samples.insert(samples.end(), {stored.r, stored.g, stored.b, stored.a});
  }
  const kit::Image image = kit::from_floats(sheet.size.x, sheet.size.y, 4, samples);
  material.textures[slot] = {render::add_image(scene, kit::convert(image, 4, kit::SampleType::U8)), sampler};
}

}  // namespace studio::lod
