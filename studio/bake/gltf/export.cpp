// Writes a scene's nodes, cameras, lights, skins and animations.
#include "studio/bake/gltf/export.h"

#include <glm/gtc/quaternion.hpp>

#include <algorithm>

#include "render/scene/gltf_lighting.h"
#include "render/scene/pose.h"
#include "studio/bake/gltf/writer.h"

namespace studio {
namespace {

glm::vec4 xyzw(const glm::quat& rotation) { return {rotation.x, rotation.y, rotation.z, rotation.w}; }

Json named_item(const std::string& name) { return name.empty() ? Json::object() : Json{{"name", name}}; }

Json lens_json(const render::Camera& camera) {
  Json lens{{"znear", camera.near_plane}};
  if (camera.far_plane) lens["zfar"] = *camera.far_plane;
  if (const std::optional<float> half = camera.orthographic_half_height) {
    lens.update({{"xmag", *half}, {"ymag", *half}});
    return {{"type", "orthographic"}, {"orthographic", lens}};
  }
  lens["yfov"] = camera.vertical_fov;
  return {{"type", "perspective"}, {"perspective", lens}};
}

Json light_json(const render::Light& light) {
  constexpr std::array kTypes{"directional", "point", "spot"};
  const float peak = std::max({light.color.r, light.color.g, light.color.b, 1.0F});
  Json json = named_item(light.name);
  json.update({{"type", kTypes[static_cast<size_t>(light.type)]},
               {"color", render::to_numbers(light.color / peak)},
               {"intensity", light.intensity * peak}});
  if (light.range && light.type != render::LightType::Directional) json["range"] = *light.range;
  if (light.type == render::LightType::Spot) {
    json["spot"] = {{"innerConeAngle", std::min(light.inner_cone, 0.9999F * light.outer_cone)},
                    {"outerConeAngle", light.outer_cone}};
  }
  return json;
}

class SceneExporter {
 public:
  explicit SceneExporter(const render::Scene& scene) : scene_(scene), writer_(scene, document_, {}) {}

  GltfDocument write() && {
    Json& root = document_.root;
    root["asset"]["generator"] = "tensorpass";
    if (!scene_.copyright.empty()) root["asset"]["copyright"] = scene_.copyright;
    root["scene"] = document_.add("scenes", Json::object());
    for (const render::Node& node : scene_.nodes) add_node(node);
    for (const render::Skin& skin : scene_.skins) add_skin(skin);
    for (const render::Animation& animation : scene_.animations) add_animation(animation);
    add_cameras();
    add_lights();
    return std::move(document_);
  }

 private:
  void add_to_tree(Json node, std::optional<uint32_t> parent) {
    const size_t index = document_.add("nodes", std::move(node));
    (parent ? document_.root["nodes"][*parent]["children"] : document_.root["scenes"][0]["nodes"]).push_back(index);
  }

  // An animation needs the parts, and a scene that was made in code may have set only the matrix.
  void add_node(const render::Node& node) {
    Json json = named_item(node.name);
    if (node.parent_from_node != glm::mat4(1)) {
      const render::Trs trs = render::decompose(node.parent_from_node);
      const render::Trs& parts = node.trs.matrix() == node.parent_from_node ? node.trs : trs;
      json.update({{"translation", render::to_numbers(parts.translation)},
                   {"rotation", render::to_numbers(xyzw(parts.rotation))},
                   {"scale", render::to_numbers(parts.scale)}});
    }
    if (!node.primitives.empty()) {
      const auto [mesh, is_new] = meshes_.try_emplace(node.primitives);
      if (is_new) mesh->second = writer_.add_mesh(node.primitives, node.name);
      json["mesh"] = mesh->second;
      if (node.skin) json["skin"] = *node.skin;
      if (!node.weights.empty()) json["weights"] = node.weights;
      if (!node.instances.empty()) document_.extend(json, "EXT_mesh_gpu_instancing", instances_json(node.instances));
    }
    add_to_tree(std::move(json), node.parent);
  }

  Json instances_json(std::span<const glm::mat4> instances) {
    std::vector<float> translations, rotations, scales;
    const auto append = [](std::vector<float>& numbers, auto vector) {
      numbers.insert(numbers.end(), glm::value_ptr(vector), glm::value_ptr(vector) + vector.length());
    };
    for (const glm::mat4& instance : instances) {
      const render::Trs trs = render::decompose(instance);
      append(translations, trs.translation);
      append(rotations, xyzw(trs.rotation));
      append(scales, trs.scale);
    }
    return {{"attributes",
             {{"TRANSLATION", document_.add_floats(translations, 3)},
              {"ROTATION", document_.add_floats(rotations, 4)},
              {"SCALE", document_.add_floats(scales, 3)}}}};
  }

  void add_skin(const render::Skin& skin) {
    Json json = named_item(skin.name);
    json["joints"] = skin.joints;
    json["inverseBindMatrices"] =
        document_.add_floats({glm::value_ptr(skin.joint_from_model.front()), 16 * skin.joints.size()}, 16);
    document_.add("skins", std::move(json));
  }

  void add_animation(const render::Animation& animation) {
    constexpr std::array kPaths{"translation", "rotation", "scale", "weights"};
    constexpr std::array<size_t, 4> kComponents{3, 4, 3, 1};
    constexpr std::array kInterpolations{"STEP", "LINEAR", "CUBICSPLINE"};
    if (animation.channels.empty()) return;
    Json json = named_item(animation.name);
    for (const render::Channel& channel : animation.channels) {
      const auto property = static_cast<size_t>(channel.property);
      const size_t sampler = json["samplers"].size();
      json["channels"].push_back(
          {{"sampler", sampler}, {"target", {{"node", channel.node}, {"path", kPaths[property]}}}});
      json["samplers"].push_back({{"input", document_.add_floats(channel.times, 1)},
                                  {"output", document_.add_floats(channel.values, kComponents[property])},
                                  {"interpolation", kInterpolations[static_cast<size_t>(channel.interpolation)]}});
    }
    document_.add("animations", std::move(json));
  }

  // Each camera and light has a child of its own, since a glTF node carries one at most.
  void add_cameras() {
    for (const render::NodeCamera& camera : scene_.cameras) {
      Json json = named_item(camera.name);
      json.update(lens_json(camera.lens));
      add_to_tree({{"camera", document_.add("cameras", std::move(json))}}, camera.node);
    }
    if (!scene_.cameras.empty() || !scene_.camera) return;
    add_to_tree({{"name", "camera"},
                 {"camera", document_.add("cameras", lens_json(*scene_.camera))},
                 {"matrix", render::to_numbers(scene_.camera->world_from_camera)}},
                std::nullopt);
  }

  void add_lights() {
    constexpr const char* kPunctual = "KHR_lights_punctual";
    Json lights;
    for (const render::Light& light : scene_.lights) {
      Json node;
      document_.extend(node, kPunctual, {{"light", lights.size()}});
      add_to_tree(std::move(node), light.node);
      lights.push_back(light_json(light));
    }
    if (!lights.empty()) document_.extend(document_.root, kPunctual, {{"lights", lights}});
    if (Json own = render::write_lighting(scene_.lighting); own != render::write_lighting({})) {
      document_.extend(document_.root, render::kLightingExtension, std::move(own));
    }
  }

  const render::Scene& scene_;
  GltfDocument document_;
  GltfWriter writer_;
  std::map<std::vector<uint32_t>, size_t> meshes_;  // by their primitives
};

}  // namespace

GltfDocument export_scene(const render::Scene& scene) { return SceneExporter(scene).write(); }

}  // namespace studio
