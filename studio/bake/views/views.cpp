// Stages parts of scenes, places cameras and compares pictures.
#include "studio/bake/views/views.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kit/metrics/flip.h"
#include "render/scene/camera.h"

namespace studio {
namespace {

// Copies items of one list to another, each once.
template <typename Item>
class Copier {
 public:
  Copier(const std::vector<Item>& from, std::vector<Item>& to) : from_(from), to_(to) {}

  uint32_t operator()(uint32_t index) {
    const auto [entry, is_new] = places_.try_emplace(index, static_cast<uint32_t>(to_.size()));
    if (is_new) to_.push_back(from_[index]);
    return entry->second;
  }

 private:
  const std::vector<Item>& from_;
  std::vector<Item>& to_;
  std::map<uint32_t, uint32_t> places_;
};

}  // namespace

render::Scene isolate(const render::Scene& scene, std::span<const uint32_t> primitives, const glm::mat4& placement) {
  render::Scene part{.nodes = {{.parent_from_node = placement}}, .lighting = scene.lighting};
  if (part.lighting.sun == glm::vec3(0)) part.lighting.sun = render::Lighting().sun;
  Copier vertex(scene.vertices, part.vertices);
  Copier material(scene.materials, part.materials);
  for (const uint32_t index : primitives) {
    const render::Primitive& primitive = scene.primitives[index];
    part.nodes[0].primitives.push_back(static_cast<uint32_t>(part.primitives.size()));
    part.primitives.push_back(
        {static_cast<uint32_t>(part.indices.size()), primitive.index_count, material(primitive.material)});
    for (const uint32_t each : std::span(scene.indices).subspan(primitive.first_index, primitive.index_count)) {
      part.indices.push_back(vertex(each));
    }
  }
  Copier image(scene.images, part.images);
  Copier chain(scene.chains, part.chains);
  Copier neural(scene.neural_textures, part.neural_textures);
  for (render::Material& each : part.materials) {
    if (each.neural) each.neural = neural(*each.neural);
    for (std::optional<render::Texture>& texture : each.textures) {
      if (texture) texture->image = image(texture->image);
      if (texture && texture->chain) texture->chain = chain(*texture->chain);
    }
  }
  return part;
}

glm::vec3 viewing_direction(uint32_t index, uint32_t count) {
  constexpr float kLowest = -0.15F, kHighest = 0.75F, kFirstBearing = 0.4F;
  constexpr float kGoldenAngle = 2 * std::numbers::pi_v<float> * (2 - std::numbers::phi_v<float>);
  const float up = glm::mix(kLowest, kHighest, (static_cast<float>(index) + 0.5F) / static_cast<float>(count));
  const float bearing = kFirstBearing + kGoldenAngle * static_cast<float>(index);
  const float level = std::sqrt(1 - up * up);
  return {level * std::sin(bearing), up, level * std::cos(bearing)};
}

render::Camera camera_at(const glm::vec3& center, const glm::vec3& direction, float distance, float height) {
  render::Camera camera = render::look_at(direction, glm::vec3(0));
  camera.world_from_camera[3] = glm::vec4(center + direction * distance, 1);
  camera.vertical_fov = 2 * std::atan(height / 2 / distance);
  camera.near_plane = distance / 100;
  camera.focus_distance = distance;
  return camera;
}

Snapshot take_snapshot(const kit::Device& device, render::Renderer& renderer, const render::Shot& shot) {
  renderer.reset();
  renderer.render(shot);
  const render::FrameImages images = renderer.images();
  const std::vector<float> color = kit::download_rgba(device, *images.at("color").image);
  const std::vector<float> normal = kit::download_rgba(device, *images.at("normal").image);
  Snapshot snapshot;
  snapshot.color.fill({renderer.extent().width, renderer.extent().height});
  for (size_t at = 0; at < color.size(); at += 4) {
    for (size_t channel = 0; channel < 3; ++channel) snapshot.color[channel].values[at / 4] = color[at + channel];
    snapshot.covered.push_back(normal[at] != 0 || normal[at + 1] != 0 || normal[at + 2] != 0);
  }
  return snapshot;
}

kit::Plane ObjectFlip::add(const Snapshot& reference, const Snapshot& test) {
  kit::Plane errors = kit::ldr_flip(reference.color, test.color);
  const bool any_opaque = std::ranges::count(reference.covered, true) + std::ranges::count(test.covered, true) > 0;
  for (size_t at = 0; at < errors.values.size(); ++at) {
    const bool differs = reference.color[1].values[at] != test.color[1].values[at];
    if (!(any_opaque ? reference.covered[at] || test.covered[at] : differs)) continue;
    sum_ += errors.values[at];
    ++pixels_;
  }
  return errors;
}

}  // namespace studio
