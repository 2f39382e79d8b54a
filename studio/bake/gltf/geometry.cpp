// Writes a primitive's vertices and indices.
#include "studio/bake/gltf/geometry.h"

#include <algorithm>
#include <unordered_map>

namespace studio {
namespace {

using render::Vertex;

bool is_direction(const glm::vec3& vector) { return glm::length(vector) > 1e-12F; }

class GeometryWriter {
 public:
  GeometryWriter(const render::Scene& scene, const render::Primitive& primitive, GltfDocument& document)
      : scene_(scene), primitive_(primitive), document_(document) {
    gather();
  }

  Json write(std::span<const uint32_t> uv_sets) {
    Json json{{"indices", document_.add_indices(indices_)}};
    Json& attributes = json["attributes"];
    attributes["POSITION"] = add([&](size_t i) { return vertices_[i].position; });
    if (has_normals_) attributes["NORMAL"] = add([&](size_t i) { return glm::normalize(vertices_[i].normal); });
    const bool has_tangents = has_normals_ && std::ranges::all_of(vertices_, [](const Vertex& vertex) {
                                return vertex.tangent.w != 0 && is_direction(vertex.tangent);
                              });
    if (has_tangents) {
      attributes["TANGENT"] = add([&](size_t i) {
        return glm::vec4(glm::normalize(glm::vec3(vertices_[i].tangent)), glm::sign(vertices_[i].tangent.w));
      });
    }
    for (size_t set = 0; set < uv_sets.size(); ++set) {
      attributes[fmt::format("TEXCOORD_{}", set)] =
          add([&](size_t i) { return uv_sets[set] == 0 ? vertices_[i].uv0 : vertices_[i].uv1; });
    }
    if (std::ranges::any_of(vertices_, [](const Vertex& vertex) { return vertex.color != glm::vec4(1); })) {
      attributes["COLOR_0"] = add([&](size_t i) { return glm::clamp(vertices_[i].color, 0.0F, 1.0F); });
    }
    add_influences(attributes);
    for (size_t target = 0; target < primitive_.target_count; ++target) {
      json["targets"].push_back(add_target(target, has_tangents));
    }
    return json;
  }

 private:
  // glTF has normals for all of a primitive or for none, so among smooth triangles a flat one gets its own vertices.
  void gather() {
    const auto indices = std::span(scene_.indices).subspan(primitive_.first_index, primitive_.index_count);
    has_normals_ = std::ranges::any_of(indices, [&](uint32_t i) { return is_direction(scene_.vertices[i].normal); });
    std::unordered_map<uint32_t, uint32_t> places;
    for (size_t corner = 0; corner < indices.size(); ++corner) {
      Vertex vertex = scene_.vertices[indices[corner]];
      const auto next = static_cast<uint32_t>(vertices_.size());
      const bool flat = has_normals_ && !is_direction(vertex.normal);
      if (flat) vertex.normal = face_normal(indices.subspan(corner / 3 * 3, 3));
      indices_.push_back(flat ? next : places.try_emplace(indices[corner], next).first->second);
      if (indices_.back() != next) continue;
      vertices_.push_back(vertex);
      sources_.push_back(indices[corner] - primitive_.first_vertex);
    }
  }

  glm::vec3 face_normal(std::span<const uint32_t> corners) const {
    const auto at = [&](size_t i) { return glm::dvec3(scene_.vertices[corners[i]].position); };
    const glm::dvec3 normal = glm::cross(at(1) - at(0), at(2) - at(0));
    return glm::length(normal) > 0 ? glm::normalize(normal) : glm::dvec3(0, 1, 0);
  }

  // An accessor of value(i) for each vertex.
  template <typename Value>
  size_t add(Value value) {
    constexpr int kComponents = decltype(value(0))::length();
    std::vector<float> numbers;
    numbers.reserve(vertices_.size() * kComponents);
    for (size_t i = 0; i < vertices_.size(); ++i) {
      const auto vector = value(i);
      numbers.insert(numbers.end(), glm::value_ptr(vector), glm::value_ptr(vector) + kComponents);
    }
    return document_.add_floats(numbers, kComponents, true);
  }

  // Each joint once, by falling weight, since many readers take only the first four.
  std::vector<render::Influence> influences_of(size_t source, size_t count) const {
    const size_t each = primitive_.influences_per_vertex;
    std::vector<render::Influence> merged;
    float sum = 0;
    for (const auto [joint, weight] :
         std::span(scene_.influences).subspan(primitive_.first_influence + source * each, each)) {
      if (weight <= 0) continue;
      const auto same = std::ranges::find(merged, joint, &render::Influence::joint);
      (same != merged.end() ? *same : merged.emplace_back(render::Influence{joint, 0})).weight += weight;
      sum += weight;
    }
    std::ranges::stable_sort(merged, std::greater(), &render::Influence::weight);
    for (render::Influence& influence : merged) influence.weight /= sum;
    if (merged.empty()) merged.push_back({0, 1});
    merged.resize(count);
    return merged;
  }

  void add_influences(Json& attributes) {
    const size_t sets = (primitive_.influences_per_vertex + 3) / 4;
    if (sets == 0) return;
    std::vector<std::vector<uint16_t>> joints(sets);
    std::vector<std::vector<float>> weights(sets);
    for (const uint32_t source : sources_) {
      const std::vector<render::Influence> influences = influences_of(source, 4 * sets);
      for (size_t i = 0; i < influences.size(); ++i) {
        joints[i / 4].push_back(static_cast<uint16_t>(influences[i].joint));
        weights[i / 4].push_back(influences[i].weight);
      }
    }
    for (size_t set = 0; set < sets; ++set) {
      attributes[fmt::format("JOINTS_{}", set)] = document_.add_joints(joints[set]);
      attributes[fmt::format("WEIGHTS_{}", set)] = document_.add_floats(weights[set], 4, true);
    }
  }

  Json add_target(size_t target, bool has_tangents) {
    const auto deltas =
        std::span(scene_.morph_deltas).subspan(primitive_.first_delta + target * primitive_.vertex_count);
    Json json{{"POSITION", add([&](size_t i) { return deltas[sources_[i]].position; })}};
    const auto add_if_any = [&](const char* name, glm::vec3 render::MorphDelta::* field) {
      if (std::ranges::none_of(sources_, [&](uint32_t source) { return is_direction(deltas[source].*field); })) return;
      json[name] = add([&](size_t i) { return deltas[sources_[i]].*field; });
    };
    if (has_normals_) add_if_any("NORMAL", &render::MorphDelta::normal);
    if (has_tangents) add_if_any("TANGENT", &render::MorphDelta::tangent);
    return json;
  }

  const render::Scene& scene_;
  const render::Primitive& primitive_;
  GltfDocument& document_;
  bool has_normals_ = false;
  std::vector<Vertex> vertices_;
  std::vector<uint32_t> sources_;  // of each vertex, counted from the primitive's first
  std::vector<uint32_t> indices_;
};

}  // namespace

Json write_geometry(const render::Scene& scene, const render::Primitive& primitive, std::span<const uint32_t> uv_sets,
                    GltfDocument& document) {
  return GeometryWriter(scene, primitive, document).write(uv_sets);
}

}  // namespace studio
