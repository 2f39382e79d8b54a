// Reads the levels of each node, and then the proxies.
#include "render/scene/gltf_levels.h"

#include <algorithm>
#include <numbers>

namespace render {
namespace {

using kit::refuse;

constexpr float kScreenPixels = 1920 * 1080;

float error_from_coverage(float coverage, float radius) {
  return radius * std::sqrt(std::numbers::pi_v<float> / (coverage * kScreenPixels));
}

class LevelReader {
 public:
  LevelReader(GltfFile& file, MeshReader& meshes, const GltfOrigins& origins, Scene& scene)
      : file_(file), meshes_(meshes), scene_(scene) {
    for (const auto& [place, index] : origins.nodes) places_[index] = place;
  }

  void read() {
    for (const auto& entry : places_) {
      Node& node = scene_.nodes[entry.second];
      if (!node.primitives.empty()) file_.with("nodes", entry.first, [&](const Json& json) { read_node(json, node); });
    }
    const Json& own = extension(file_.root(), kLodExtension);
    if (!is_readable(own)) return;
    for (size_t index = 0; index < member(own, "proxies").size(); ++index) {
      with_item(own, "proxies", index, [&](const Json& json) { read_proxy(json); });
    }
  }

 private:
  // The scene is whole without its levels, so a later version's are only left out.
  bool is_readable(const Json& own) {
    if (own.is_null()) return false;
    const size_t version = natural(own, "version", 0);
    if (version != kLodVersion) {
      warn(scene_, fmt::format("{} is of version {}, and only {} is read", kLodExtension, version, kLodVersion));
    }
    return version == kLodVersion;
  }

  void read_node(const Json& json, Node& node) {
    if (const Json& own = extension(json, kLodExtension); is_readable(own)) return read_own_levels(own, node);
    if (const Json& standard = extension(json, "MSFT_lod"); !standard.is_null()) read_standard(json, standard, node);
  }

  void read_own_levels(const Json& owner, Node& node) {
    for (size_t index = 0; index < member(owner, "levels").size(); ++index) {
      with_item(owner, "levels", index, [&](const Json& json) {
        add_level(json, checked_float(json.at("error").get<double>()), node);
        if (json.contains("impostorViews")) mark_impostor(natural(json.at("impostorViews")), node);
      });
    }
  }

  static bool differs_only_in_mesh(const Json& node, const Json& level) {
    return !level.contains("children") && level.contains("mesh") &&
           std::ranges::all_of(std::array{"matrix", "translation", "rotation", "scale", "skin", "children"},
                               [&](const char* key) { return member(node, key) == member(level, key); });
  }

  void read_standard(const Json& json, const Json& standard, Node& node) {
    const Json& ids = standard.at("ids");
    const Json& coverages = member(member(json, "extras"), "MSFT_screencoverage");
    std::vector<const Json*> levels;
    for (const Json& id : ids)
      levels.push_back(file_.with("nodes", natural(id), [](const Json& level) { return &level; }));
    std::vector<float> errors;
    const float radius = model_radius(scene_, node.primitives);
    for (size_t at = 0; coverages.is_array() && at < std::min(coverages.size(), ids.size() + 1); ++at) {
      const double coverage = coverages[at].is_number() ? coverages[at].get<double>() : 0;
      const float error = coverage > 1e-20 ? error_from_coverage(checked_float(coverage), radius) : INFINITY;
      if (!in_range(error) || (!errors.empty() && error < errors.back())) break;
      errors.push_back(error);
    }
    if (errors.empty() ||
        !std::ranges::all_of(levels, [&](const Json* level) { return differs_only_in_mesh(json, *level); })) {
      return warn(scene_, "MSFT_lod is used only with MSFT_screencoverage, for nodes that differ in their mesh alone");
    }
    for (size_t at = 0; at < errors.size(); ++at)
      add_level(at < levels.size() ? *levels[at] : Json(), errors[at], node);
  }

  void add_level(const Json& json, float error, Node& node) {
    check_limit(node.levels.size() + 1, limits::kNodeLevels, "levels of detail");
    if (error < (node.levels.empty() ? 0 : node.levels.back().error))
      refuse("its error is negative, or less than the one before");
    Level& level = node.levels.emplace_back(Level{.error = error});
    const size_t copies = std::max(node.instances.size(), size_t{1});
    instances_ += copies;
    if (json.contains("mesh")) {
      const MeshReader::Mesh& mesh = meshes_.mesh(natural(json.at("mesh")));
      if (mesh.weights.size() > node.weights.size()) refuse("its mesh has more morph targets than its node");
      if (node.skin && mesh.joints_needed > scene_.skins[*node.skin].joints.size()) {
        refuse("its mesh needs more joints than its node's skin has");
      }
      instances_ += copies * mesh.primitives.size();
      level.primitives = mesh.primitives;
    }
    check_limit(instances_, limits::kLevelInstances, "placed levels of detail");
    for (const uint32_t index : level.primitives) {
      const Primitive& primitive = scene_.primitives[index];
      if (node.skin || primitive.target_count > 0)
        file_.spend(primitive.vertex_count * (size_t{1} + primitive.target_count));
    }
  }

  void mark_impostor(size_t views, const Node& node) {
    const std::vector<uint32_t>& primitives = node.levels.back().primitives;
    if (views < 2) refuse("an impostor needs at least 2 views across");
    check_limit(views, limits::kImpostorViews, "views across an impostor");
    if (primitives.size() != 1 || scene_.primitives[primitives[0]].index_count != 6 || node.skin ||
        !node.weights.empty()) {
      refuse("an impostor's mesh must be two triangles, on a node with no skin or morph targets");
    }
    Material& material = scene_.materials[scene_.primitives[primitives[0]].material];
    for (const TextureSlot slot : {kBaseColorMap, kNormalMap, kMetallicRoughnessMap}) {
      if (!material.textures[slot])
        refuse("an impostor's material needs base colour, normal and metallic-roughness maps");
    }
    material.impostor_views = static_cast<uint32_t>(views);
  }

  uint32_t place_of(const Json& index) const {
    const auto found = places_.find(natural(index));
    if (found == places_.end()) refuse("nodes[{}] is not in the scene", natural(index));
    return found->second;
  }

  void read_proxy(const Json& json) {
    Node proxy{.name = "proxy"};
    if (json.contains("parent")) proxy.parent = place_of(json.at("parent"));
    read_own_levels(json, proxy);
    if (proxy.levels.empty()) refuse("has no levels");
    const auto place = static_cast<uint32_t>(scene_.nodes.size());
    const auto join = [&](uint32_t index) {
      if (std::exchange(scene_.nodes[index].proxy, place)) refuse("has a member that is already in a proxy");
    };
    for (const Json& index : member(json, "nodes")) join(place_of(index));
    for (const Json& index : member(json, "proxies")) {
      if (natural(index) >= proxies_.size()) refuse("proxies[{}] does not come before it", natural(index));
      join(proxies_[natural(index)]);
    }
    proxies_.push_back(place);
    scene_.nodes.push_back(std::move(proxy));
  }

  GltfFile& file_;
  MeshReader& meshes_;
  Scene& scene_;
  std::map<size_t, uint32_t> places_;  // in Scene::nodes, by the file's index
  std::vector<uint32_t> proxies_;      // the same
  size_t instances_ = 0;
};

}  // namespace

float model_radius(const Scene& scene, std::span<const uint32_t> primitives) {
  Bounds bounds;
  for (const uint32_t index : primitives) {
    const Primitive& primitive = scene.primitives[index];
    for (const uint32_t vertex : std::span(scene.indices).subspan(primitive.first_index, primitive.index_count)) {
      bounds.add(scene.vertices[vertex].position);
    }
  }
  return bounds.radius();
}

float coverage_from_error(float error, float radius) {
  return std::numbers::pi_v<float> * (radius / error) * (radius / error) / kScreenPixels;
}

void read_levels(GltfFile& file, MeshReader& meshes, const GltfOrigins& origins, Scene& scene) {
  LevelReader(file, meshes, origins, scene).read();
}

}  // namespace render
