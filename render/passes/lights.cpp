// Places lights, cascades for the directional ones, and a cube or a single view for the others.
#include "render/passes/lights.h"

#include <glm/geometric.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "render/scene/camera.h"

namespace render {
namespace {

using glm::vec3;

constexpr uint32_t kCascades = 3;
constexpr uint32_t kCubeFaces = 6;
constexpr uint32_t kShadowedDirectionals = 2;  // besides the sun
constexpr uint32_t kShadowedLocals = 8;
// glTF's lights have no size. These make their shadows a little soft.
constexpr float kDirectionalRadius = 0.01F;
constexpr float kLocalRadiusOfScene = 0.01F;
// Views reach this far past what they serve, to leave room for the filter.
constexpr float kViewMargin = 1.08F;

Camera shining_along(const vec3& direction, const vec3& eye) {
  Camera camera = look_at(vec3(0), direction);
  camera.world_from_camera[3] = glm::vec4(eye, 1);
  camera.focus_distance = 0;
  return camera;
}

// Sizes come in steps and centres in whole texels, so that a shadow's edge does not crawl when something else moves.
float stepped(float size) { return std::exp2(std::ceil(std::log2(size) * 4) / 4); }

Camera cascade(const vec3& direction, const vec3& center, float radius, uint32_t side, const Bounds& bounds) {
  Camera camera = shining_along(direction, vec3(0));
  const glm::dmat3 axes(camera.world_from_camera);
  const double texel = 2.0 * radius / side;
  const glm::dvec2 across = glm::round(glm::dvec2(glm::dvec3(center) * axes) / texel) * texel;
  camera.world_from_camera[3] = glm::vec4(axes * glm::dvec3(across, (glm::dvec3(bounds.center()) * axes).z), 1);
  camera.orthographic_half_height = radius;
  camera.far_plane = stepped(bounds.radius() * kViewMargin);
  camera.near_plane = -*camera.far_plane;
  return camera;
}

// The last holds the whole scene. The finer ones lie ahead of the viewer, and are left out where they would be empty.
std::vector<Camera> cascades(const vec3& direction, const Camera& viewer, uint32_t side, const Bounds& bounds) {
  const float whole = stepped(bounds.radius() * kViewMargin);
  const float finest = stepped(viewer.focus_distance > 0 ? std::min(viewer.focus_distance, whole / 6) : whole / 9);
  std::vector<Camera> cameras;
  for (const float radius : {finest, std::sqrt(finest * whole)}) {
    const vec3 center = position(viewer) - vec3(viewer.world_from_camera[2]) * radius * 0.75F;
    if (glm::distance(center, glm::clamp(center, bounds.low, bounds.high)) > radius) continue;
    cameras.push_back(cascade(direction, center, radius, side, bounds));
  }
  cameras.push_back(cascade(direction, bounds.center(), whole, side, bounds));
  return cameras;
}

std::vector<Camera> local_views(const Light& light, const LightPlace& place, const Bounds& bounds) {
  constexpr float kWidestSingleView = 1;
  const bool single = light.type == LightType::Spot && light.outer_cone <= kWidestSingleView;
  std::vector<Camera> cameras;
  for (int face = 0; face < (single ? 1 : int{kCubeFaces}); ++face) {
    vec3 axis(0);
    axis[face / 2] = face % 2 == 0 ? 1 : -1;
    Camera& camera = cameras.emplace_back(shining_along(single ? place.direction : axis, place.position));
    camera.vertical_fov = 2 * std::atan(kViewMargin * (single ? std::tan(std::max(light.outer_cone, 0.01F)) : 1));
    camera.near_plane = stepped(std::min(bounds.radius(), light.range.value_or(bounds.radius())) / 1000);
  }
  return cameras;
}

GpuLight describe_light(const Light& light, const LightPlace& place, const vec3& eye, const Bounds& bounds) {
  const bool directional = light.type == LightType::Directional;
  GpuLight result{.position = place.position - eye,
                  .type = static_cast<uint32_t>(light.type),
                  .direction = place.direction,
                  .radius = directional ? kDirectionalRadius : kLocalRadiusOfScene * bounds.radius(),
                  .intensity = light.color * light.intensity,
                  .inverse_range = light.range ? 1 / *light.range : 0};
  if (light.type == LightType::Spot) {
    result.cone_scale = 1 / std::max(std::cos(light.inner_cone) - std::cos(light.outer_cone), 0.001F);
    result.cone_offset = -std::cos(light.outer_cone) * result.cone_scale;
  }
  return result;
}

Sun sun_of(const FrameState& state) {
  if (state.shot.light) return state.shot.light->sun;
  Sun sun = state.environment->environment().sun;
  const float cosine = std::cos(state.settings.environment_rotation);
  const float sine = std::sin(state.settings.environment_rotation);
  const vec3 direction = sun.direction;
  sun.direction = {cosine * direction.x + sine * direction.z, direction.y, cosine * direction.z - sine * direction.x};
  sun.irradiance *= state.settings.environment_intensity;
  return sun;
}

}  // namespace

ShadowAtlas::ShadowAtlas(const GpuScene& scene, const Settings& settings)
    : scene_(scene.scene()), rows_(scene_.lights.size()) {
  if (!settings.shadows || settings.mode != Mode::Raster) return;
  constexpr uint32_t kTallestInSides = 1 + kShadowedDirectionals + kShadowedLocals / 2;
  const uint32_t limit = scene.device().properties().limits.maxFramebufferHeight;
  const uint32_t side = std::clamp(settings.shadow_map_side, 16U, limit / kTallestInSides);
  extent_ = {kCascades * side, 0};
  sun_ = add_row(side, kCascades);

  std::vector<size_t> order(rows_.size());
  std::iota(order.begin(), order.end(), size_t{0});
  std::ranges::stable_sort(order, std::greater(), [&](size_t index) {
    return glm::dot(scene_.lights[index].color, vec3(scene_.lights[index].intensity));
  });
  uint32_t directionals = 0;
  uint32_t locals = 0;
  for (const size_t index : order) {
    if (scene_.lights[index].type == LightType::Directional) {
      if (directionals++ < kShadowedDirectionals) rows_[index] = add_row(side, kCascades);
    } else if (locals++ < kShadowedLocals) {
      rows_[index] = add_row(side / 2, kCubeFaces);
    }
  }
}

ShadowAtlas::Row ShadowAtlas::add_row(uint32_t side, uint32_t count) {
  const Row row{static_cast<uint32_t>(tiles_.size()), side};
  for (uint32_t i = 0; i < count; ++i) {
    tiles_.push_back({{static_cast<int32_t>(i * side), static_cast<int32_t>(extent_.height)}, {side, side}});
  }
  extent_.height += side;
  return row;
}

FrameLights ShadowAtlas::place_lights(const FrameState& state, const Bounds& bounds) const {
  const Camera& viewer = state.shot.camera;
  const Bounds room = bounds.empty() || bounds.radius() == 0 ? Bounds{vec3(-1), vec3(1)} : bounds;
  FrameLights result;
  const auto add = [&](GpuLight light, const Row& row, const auto& make_cameras) {
    if (light.intensity == vec3(0)) return;
    if (row.side != 0) {
      const std::vector<Camera> cameras = make_cameras();
      light.first_shadow = static_cast<uint32_t>(result.shadow_views.size());
      light.shadow_count = static_cast<uint32_t>(cameras.size());
      // Backwards, so that the coarsest cascade keeps its tile when the others come and go.
      uint32_t tile = row.first_tile + light.shadow_count;
      for (const Camera& camera : cameras) result.shadow_views.push_back({camera, --tile});
    }
    result.lights.push_back(light);
  };
  const Sun sun = sun_of(state);
  add({.direction = -sun.direction, .radius = sun.angular_radius, .intensity = sun.irradiance}, sun_,
      [&] { return cascades(-sun.direction, viewer, sun_.side, room); });
  for (size_t index = 0; index < rows_.size(); ++index) {
    const Light& light = scene_.lights[index];
    const LightPlace at = place(light, state.shot.pose);
    add(describe_light(light, at, position(viewer), room), rows_[index], [&] {
      return light.type == LightType::Directional ? cascades(at.direction, viewer, rows_[index].side, room)
                                                  : local_views(light, at, room);
    });
  }
  return result;
}

}  // namespace render
