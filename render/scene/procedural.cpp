// Tools that make a scene from formulas.
#include "render/scene/procedural.h"

#include <glm/glm.hpp>
#include <glm/gtc/color_space.hpp>
#include <glm/gtc/constants.hpp>

#include <algorithm>
#include <utility>

namespace render {
namespace {

using glm::vec2;
using glm::vec3;
using glm::vec4;

constexpr float kFullTurn = glm::two_pi<float>();
constexpr int kTextureSide = 256;

float value_noise(vec2 uv, glm::ivec2 cells, uint32_t seed) {
  const vec2 point = glm::fract(uv) * vec2(cells);
  const glm::ivec2 cell(point);
  const vec2 weight = glm::smoothstep(0.0F, 1.0F, point - vec2(cell));
  const auto corner = [&](int x, int y) { return hash((cell.x + x) % cells.x, (cell.y + y) % cells.y, seed); };
  return glm::mix(glm::mix(corner(0, 0), corner(1, 0), weight.x), glm::mix(corner(0, 1), corner(1, 1), weight.x),
                  weight.y);
}

kit::Image make_texture(const std::function<vec4(int x, int y)>& texel) {
  std::vector<float> samples;
  for (int i = 0; i < kTextureSide * kTextureSide; ++i) {
    const vec4 value = texel(i % kTextureSide, i / kTextureSide);
    samples.insert(samples.end(), {value.r, value.g, value.b, value.a});
  }
  return kit::convert(kit::from_floats(kTextureSide, kTextureSide, 4, samples), 4, kit::SampleType::U8);
}

vec3 round_about_y(float turns, vec2 radius_and_height) {
  return {radius_and_height.x * std::sin(turns * kFullTurn), radius_and_height.y,
          radius_and_height.x * std::cos(turns * kFullTurn)};
}

}  // namespace

float hash(uint32_t a, uint32_t b, uint32_t c) {
  uint64_t state = 0;
  for (const uint32_t word : {a, b, c, 0U}) {
    state = (state + word + 1) * 0x9e3779b97f4a7c15U;
    state ^= state >> 29;
  }
  return static_cast<float>(state >> 40) * 0x1p-24F;
}

float noise(vec2 uv, glm::ivec2 cells, uint32_t seed) {
  return 0.5F * value_noise(uv, cells, seed) + 0.3F * value_noise(uv, cells * 2, seed + 1) +
         0.2F * value_noise(uv, cells * 5, seed + 2);
}

vec3 Random::direction() {
  const float height = between(-1, 1);
  return round_about_y(between(0, 1), {std::sqrt(1 - height * height), height});
}

SceneBuilder::MaterialId SceneBuilder::add_material(const Material& material) {
  scene_.materials.push_back(material);
  batches_.emplace_back();
  return static_cast<MaterialId>(batches_.size() - 1);
}

SceneBuilder::MaterialId SceneBuilder::add_painted(float size, const std::function<Texel(vec2)>& paint,
                                                   Material material) {
  std::vector<Texel> texels;
  for (int i = 0; i < kTextureSide * kTextureSide; ++i) {
    const int row = i / kTextureSide;
    texels.push_back(paint((vec2(i % kTextureSide, row) + 0.5F) / static_cast<float>(kTextureSide)));
  }
  const auto at = [&](int x, int y) -> const Texel& {
    return texels[(y + kTextureSide) % kTextureSide * kTextureSide + (x + kTextureSide) % kTextureSide];
  };
  const auto add_map = [&](TextureSlot slot, const std::function<vec4(int, int)>& texel) {
    material.textures[slot] = Texture{.image = static_cast<uint32_t>(scene_.images.size())};
    scene_.images.push_back(make_texture(texel));
  };
  add_map(kBaseColorMap, [&](int x, int y) { return vec4(glm::convertLinearToSRGB(at(x, y).color), at(x, y).alpha); });
  add_map(kMetallicRoughnessMap, [&](int x, int y) { return vec4(1, at(x, y).roughness, 0, 1); });
  add_map(kNormalMap, [&](int x, int y) {
    const vec3 normal(at(x - 1, y).height - at(x + 1, y).height, at(x, y + 1).height - at(x, y - 1).height,
                      2.0F / kTextureSide);
    return vec4(glm::normalize(normal) * 0.5F + 0.5F, 1);
  });
  const MaterialId id = add_material(material);
  batches_[id].texture_size = size;
  return id;
}

void SceneBuilder::surface(MaterialId material, glm::ivec2 steps, vec2 metres, const std::function<vec3(vec2)>& point) {
  constexpr float kStep = 1e-3F;
  Batch& batch = batches_[material];
  const auto first = static_cast<uint32_t>(scene_.vertices.size());
  for (int y = 0; y <= steps.y; ++y) {
    for (int x = 0; x <= steps.x; ++x) {
      const vec2 uv = vec2(x, y) / vec2(steps);
      const vec2 inside = glm::clamp(uv, kStep, 1 - kStep);  // a pole has no tangent plane of its own
      const vec3 normal = glm::cross(point(inside + vec2(kStep, 0)) - point(inside - vec2(kStep, 0)),
                                     point(inside + vec2(0, kStep)) - point(inside - vec2(0, kStep)));
      scene_.vertices.push_back({.position = placement * vec4(point(uv), 1),
                                 .normal = glm::mat3(placement) * glm::normalize(normal),
                                 .uv0 = vec2(uv.x, -uv.y) * metres / batch.texture_size,
                                 .color = vec4(tint, 1)});
      if (x == 0 || y == 0) continue;
      const uint32_t here = first + y * (steps.x + 1) + x;
      const uint32_t below = here - (steps.x + 1);
      batch.indices.insert(batch.indices.end(), {below - 1, below, here, below - 1, here, here - 1});
    }
  }
}

void SceneBuilder::quad(MaterialId material, const vec3& corner, const vec3& right, const vec3& up) {
  surface(material, {1, 1}, {glm::length(right), glm::length(up)},
          [&](vec2 uv) { return corner + right * uv.x + up * uv.y; });
}

void SceneBuilder::wall(MaterialId material, int steps, float left, float right, float top,
                        const std::function<float(float)>& bottom) {
  const size_t first = scene_.vertices.size();
  surface(material, {steps, 1}, {1, 1}, [&](vec2 uv) {
    const float x = glm::mix(left, right, uv.x);
    return vec3(x, glm::mix(bottom(x), top, uv.y), 0);
  });
  // The texture keeps its courses level, and does not follow the edge.
  const glm::mat4 local_from_world = glm::inverse(placement);
  for (Vertex& vertex : std::span(scene_.vertices).subspan(first)) {
    vertex.uv0 = vec2(local_from_world * vec4(vertex.position, 1)) * vec2(1, -1) / batches_[material].texture_size;
  }
}

void SceneBuilder::box(MaterialId material, const vec3& low, const vec3& high) {
  const vec3 x(high.x - low.x, 0, 0);
  const vec3 y(0, high.y - low.y, 0);
  const vec3 z(0, 0, high.z - low.z);
  quad(material, low + z, x, y);
  quad(material, low + x, -x, y);
  quad(material, low + x + z, -z, y);
  quad(material, low, z, y);
  quad(material, low + y + z, x, -z);
  quad(material, low, x, z);
}

void SceneBuilder::lathe(MaterialId material, const vec3& base, const std::vector<vec2>& profile, int sides) {
  const int segments = static_cast<int>(profile.size()) - 1;
  // A whole number of repeats leaves no seam.
  const float repeat = batches_[material].texture_size;
  vec2 metres(repeat, 0);
  for (int i = 0; i < segments; ++i) {
    metres.x = std::max(metres.x, std::round(profile[i].x * kFullTurn / repeat) * repeat);
    metres.y += glm::distance(profile[i], profile[i + 1]);
  }
  surface(material, {sides, segments}, metres, [&](vec2 uv) {
    const float along = uv.y * static_cast<float>(segments);
    const int segment = std::min(static_cast<int>(along), segments - 1);
    return base +
           round_about_y(uv.x, glm::mix(profile[segment], profile[segment + 1], along - static_cast<float>(segment)));
  });
}

void SceneBuilder::sphere(MaterialId material, const vec3& center, float radius) {
  surface(material, radius > 0.1F ? glm::ivec2(32, 16) : glm::ivec2(8, 5), vec2(kFullTurn, kFullTurn / 2) * radius,
          [&](vec2 uv) {
            return center +
                   radius * round_about_y(uv.x, {std::sin(uv.y * kFullTurn / 2), -std::cos(uv.y * kFullTurn / 2)});
          });
}

void SceneBuilder::tube(MaterialId material, float radius, int steps, const std::function<vec3(float)>& curve) {
  const vec3 chord = curve(0.3F) - curve(0);
  const vec3 bend = glm::cross(chord, curve(0.6F) - curve(0));
  const bool straight = glm::length(bend) < 1e-3F * glm::dot(chord, chord);
  const vec3 side = glm::normalize(straight ? glm::cross(chord, vec3(0.53F, 0.21F, 0.82F)) : bend);
  surface(material, {radius > 0.03F ? 10 : 5, steps}, {kFullTurn * radius, glm::length(chord) / 0.3F}, [&](vec2 uv) {
    const vec3 along = glm::normalize(curve(uv.y + 0.01F) - curve(uv.y - 0.01F));
    return curve(uv.y) +
           radius * (side * std::cos(uv.x * kFullTurn) + glm::cross(along, side) * std::sin(uv.x * kFullTurn));
  });
}

void SceneBuilder::rod(MaterialId material, float radius, const vec3& from, const vec3& to) {
  tube(material, radius, 1, [&](float t) { return glm::mix(from, to, t); });
}

uint32_t SceneBuilder::end_node(const vec3& translation) {
  Node& node = scene_.nodes.emplace_back();
  node.trs.translation = translation;
  node.parent_from_node = node.trs.matrix();
  for (uint32_t material = 0; material < batches_.size(); ++material) {
    const std::vector<uint32_t> indices = std::exchange(batches_[material].indices, {});
    if (indices.empty()) continue;
    node.primitives.push_back(static_cast<uint32_t>(scene_.primitives.size()));
    scene_.primitives.push_back(
        {static_cast<uint32_t>(scene_.indices.size()), static_cast<uint32_t>(indices.size()), material});
    scene_.indices.insert(scene_.indices.end(), indices.begin(), indices.end());
  }
  return static_cast<uint32_t>(scene_.nodes.size() - 1);
}

Scene SceneBuilder::finish() && {
  if (std::ranges::any_of(batches_, [](const Batch& batch) { return !batch.indices.empty(); })) end_node();
  return std::move(scene_);
}

}  // namespace render
