// Ambiguities, refusals and measures of a fit.
#include "studio/fit/findings.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/median.h"

namespace studio {
namespace {

float largest(const glm::vec3& color) { return std::max({color.r, color.g, color.b}); }
bool is_grey(const glm::vec3& color) { return std::min({color.r, color.g, color.b}) >= 0.97F * largest(color); }

}  // namespace

glm::vec3 mean_albedo(std::span<const MaterialCover> covers, std::span<const MaterialFactors> materials) {
  glm::vec4 total(0);
  for (size_t index = 0; index < covers.size(); ++index) {
    total += covers[index].area * glm::vec4(covers[index].color * materials[index].albedo, 1);
  }
  return glm::clamp(glm::vec3(total) / std::max(total.w, 1e-20F), 0.0F, 1.0F);
}

HeldAlbedo hold_albedo(const Mesh& mesh, std::span<const MaterialCover> covers, Estimate& estimate) {
  const auto held = static_cast<uint32_t>(std::ranges::max_element(covers, {}, &MaterialCover::area) - covers.begin());
  const glm::vec3& albedo = estimate.materials[held].albedo;
  const bool has_color = !is_grey(albedo * covers[held].color);
  if (!has_color) {
    const glm::vec3 mean = glm::max(mean_irradiance(estimate.light), 1e-3F), tint = mean / largest(mean);
    estimate.light = scaled(estimate.light, 1.0F / tint);
    for (MaterialFactors& material : estimate.materials) material.albedo *= tint;
  }
  const std::string& name = mesh.materials[held].name;
  return {held,
          {"light-albedo-scale", "albedo",
           fmt::format("the scale of light and albedo is ambiguous: twice the light on half the albedo looks the same. "
                       "The albedo of material {}{} was held fixed at ({:.3f}, {:.3f}, {:.3f}), {}",
                       held, name.empty() ? "" : fmt::format(" '{}'", name), albedo.r, albedo.g, albedo.b,
                       has_color ? "as the scene gives it"
                                 : "which is as bright as the scene gives it, in the hue that makes the light white")}};
}

void note_unseen_normals(float coverage, std::vector<Ambiguity>& ambiguities) {
  if (coverage > 0.8F) return;
  ambiguities.push_back({"unseen-directions", "smoothness",
                         fmt::format("no surface that is seen faces {:.0f}% of directions, so the light there is only "
                                     "the smoothest that fits. A photo from another side would settle it",
                                     100 * (1 - coverage))});
}

void refuse_start(const Observation& observation, const Mesh& mesh) {
  const Pinhole& camera = observation.camera;
  const glm::vec3 center = glm::inverse(camera.world_from_camera) * glm::vec4(mesh.center, 1);
  const glm::vec2 pixel = camera.intrinsics.pixel_of(center);
  const std::string place = center.z >= 0
                                ? "is behind the camera"
                                : fmt::format("is centred on pixel ({:.0f}, {:.0f}) and about {:.0f} across", pixel.x,
                                              pixel.y, 2 * mesh.radius * camera.intrinsics.focal.y / -center.z);
  const bool masked = !observation.photo.mask.empty();
  kit::refuse("{}: from the starting camera, the mesh does not overlap the {}\n  the mesh {}\n  {}",
              observation.photo.name, masked ? "mask" : "photo", place,
              masked ? "correct the camera, or give none so that the pose is searched for" : "correct the camera");
}

void measure_match(Match& match) {
  double difference = 0, level = 0, both = 0, either = 0;
  for (size_t pixel = 0; pixel < match.targets.size(); ++pixel) {
    const Target& target = match.targets[pixel];
    const glm::vec4& render = match.rendering.pixels[pixel];
    const glm::vec3 shown = glm::mix(glm::vec3(render), glm::min(glm::vec3(render), target.color), target.clipped);
    difference += render.a * target.weight * luminance(glm::abs(shown - target.color));
    level += render.a * target.weight * luminance(target.color);
    const bool on_mask = target.silhouette >= 1, on_mesh = render.a > 0;
    both += on_mask && on_mesh ? target.in_frame : 0;
    either += on_mask || on_mesh ? target.in_frame : 0;
  }
  match.error = level > 0 ? static_cast<float>(difference / level) : 1;
  match.overlap = either > 0 ? static_cast<float>(both / either) : 0;
}

std::optional<float> metres_per_unit(const Match& match, const Mesh& mesh, const Photo& photo, const DepthMap& depth) {
  const auto size = static_cast<size_t>(std::lround(std::sqrt(match.targets.size())));
  std::vector<float> ratios;
  for (size_t pixel = 0; pixel < match.targets.size(); ++pixel) {
    const float rendered = match.rendering.samples[pixel].depth * mesh.radius;
    if (rendered <= 0 || match.targets[pixel].weight == 0) continue;
    const glm::vec2 in_window = (glm::vec2(pixel % size, pixel / size) + 0.5F) / static_cast<float>(size);
    const glm::vec2 place = (match.window.corner + in_window * match.window.side) / glm::vec2(photo.size);
    const glm::uvec2 texel = glm::clamp(place * glm::vec2(depth.size), glm::vec2(0), glm::vec2(depth.size - 1U));
    const float measured = depth.at(texel);
    if (measured > 0) ratios.push_back(measured / rendered);
  }
  return ratios.empty() ? std::nullopt : std::optional(tensorpass::median(ratios));
}

Ground ground_beside(const Mesh& mesh, const Pinhole& camera) {
  const glm::vec3 to_eye = glm::vec3(camera.world_from_camera[3]) - mesh.center;
  // Towards the wider part of the picture.
  const glm::vec2 pixel = camera.intrinsics.pixel_of(-to_eye * glm::mat3(camera.world_from_camera));
  const float side = 2 * pixel.x > static_cast<float>(camera.intrinsics.size.x) ? -1 : 1;
  const glm::vec3 across = glm::vec3(camera.world_from_camera[0]) * glm::vec3(side, 0, side);
  float lowest = 1, widest = 0;
  for (const MeshVertex& vertex : mesh.vertices) {
    lowest = std::min(lowest, vertex.position.y);
    widest = std::max(widest, glm::dot(vertex.position, across));
  }
  const auto spot = [&](float away) { return mesh.center + mesh.radius * (across * away + glm::vec3(0, lowest, 0)); };
  const auto is_in_frame = [&](const glm::vec3& point) {
    const glm::vec3 seen = glm::inverse(camera.world_from_camera) * glm::vec4(point, 1);
    return std::abs(camera.intrinsics.pixel_of(seen).x / static_cast<float>(camera.intrinsics.size.x) - 0.5F) < 0.35F;
  };
  float away = widest + 0.3F;
  while (away > 0.1F && !is_in_frame(spot(away))) away -= 0.1F;
  return {spot(away)};
}

}  // namespace studio
