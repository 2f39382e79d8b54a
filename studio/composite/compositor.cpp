// Records the passes that shadow a photo and blend a character into it.
#include "studio/composite/compositor.h"

#include <glm/ext/matrix_transform.hpp>

#include <algorithm>
#include <utility>

#include "embedded/blend_character_comp_spv.h"
#include "embedded/draw_heights_comp_spv.h"
#include "embedded/ground_shadow_comp_spv.h"
#include "studio/diff/gpu_mesh.h"

namespace studio {
namespace {

// As in composite.glsl.
constexpr uint32_t kPhases = 16, kSkyLayers = 8, kSunSide = 256, kSkySide = 64;
constexpr uint32_t kMapTexels = kPhases * (kSunSide * kSunSide + kSkyLayers * kSkySide * kSkySide);
// The rest stands for the light that the character throws back.
constexpr float kSkyBlocked = 0.9F;

struct Caster {
  glm::vec3 direction;
  glm::vec3 share;  // of the ground's irradiance
};

struct CompositeBlock {
  VkDeviceAddress maps, depth;
  glm::uvec2 depth_size;
  float depth_scale, depth_strength;
  glm::vec3 center;  // of the character, from the camera
  float radius;
  float ground;  // its height, from the camera
  std::array<Caster, size_t{kPhases} * (1 + kSkyLayers)> casters;
};

struct DrawArguments {
  uint32_t instance, triangles, lanes;
};

// Evenly spread over the unit disc.
glm::vec2 disc_point(uint32_t index, uint32_t count) {
  const float angle = 2 * kPi * (2 - std::numbers::phi_v<float>)*static_cast<float>(index);
  return std::sqrt((static_cast<float>(index) + 0.5F) / static_cast<float>(count)) *
         glm::vec2(std::cos(angle), std::sin(angle));
}

// The sun's disc, and then the sky by the cosine, so that each direction's share follows its radiance alone.
void choose_casters(const Light& light, std::span<Caster> casters) {
  const glm::vec3 across = glm::normalize(
      glm::cross(light.to_sun, std::abs(light.to_sun.y) < 0.9F ? glm::vec3(0, 1, 0) : glm::vec3(1, 0, 0)));
  const glm::mat2x3 disc = glm::mat2x3(across, glm::cross(light.to_sun, across)) * std::tan(light.sun_radius);
  glm::vec3 total(1e-20F);
  for (uint32_t index = 0; index < casters.size(); ++index) {
    Caster& caster = casters[index];
    if (index < kPhases) {
      caster.direction = glm::normalize(light.to_sun + disc * disc_point(index, kPhases));
      caster.share = light.sun * std::max(caster.direction.y, 0.0F) / float{kPhases};
    } else {
      const glm::vec2 point = disc_point(index - kPhases, kPhases * kSkyLayers);
      caster.direction = {point.x, std::sqrt(1 - glm::dot(point, point)), point.y};
      caster.share = glm::max(evaluate(light.ambient, caster.direction), 0.0F) * kPi / float{kPhases * kSkyLayers};
    }
    total += caster.share;
  }
  for (uint32_t index = 0; index < casters.size(); ++index)
    casters[index].share *= (index < kPhases ? 1 : kSkyBlocked) / total;
}

glm::vec3 underside(const render::Bounds& bounds) { return {bounds.center().x, bounds.low.y, bounds.center().z}; }

}  // namespace

Compositor::Compositor(const render::GpuScene& character, const Placement& placement, const DepthSensor& sensor,
                       float metres_per_unit)
    : character_(character),
      device_(character_.device()),
      placement_(placement),
      metres_per_unit_(metres_per_unit),
      depth_(device_, sensor),
      draw_(device_, embedded::draw_heights_comp_spv),
      shadow_(device_, embedded::ground_shadow_comp_spv),
      blend_(device_, embedded::blend_character_comp_spv),
      sampler_(kit::make_sampler(device_, VK_FILTER_LINEAR)),
      block_(device_, sizeof(CompositeBlock), VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT),
      maps_(device_, kMapTexels * sizeof(uint32_t)) {}

void Compositor::adapt(render::Settings& settings) {
  settings.mode = render::Mode::Raster;
  settings.background = settings.auto_exposure = settings.bloom = false;
  settings.tone_mapper = render::ToneMapper::None;
}

void Compositor::set_backdrop(const Backdrop& backdrop) {
  const kit::Image& photo = backdrop.photo;
  const VkFormat format = photo.type == kit::SampleType::U8 ? VK_FORMAT_R8G8B8A8_SRGB : VK_FORMAT_R16G16B16A16_SFLOAT;
  if (photo_.extent().width != photo.width || photo_.extent().height != photo.height ||
      photo_.desc().format != format) {
    photo_ = {device_, {{photo.width, photo.height}, format, VK_IMAGE_USAGE_SAMPLED_BIT}};
    staging_ = {device_, photo.data.size(), 0, kit::Memory::Upload};
  }
  std::ranges::copy(photo.data, staging_.mapped().begin());
  Pinhole in_metres = backdrop.camera;
  in_metres.world_from_camera[3] *= glm::vec4(glm::vec3(metres_per_unit_), 1);
  depth_.set_frame(backdrop.depth ? &*backdrop.depth : nullptr, in_metres);
  is_backdrop_new_ = true;

  const glm::mat3 own_from_world = glm::rotate(glm::mat4(1), -placement_.turn, glm::vec3(0, 1, 0));
  light_ = backdrop.light;
  light_.ambient = transformed(light_.ambient, own_from_world);
  light_.to_sun = own_from_world * light_.to_sun;
  const Intrinsics& lens = backdrop.camera.intrinsics;
  const glm::vec3 offset =
      own_from_world * (glm::vec3(backdrop.camera.world_from_camera[3]) - placement_.position) / placement_.scale;
  camera_ = {.world_from_camera = own_from_world * glm::mat3(backdrop.camera.world_from_camera),
             .vertical_fov = lens.vertical_fov(),
             .near_plane = character_.bounds().radius() / 50,
             .focus_distance = glm::length(offset),
             .shift = 2.0F * lens.principal / glm::vec2(lens.size) - 1.0F};
  camera_.world_from_camera[3] = glm::vec4(underside(character_.bounds()) + offset, 1);
}

void Compositor::direct(render::Shot& shot) const {
  shot.camera = camera_;
  shot.light = {light_.ambient, {light_.to_sun, light_.sun, light_.sun_radius}};
}

// Once for each backdrop, however many renderers show it.
void Compositor::record_backdrop(kit::Recorder& recorder) {
  if (!std::exchange(is_backdrop_new_, false)) return;
  kit::record_copy(device_, recorder.commands(), staging_, photo_);
  recorder.barrier();
  depth_.record(recorder, kit::sampled(photo_, sampler_.get()));
}

void Compositor::record_height_maps(kit::Recorder& recorder, const render::Frame& frame) {
  const render::Shot& shot = frame.state.shot;
  const glm::vec3 eye = shot.camera.world_from_camera[3];
  render::Bounds bounds;
  for (const render::Instance& instance : character_.instances()) {
    const render::Bounds own = character_.bounds(instance, shot.pose);
    if (own.empty()) continue;
    bounds.add(own.low);
    bounds.add(own.high);
  }
  CompositeBlock block{
      maps_.address(),   depth_.result(),       depth_.size(),           1 / (metres_per_unit_ * placement_.scale),
      depth_.strength(), bounds.center() - eye, 1.05F * bounds.radius(), character_.bounds().low.y - eye.y};
  choose_casters(light_, block.casters);
  kit::record_update(device_, recorder.commands(), block_, std::as_bytes(std::span(&block, 1)));
  record_fill(device_, recorder, maps_, UINT32_MAX);
  recorder.barrier();
  for (uint32_t index = 0; index < character_.instances().size(); ++index) {
    const uint32_t triangles = character_.scene().primitives[character_.instances()[index].primitive].index_count / 3;
    // A GPU needs several threads on each triangle of a coarse mesh to be busy.
    const uint32_t lanes = device_.is_software() ? 1 : std::clamp(16384 / std::max(triangles, 1U), 1U, 128U);
    const DrawArguments arguments{index, triangles, lanes};
    const uint32_t map_runs = lanes > 1 ? kPhases : 1;
    draw_.run(recorder, {{kit::uniform(block_)}, arguments, &frame.state.set},
              {linear_groups(size_t{triangles} * lanes), 1 + kSkyLayers, map_runs});
  }
  recorder.barrier();
}

void Compositor::add_passes(render::Frame& frame) {
  using render::Access;
  frame.needs_full_detail = true;
  const render::Resource color = frame["color"], depth = frame["depth"];
  const render::Resource samples = frame.add_image("shadow samples"), shadow = frame.add_image("shadow");
  const render::Resource blended = frame.add_image("composite"), matte = frame.add_image("matte", VK_FORMAT_R32_SFLOAT);
  const kit::Groups groups = kit::groups_for(frame.extent);
  const render::Use scene{frame.scene_data, Access::ComputeRead};
  frame.graph.add_pass(
      "composite", {scene, {samples, Access::ComputeWrite}}, [=, this, &frame](kit::Recorder& recorder) {
        record_backdrop(recorder);
        record_height_maps(recorder, frame);
        shadow_.run(recorder, {{kit::uniform(block_), frame.describe(render::storage(samples))}, {}, &frame.state.set},
                    groups);
      });
  frame.graph.add_pass("composite",
                       {scene,
                        {color, Access::ComputeRead},
                        {depth, Access::ComputeRead},
                        {samples, Access::ComputeRead},
                        {blended, Access::ComputeWrite},
                        {shadow, Access::ComputeWrite},
                        {matte, Access::ComputeWrite}},
                       [=, this, &frame](kit::Recorder& recorder) {
                         kit::Descriptors images{kit::uniform(block_), kit::sampled(photo_, sampler_.get())};
                         for (const render::Resource read : {color, depth, samples})
                           images.push_back(frame.describe(render::nearest(read)));
                         for (const render::Resource written : {blended, shadow, matte})
                           images.push_back(frame.describe(render::storage(written)));
                         blend_.run(recorder, {images, {}, &frame.state.set}, groups);
                       });
  frame.images["color"].resource = blended;
  frame.images["shadow"] = {shadow, TP_CONTENT_COLOR, 3};
  frame.images["matte"] = {matte, TP_CONTENT_DATA, 1};
}

}  // namespace studio
