// Probes along a mesh's normals for parallel surfaces of other nodes.
#include "studio/bake/mesh/layers.h"

#include <algorithm>

#include "render/scene/levels.h"

namespace studio::lod {
namespace {

constexpr size_t kLayerProbes = 64, kLeastLayerHits = kLayerProbes / 8, kMostLayers = 4;
constexpr float kLayerReach = 1.0F / 12, kLeastLayerRadius = 1.0F / 8;  // in the subject's radii
constexpr float kLeastLayerCosine = 0.95F;

struct LayerFace {
  std::array<glm::vec3, 3> corners;
  glm::vec3 normal;
  float area;
};

std::vector<LayerFace> layer_faces(const Mesh& mesh, const glm::mat4& transform) {
  std::vector<LayerFace> faces;
  for (size_t first = 0; first < mesh.indices.size(); first += 3) {
    const auto at = [&](size_t corner) {
      return glm::vec3(transform * glm::vec4(mesh.vertices[mesh.indices[first + corner]].vertex.position, 1));
    };
    const std::array corners{at(0), at(1), at(2)};
    const glm::vec3 across = glm::cross(corners[1] - corners[0], corners[2] - corners[0]);
    faces.push_back({corners, unit_or_zero(across), glm::length(across) / 2});
  }
  return faces;
}

// Evenly by area, so a large face may come several times.
std::vector<LayerFace> choose_probes(std::span<const LayerFace> faces) {
  double total = 0, passed = 0;
  for (const LayerFace& face : faces) total += face.area;
  std::vector<LayerFace> probes;
  for (const LayerFace& face : faces) {
    passed += face.area;
    while ((static_cast<double>(probes.size()) + 0.5) * total < passed * kLayerProbes) probes.push_back(face);
  }
  return probes;
}

bool lies_over(const LayerFace& probe, const LayerFace& face) {
  if (std::abs(glm::dot(probe.normal, face.normal)) < kLeastLayerCosine) return false;
  const glm::vec3 point = (probe.corners[0] + probe.corners[1] + probe.corners[2]) / 3.0F;
  if (std::abs(glm::dot(point - face.corners[0], face.normal)) > kLayerReach) return false;
  const auto side = [&](size_t from, size_t to) {
    return glm::dot(glm::cross(face.corners[to] - face.corners[from], point - face.corners[from]), probe.normal) *
           glm::dot(probe.normal, face.normal);
  };
  return side(0, 1) >= 0 && side(1, 2) >= 0 && side(2, 0) >= 0;
}

}  // namespace

std::vector<Layer> find_layers(const render::Scene& scene, const Subject& subject, std::span<const Subject> all) {
  if (subject.is_proxy || !scene.nodes[subject.nodes[0]].instances.empty()) return {};
  const std::vector<glm::mat4> world = render::world_transforms(scene);
  const auto world_from = [&](uint32_t node) { return scene.nodes[node].skin ? glm::mat4(1) : world[node]; };
  const glm::mat4 subject_from_world = glm::inverse(world_from(subject.nodes[0]));
  glm::mat4 unit_from_subject(1 / subject.sphere.radius);
  unit_from_subject[3] = glm::vec4(-subject.sphere.center / subject.sphere.radius, 1);
  const std::vector<LayerFace> probes = choose_probes(layer_faces(subject.simplifier.mesh(), unit_from_subject));

  std::vector<Layer> layers;
  for (const Subject& other : all) {
    for (const uint32_t node : other.nodes) {
      if (other.is_proxy || node == subject.nodes[0] || !scene.nodes[node].instances.empty()) continue;
      const Layer layer{node, subject_from_world * world_from(node)};
      const glm::mat4 unit_from_node = unit_from_subject * layer.subject_from_node;
      const float scale = render::stretch(unit_from_node), radius = scale * other.sphere.radius;
      const float distance = glm::length(glm::vec3(unit_from_node * glm::vec4(other.sphere.center, 1)));
      if (!(std::isfinite(radius) && radius >= kLeastLayerRadius && distance < 1 + radius)) continue;
      const std::vector<LayerFace> faces = layer_faces(other.mesh_within(kLayerReach / 8 / scale), unit_from_node);
      const auto hits = std::ranges::count_if(probes, [&](const LayerFace& probe) {
        return std::ranges::any_of(faces, [&](const LayerFace& face) { return lies_over(probe, face); });
      });
      if (static_cast<size_t>(hits) >= kLeastLayerHits) layers.push_back(layer);
      if (layers.size() == kMostLayers) return layers;
    }
  }
  return layers;
}

}  // namespace studio::lod
