// What the readers of scene files share.
#include "render/scene/reading.h"

#include <glm/gtc/color_space.hpp>

#include <algorithm>
#include <charconv>

#include "base/path.h"
#include "render/scene/pose.h"

namespace render {
namespace {

using kit::refuse;

constexpr std::string_view kBlanks = " \t\r\n\f\v";

bool is_blank(char letter) { return letter == ' ' || (letter >= '\t' && letter <= '\r'); }

void clean_vertices(Scene& scene) {
  bool damaged = false;
  const auto clean = [&](auto& vector) {
    if (in_range(vector)) return;
    vector = {};
    damaged = true;
  };
  for (Vertex& vertex : scene.vertices) {
    if (!in_range(vertex.position)) refuse("a position is NaN or out of range");
    clean(vertex.normal);
    clean(vertex.tangent);
    clean(vertex.uv0);
    clean(vertex.uv1);
    clean(vertex.color);
  }
  if (damaged) warn(scene, "vertex attributes that are NaN or out of range are read as zero");
}

void check_transforms(std::span<const glm::mat4> transforms) {
  for (const glm::mat4& transform : transforms) {
    for (int column = 0; column < 4; ++column) {
      if (!in_range(transform[column])) refuse("the scene's transforms are out of range");
    }
  }
}

double turn(const glm::dvec2& a, const glm::dvec2& b, const glm::dvec2& c) {
  return (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x);
}

// Onto the plane of two axes, so that the polygon runs counter-clockwise.
std::vector<glm::dvec2> flatten(const Scene& scene, std::span<const uint32_t> polygon) {
  const auto point = [&](size_t i) {
    return glm::dvec3(scene.vertices[polygon[i]].position) - glm::dvec3(scene.vertices[polygon[0]].position);
  };
  glm::dvec3 normal(0);
  for (size_t i = 2; i < polygon.size(); ++i) normal += glm::cross(point(i - 1), point(i));
  const glm::dvec3 size = glm::abs(normal);
  const int axis = size.x > size.y && size.x > size.z ? 0 : size.y > size.z ? 1 : 2;
  std::vector<glm::dvec2> points;
  for (size_t i = 0; i < polygon.size(); ++i) {
    points.emplace_back(point(i)[(axis + 1) % 3], point(i)[(axis + 2) % 3] * (normal[axis] < 0 ? -1 : 1));
  }
  return points;
}

bool is_convex(const std::vector<glm::dvec2>& points) {
  const size_t count = points.size();
  for (size_t i = 0; i < count; ++i) {
    if (turn(points[i], points[(i + 1) % count], points[(i + 2) % count]) < 0) return false;
  }
  return true;
}

// Cuts corners off the polygon until a triangle is left. It gives up on one that crosses itself.
void clip_ears(std::vector<glm::dvec2> points, std::vector<uint32_t>& polygon, std::vector<uint32_t>& triangles) {
  check_limit(points.size(), limits::kConcaveCorners, "corners in a concave polygon");
  size_t ear = 0;
  for (size_t tries = 64 * points.size(); tries > 0 && points.size() > 3; --tries) {
    ear = (ear + 1) % points.size();
    const size_t before = (ear + points.size() - 1) % points.size();
    const size_t after = (ear + 1) % points.size();
    const glm::dvec2 a = points[before], b = points[ear], c = points[after];
    const auto inside = [&](const glm::dvec2& p) {
      return turn(c, a, p) >= 0 && turn(a, b, p) >= 0 && turn(b, c, p) >= 0 && p != a && p != b && p != c;
    };
    if (turn(a, b, c) < 0 || std::ranges::any_of(points, inside)) continue;
    triangles.insert(triangles.end(), {polygon[before], polygon[ear], polygon[after]});
    points.erase(points.begin() + static_cast<ptrdiff_t>(ear));
    polygon.erase(polygon.begin() + static_cast<ptrdiff_t>(ear));
  }
}

}  // namespace

void check_limit(size_t count, size_t limit, const char* things) {
  if (count > limit) refuse("is past the limit of {} {}", limit, things);
}

float checked_float(double number) {
  if (!in_range(number)) refuse("the number {} is out of range", number);
  return static_cast<float>(number);
}

void warn(Scene& scene, const std::string& text) {
  constexpr size_t kMaxWarnings = 100;
  std::vector<std::string>& warnings = scene.warnings;
  if (warnings.size() < kMaxWarnings && std::ranges::find(warnings, text) == warnings.end()) warnings.push_back(text);
}

uint32_t add_image(Scene& scene, kit::Image image) {
  scene.images.push_back(std::move(image));
  size_t texels = 0;
  for (const kit::Image& each : scene.images) texels += size_t{each.width} * each.height;
  check_limit(texels, limits::kSceneTexels, "texels");
  return static_cast<uint32_t>(scene.images.size() - 1);
}

std::optional<uint32_t> add_image_or_warn(Scene& scene, const std::string& path) {
  kit::Image image;
  try {
    image = kit::read_image(path);
  } catch (const kit::InputError& error) {
    warn(scene, std::string("a texture is left out: ") + error.what());
    return std::nullopt;
  }
  return add_image(scene, std::move(image));
}

std::string path_beside(const std::string& path, std::string name) {
  if (name.find('\0') != std::string::npos) refuse("a file's name has a null character in it");
  std::ranges::replace(name, '\\', '/');
  return tensorpass::utf8_path(tensorpass::native_path(path).parent_path() / tensorpass::native_path(name));
}

std::optional<std::string> canonical_file(const std::string& path) {
  std::error_code error;
  const std::filesystem::path found = std::filesystem::canonical(tensorpass::native_path(path), error);
  return error ? std::nullopt : std::optional(tensorpass::utf8_path(found));
}

std::string locate_beside(const std::string& path, std::string_view name) {
  if (name.size() > 1 && name.starts_with('"') && name.ends_with('"')) name = name.substr(1, name.size() - 2);
  const std::string as_written = path_beside(path, std::string(name));
  const std::string beside = path_beside(path, std::string(name.substr(name.find_last_of("/\\") + 1)));
  return canonical_file(as_written).value_or(canonical_file(beside).value_or(as_written));
}

void finish_reading(Scene& scene) {
  check_limit(scene.nodes.size(), limits::kSceneInstances, "nodes");
  check_limit(scene.primitives.size(), limits::kSceneInstances, "primitives");
  clean_vertices(scene);
  const Pose pose = rest_pose(scene);
  check_transforms(pose.world_from_node);
  for (const std::vector<glm::mat4>& joints : pose.joints) check_transforms(joints);
  if (scene.primitives.empty()) {
    refuse("the scene has no triangles{}", scene.warnings.empty() ? "" : "\n  " + scene.warnings.back());
  }
  const Bounds bounds = world_bounds(scene, pose);
  if (!in_range(bounds.low) || !in_range(bounds.high)) refuse("the scene's positions are out of range");

  for (NodeCamera& camera : scene.cameras) {
    const glm::mat4 frame = place(camera, pose).world_from_camera;
    camera.lens.focus_distance = std::max(glm::dot(glm::vec3(frame[3]) - bounds.center(), glm::vec3(frame[2])), 0.0F);
  }
  if (!scene.cameras.empty()) scene.camera = place(scene.cameras.front(), pose);
  if (!scene.lights.empty()) scene.lighting.sun = glm::vec3(0);
}

// Two sides, because programs that write these formats are careless of winding.
Material plain_material() {
  return {.base_color = {0.8F, 0.8F, 0.8F, 1}, .metallic = 0, .roughness = 0.6F, .double_sided = true};
}

glm::vec4 linear_from_srgb(const glm::vec4& color) { return glm::convertSRGBToLinear(glm::clamp(color, 0.0F, 1.0F)); }

void triangulate(const Scene& scene, std::span<const uint32_t> polygon, std::vector<uint32_t>& triangles) {
  std::vector<uint32_t> rest;
  if (polygon.size() > 3) {
    if (std::vector<glm::dvec2> points = flatten(scene, polygon); !is_convex(points)) {
      rest.assign(polygon.begin(), polygon.end());
      clip_ears(std::move(points), rest, triangles);
      polygon = rest;
    }
  }
  for (size_t i = 2; i < polygon.size(); ++i)
    triangles.insert(triangles.end(), {polygon[0], polygon[i - 1], polygon[i]});
  check_limit(triangles.size() / 3, limits::kSceneElements, "triangles");
}

void add_triangles(Scene& scene, std::span<const uint32_t> triangles, uint32_t material) {
  if (triangles.empty()) return;
  check_limit((scene.indices.size() + triangles.size()) / 3, limits::kSceneElements, "triangles");
  scene.nodes.back().primitives.push_back(static_cast<uint32_t>(scene.primitives.size()));
  scene.primitives.push_back(
      {static_cast<uint32_t>(scene.indices.size()), static_cast<uint32_t>(triangles.size()), material});
  scene.indices.insert(scene.indices.end(), triangles.begin(), triangles.end());
}

std::string_view take_line(std::string_view& text) {
  const auto end = std::ranges::find_if(text, [](char letter) { return letter == '\n' || letter == '\r'; });
  const std::string_view line(text.begin(), end);
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min(text.size(), size_t{1}));
  return line;
}

std::string_view take_word(std::string_view& text) {
  const auto start = std::ranges::find_if_not(text, is_blank);
  const auto end = std::find_if(start, text.end(), is_blank);
  text = {end, text.end()};
  return {start, end};
}

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::string_view without_byte_order_mark(std::string_view text) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) refuse("is UTF-16 text\n  save it as UTF-8");
  return text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0);
}

std::optional<double> parse_number(std::string_view word) {
  if (word.starts_with('+')) word.remove_prefix(1);
  double number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  return error == std::errc() && end == word.data() + word.size() ? std::optional(number) : std::nullopt;
}

double to_number(std::string_view word) {
  if (word.empty()) refuse("a number is missing");
  const std::optional<double> number = parse_number(word);
  if (!number) refuse("{:?} is not a number", word.substr(0, 40));
  return *number;
}

}  // namespace render
