// Finds the ground in a depth image, makes a mesh of it, and guesses that mesh's albedo.
#include "studio/fit/depth_probe.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/median.h"
#include "render/scene/procedural.h"
#include "studio/fit/findings.h"

namespace studio {
namespace {

constexpr float kProbeAlbedo = 0.4F;  // while fitting; the light is rescaled afterwards

// Points on a coarse grid of the image, on the camera's axes.
struct PointGrid {
  glm::ivec2 size{0};
  std::vector<glm::vec3> points;  // zero where there is none

  glm::vec3 at(glm::ivec2 cell) const {
    const bool inside = cell.x >= 0 && cell.y >= 0 && cell.x < size.x && cell.y < size.y;
    return inside ? points[static_cast<size_t>(cell.y) * size.x + cell.x] : glm::vec3(0);
  }
};

// The mean of the measurements round a texel that lie on its surface. Opposite pairs are taken together, in inverse
// depth, which keeps a plane exact up to its edge.
float smoothed_depth(const DepthMap& depth, glm::ivec2 texel, int radius) {
  const float own = depth.at(texel);
  if (own == 0) return 0;
  const glm::ivec2 reach = glm::min(glm::min(texel, glm::ivec2(depth.size) - 1 - texel), radius);
  float total = 0, count = 0;
  for (int y = 0; y <= reach.y; y += 1 + radius / 8) {
    for (int x = -reach.x; x <= reach.x; x += 1 + radius / 8) {
      const float a = depth.at(texel + glm::ivec2(x, y)), b = depth.at(texel - glm::ivec2(x, y));
      if (std::min(a, b) == 0 || std::abs((own / a + own / b) / 2 - 1) > 0.015F) continue;
      total += (1 / a + 1 / b) / 2;
      ++count;
    }
  }
  return count > 0 ? count / total : own;
}

PointGrid make_grid(const DepthMap& depth, const Intrinsics& intrinsics, uint32_t columns) {
  const auto step = static_cast<int>(std::max(std::max(depth.size.x, depth.size.y) / columns, 1U));
  const Intrinsics lens = intrinsics.resized(depth.size);
  PointGrid grid{glm::ivec2(depth.size) / step};
  std::vector<float> measured;
  for (int cell = 0; cell < grid.size.x * grid.size.y; ++cell) {
    const glm::ivec2 texel = glm::ivec2(cell % grid.size.x, cell / grid.size.x) * step + step / 2;
    const float smoothed = smoothed_depth(depth, texel, static_cast<int>(depth.size.x / 80));
    grid.points.push_back(lens.point_at(glm::vec2(texel) + 0.5F, smoothed));
    if (smoothed > 0) measured.push_back(smoothed);
  }
  // What is far is noisy, and would spread the shadows' resolution thin.
  const float farthest = measured.empty() ? 0 : 2.5F * tensorpass::median(measured);
  std::ranges::replace_if(grid.points, [&](const glm::vec3& point) { return -point.z > farthest; }, glm::vec3(0));
  return grid;
}

// False across a jump in depth, where the segment runs nearly along the line of sight.
bool is_joined(const glm::vec3& a, const glm::vec3& b) {
  return a.z < 0 && b.z < 0 && std::abs(glm::dot(glm::normalize(b - a), glm::normalize(a))) < 0.98F;
}

// A plane is the points p with dot(p, plane) = 1.
bool is_on(const glm::vec3& plane, const glm::vec3& point) { return std::abs(glm::dot(plane, point) - 1) < 0.02F; }
glm::vec3 up_of(const glm::vec3& plane) { return -glm::normalize(plane); }

glm::vec3 refit(glm::vec3 plane, std::span<const glm::vec3> points) {
  for (int round = 0; round < 3; ++round) {
    glm::dmat3 squares(0);
    glm::dvec3 total(0);
    for (const glm::dvec3 point : points) {
      if (!is_on(plane, point)) continue;
      squares += glm::outerProduct(point, point);
      total += point;
    }
    if (std::isnormal(glm::determinant(squares))) plane = glm::inverse(squares) * total;
  }
  return plane;
}

// By random sample consensus, among planes whose normal is wanted.
std::optional<glm::vec3> largest_plane(std::span<const glm::vec3> points, size_t least_support,
                                       const std::function<bool(const glm::vec3&)>& is_wanted) {
  render::Random random(1);
  std::optional<glm::vec3> best;
  for (int trial = 0; trial < 600 && points.size() >= least_support; ++trial) {
    const auto pick = [&] { return points[std::min<size_t>(random.below(points.size()), points.size() - 1)]; };
    const glm::mat3 corners{pick(), pick(), pick()};
    const glm::vec3 plane = glm::vec3(1) * glm::inverse(corners);
    if (!std::isnormal(glm::length(plane)) || !is_wanted(up_of(plane))) continue;
    const auto support =
        static_cast<size_t>(std::ranges::count_if(points, [&](const glm::vec3& p) { return is_on(plane, p); }));
    if (support < least_support) continue;
    least_support = support + 1;
    best = plane;
  }
  return best ? std::optional(refit(*best, points)) : best;
}

std::optional<glm::vec3> ground_plane(const PointGrid& grid) {
  std::vector<glm::vec3> points = grid.points;
  std::erase(points, glm::vec3(0));
  const size_t least_support = std::max<size_t>(points.size() / 16, 10);
  auto plane = largest_plane(points, least_support, [](const glm::vec3& up) { return up.y > 0.5F && up.z > -0.3F; });
  if (!plane) plane = largest_plane(points, least_support, [](const glm::vec3& up) { return up.y > 0.2F && up.z > 0; });
  while (plane) {
    std::erase_if(points, [&](const glm::vec3& point) { return glm::dot(*plane, point) < 1.05F; });
    const auto lower =
        largest_plane(points, least_support, [&](const glm::vec3& up) { return glm::dot(up, up_of(*plane)) > 0.98F; });
    if (!lower) break;
    plane = lower;
  }
  return plane;
}

// The point on the ground that has the most free ground round it in the picture, not far from the middle.
glm::vec3 free_spot(const PointGrid& grid, const glm::vec3& plane) {
  std::pair<float, glm::vec3> best{-HUGE_VALF, plane / glm::dot(plane, plane)};
  for (int index = 0; index < grid.size.x * grid.size.y; ++index) {
    const glm::ivec2 cell(index % grid.size.x, index / grid.size.x);
    if (!is_on(plane, grid.at(cell))) continue;
    int room = 1;
    const auto is_free = [&](glm::ivec2 way) { return is_on(plane, grid.at(cell + room * way)); };
    while (
        std::ranges::all_of(std::array<glm::ivec2, 6>{{{1, 0}, {-1, 0}, {0, 1}, {0, -1}, {1, -1}, {-1, -1}}}, is_free))
      ++room;
    const float score = static_cast<float>(room) - 0.25F * glm::distance(glm::vec2(cell), glm::vec2(grid.size) / 2.0F);
    if (score > best.first) best = {score, grid.at(cell) / glm::dot(plane, grid.at(cell))};
  }
  return best.second;
}

float saturation(const glm::vec3& color) {
  return 1 - std::min({color.r, color.g, color.b}) / std::max({color.r, color.g, color.b, 1e-9F});
}

// The colour of the light, as the mean of the pixels that are nearest to grey.
glm::vec3 illuminant_of(std::span<const glm::vec3> colors) {
  glm::vec3 total(1e-9F);
  for (const glm::vec3& color : colors) total += color * std::exp(-8 * saturation(color));
  return total / luminance(total);
}

// A strong colour says little about how dark its surface is, so it is trusted less.
void paint(Mesh& mesh, Photo& photo) {
  const Window window = whole_window(photo.size);
  std::vector<glm::vec3> colors;
  for (const MeshVertex& vertex : mesh.vertices) {
    const glm::uvec2 pixel =
        glm::clamp(window.corner + vertex.uv * window.side, glm::vec2(0), glm::vec2(photo.size - 1U));
    const glm::vec3 color = photo.color(size_t{pixel.y} * photo.size.x + pixel.x);
    colors.push_back(std::isfinite(luminance(color)) ? glm::max(color, 0.0F) : glm::vec3(0));
  }
  const glm::vec3 illuminant = illuminant_of(colors);
  const float dim = 0.1F * luminance(colors[colors.size() / 2]) + 1e-9F;
  for (size_t index = 0; index < colors.size(); ++index) {
    const glm::vec3 hue = colors[index] / illuminant + dim;
    mesh.vertices[index].color = kProbeAlbedo * hue / std::max({hue.r, hue.g, hue.b});
  }
  for (size_t pixel = 0; pixel < photo.rgba.size() / 4; ++pixel) {
    const float trust = std::max(1 - 1.5F * saturation(photo.color(pixel) / illuminant), 0.1F);
    photo.trust.push_back(photo.mask.empty() || photo.mask[pixel] > 0.5F ? trust : 0);
  }
}

// The albedo of the typical surface, if the twentieth that most outshine their render are nearly white.
float typical_albedo(const Match& match) {
  std::vector<float> ratios;
  for (size_t pixel = 0; pixel < match.targets.size(); ++pixel) {
    const float rendered = luminance(match.rendering.pixels[pixel]);
    if (match.targets[pixel].weight > 0.5F && rendered > 0.25F)
      ratios.push_back(luminance(match.targets[pixel].color) / rendered);
  }
  if (ratios.empty()) return kProbeAlbedo;
  std::ranges::sort(ratios);
  return std::clamp(0.8F / std::max(ratios[ratios.size() * 19 / 20], 1e-9F), 0.15F, 0.6F);
}

// The ground hides the lower half of the light from everything that was fitted. Whatever stands there sees the ground's
// own radiance in its place.
Harmonics above_ground(const Light& light, const Match& match) {
  std::vector<glm::vec3> colors;
  for (size_t pixel = 0; pixel < match.targets.size(); ++pixel) {
    if (match.rendering.samples[pixel].normal.y > 0.9F) colors.push_back(match.targets[pixel].color / match.scale);
  }
  if (colors.empty()) return light.ambient;
  std::ranges::sort(colors, {}, luminance);
  const std::vector<glm::vec3> directions = sphere_directions(512);
  Harmonics result{};
  for (const glm::vec3& direction : directions) {
    const glm::vec3 radiance =
        direction.y > 0 ? glm::max(evaluate(light.ambient, direction), 0.0F) : colors[colors.size() / 2];
    add_radiance(result, direction, radiance * (4 * kPi / static_cast<float>(directions.size())));
  }
  return result;
}

}  // namespace

Levelled find_ground(const DepthMap& depth, const Intrinsics& intrinsics) {
  const PointGrid grid = make_grid(depth, intrinsics, 64);
  const std::optional<glm::vec3> plane = ground_plane(grid);
  if (!plane) return {{intrinsics}};
  const glm::vec3 up = up_of(*plane), back = glm::normalize(glm::cross(glm::vec3(1, 0, 0), up));
  glm::mat4 world_from_camera(glm::transpose(glm::mat3(glm::cross(up, back), up, back)));
  world_from_camera[3].y = 1 / glm::length(*plane);
  const glm::vec3 spot = world_from_camera * glm::vec4(free_spot(grid, *plane), 1);
  return {{intrinsics, world_from_camera}, Ground{{spot.x, 0, spot.z}}};
}

DepthMap depth_of_ground(const Pinhole& camera, float height, uint32_t width) {
  const glm::uvec2 size(width, std::max(width * camera.intrinsics.size.y / camera.intrinsics.size.x, 1U));
  const Intrinsics lens = camera.intrinsics.resized(size);
  DepthMap depth{size};
  for (uint32_t texel = 0; texel < size.x * size.y; ++texel) {
    const glm::vec3 ray =
        glm::mat3(camera.world_from_camera) * lens.point_at(glm::vec2(texel % size.x, texel / size.x) + 0.5F, 1);
    const float along = (height - camera.world_from_camera[3].y) / ray.y;
    depth.metres.push_back(std::isnormal(along) ? std::max(along, 0.0F) : 0);
  }
  return depth;
}

Mesh mesh_of_depth(const DepthMap& depth, const Pinhole& camera, uint32_t columns) {
  const PointGrid grid = make_grid(depth, camera.intrinsics, columns);
  const Window window = whole_window(camera.intrinsics.size);
  Mesh mesh{.materials = {{.name = "depth", .specular = 0}}};
  for (const glm::vec3& point : grid.points) {
    mesh.vertices.push_back({.position = camera.world_from_camera * glm::vec4(point, 1),
                             .uv = (camera.intrinsics.pixel_of(point) - window.corner) / window.side});
  }
  const auto add = [&](int a, int b, int c) {
    const auto& p = grid.points;
    if (!is_joined(p[a], p[b]) || !is_joined(p[b], p[c]) || !is_joined(p[c], p[a])) return;
    mesh.triangles.emplace_back(a, b, c, 0);
    const glm::vec3 normal = glm::mat3(camera.world_from_camera) * glm::normalize(glm::cross(p[b] - p[a], p[c] - p[a]));
    for (const int corner : {a, b, c}) mesh.vertices[corner].normal += normal;
  };
  for (int cell = 0; cell < grid.size.x * (grid.size.y - 1); ++cell) {
    if (cell % grid.size.x + 1 == grid.size.x) continue;
    add(cell, cell + grid.size.x, cell + 1);
    add(cell + 1, cell + grid.size.x, cell + grid.size.x + 1);
  }
  fit_into_unit_sphere(mesh);
  for (MeshVertex& vertex : mesh.vertices) vertex.normal = glm::normalize(vertex.normal);
  return mesh;
}

Fit fit_to_depth(const kit::Device& device, Photo photo, const DepthMap& depth, const Intrinsics& intrinsics,
                 FitOptions options) {
  check_photo(photo);
  options.stiffness = 50;
  const Levelled levelled = find_ground(depth, intrinsics);
  Mesh mesh = mesh_of_depth(depth, levelled.camera, std::max(options.size / 2, 48U));
  if (mesh.triangles.empty())
    kit::refuse("the depth image shows no surface\n  check --depth-scale and --depth-to-camera");
  paint(mesh, photo);
  photo.mask.clear();
  const std::array observations{Observation{std::move(photo), levelled.camera}};
  Fit result = fit(device, mesh, observations, options);
  const float albedo = typical_albedo(result.matches[0]);
  Light& light = result.file.light;
  light = scaled(light, glm::vec3(kProbeAlbedo / albedo));
  if (levelled.ground) light.ambient = above_ground(light, result.matches[0]);
  light = without_negative_irradiance(light);
  result.file.ground = levelled.ground;
  result.file.metres_per_unit = 1;
  result.file.materials.clear();
  result.file.ambiguities.push_back(
      {"light-albedo-scale", "albedo",
       fmt::format(
           "the scale of light and albedo is ambiguous, since depth gives no albedo. It was held fixed at {:.2f} "
           "for every surface, with the photo's hues",
           albedo)});
  return result;
}

}  // namespace studio
