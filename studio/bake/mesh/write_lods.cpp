// Stores levels and proxies as TP_lod, and again as MSFT_lod where other viewers can use that.
#include <algorithm>
#include <map>

#include "render/scene/gltf_levels.h"
#include "render/scene/levels.h"
#include "studio/bake/gltf/writer.h"
#include "studio/bake/mesh/bake_meshes.h"

namespace studio {
namespace {

class LodWriter {
 public:
  explicit LodWriter(GltfWriter& writer)
      : writer_(writer), scene_(writer.scene()), document_(writer.document()), read_(writer.origins().primitives) {}

  void write() {
    Json proxies = Json::array();
    for (uint32_t index = 0; index < scene_.nodes.size(); ++index) {
      const render::Node& node = scene_.nodes[index];
      if (node.levels.empty()) continue;
      if (const auto origin = writer_.origins().nodes.find(index); origin != writer_.origins().nodes.end()) {
        if (is_new(node.levels[0])) write_node(index, origin->second);
      } else {
        proxies.push_back(describe_proxy(index));
      }
    }
    if (proxies.empty()) return;
    document_.extend(document_.root, render::kLodExtension, {{"version", render::kLodVersion}, {"proxies", proxies}});
  }

 private:
  bool is_new(const render::Level& level) const {
    return !level.primitives.empty() && !read_.contains(level.primitives[0]);
  }

  // Nodes that share a mesh share its levels.
  size_t mesh_of(const render::Node& node, size_t level) {
    const auto [entry, is_new] = meshes_.try_emplace(node.levels[level].primitives);
    if (is_new) entry->second = writer_.add_mesh(entry->first, node.name + " LOD" + std::to_string(level + 1));
    return entry->second;
  }

  Json describe_levels(const render::Node& node) {
    Json levels = Json::array();
    for (size_t at = 0; at < node.levels.size(); ++at) {
      Json& level = levels.emplace_back(Json{{"error", node.levels[at].error}});
      if (!node.levels[at].primitives.empty()) level["mesh"] = mesh_of(node, at);
      if (const uint32_t views = render::impostor_views(scene_, node.levels[at])) level["impostorViews"] = views;
    }
    return levels;
  }

  // Its members come before it in the scene, so the proxies among them have their numbers.
  Json describe_proxy(uint32_t index) {
    const render::Node& node = scene_.nodes[index];
    Json proxy{{"levels", describe_levels(node)}};
    if (node.parent) proxy["parent"] = writer_.origins().nodes.at(*node.parent);
    for (uint32_t member = 0; member < index; ++member) {
      if (scene_.nodes[member].proxy != index) continue;
      if (proxy_numbers_.contains(member)) {
        proxy["proxies"].push_back(proxy_numbers_.at(member));
      } else {
        proxy["nodes"].push_back(writer_.origins().nodes.at(member));
      }
    }
    proxy_numbers_.emplace(index, proxy_numbers_.size());
    return proxy;
  }

  // A level of MSFT_lod replaces its whole node, so it would lose the node's children and animation.
  bool is_replaceable(uint32_t index, const Json& json) const {
    const auto drives = [&](const render::Animation& animation) {
      return std::ranges::count(animation.channels, index, &render::Channel::node) > 0;
    };
    return !json.contains("children") && render::extension(json, "MSFT_lod").is_null() && !json.contains("camera") &&
           render::extension(json, "KHR_lights_punctual").is_null() && std::ranges::none_of(scene_.animations, drives);
  }

  void write_node(uint32_t index, size_t origin) {
    const Json original = document_.root["nodes"][origin];
    const render::Node& node = scene_.nodes[index];
    const Json levels = describe_levels(node);
    document_.extend(document_.root["nodes"][origin], render::kLodExtension,
                     {{"version", render::kLodVersion}, {"levels", levels}});
    if (is_replaceable(index, original)) write_standard(node, original, origin);
  }

  void write_standard(const render::Node& node, Json copy, size_t origin) {
    const float radius = render::model_radius(scene_, node.primitives);
    Json ids = Json::array(), coverages = Json::array();
    for (size_t at = 0; at < node.levels.size() && render::impostor_views(scene_, node.levels[at]) == 0; ++at) {
      copy["mesh"] = mesh_of(node, at);
      copy["name"] = document_.root["meshes"][mesh_of(node, at)]["name"];
      ids.push_back(document_.add("nodes", copy));
      coverages.push_back(std::min(render::coverage_from_error(node.levels[at].error, radius), 1.0F));
    }
    if (ids.empty()) return;
    coverages.push_back(0);  // the last level is never dropped
    Json& json = document_.root["nodes"][origin];
    document_.extend(json, "MSFT_lod", {{"ids", ids}});
    if (!json.contains("extras") || json["extras"].is_object()) json["extras"]["MSFT_screencoverage"] = coverages;
  }

  GltfWriter& writer_;
  const render::Scene& scene_;
  GltfDocument& document_;
  std::map<uint32_t, render::GltfOrigins::Part> read_;  // the primitives that the document came with
  std::map<std::vector<uint32_t>, size_t> meshes_;
  std::map<uint32_t, size_t> proxy_numbers_;  // by node
};

}  // namespace

void write_lods(GltfWriter& writer) { LodWriter(writer).write(); }

}  // namespace studio
