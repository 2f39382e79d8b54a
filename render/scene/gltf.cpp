// Builds a Scene from a glTF file's nodes, cameras, lights, skins and animations. Only what the scene uses is read.
#include <glm/gtc/quaternion.hpp>

#include <algorithm>
#include <numbers>

#include "render/scene/formats.h"
#include "render/scene/gltf_levels.h"
#include "render/scene/gltf_lighting.h"
#include "render/scene/gltf_mesh.h"
#include "render/scene/pose.h"

namespace render {
namespace {

using kit::refuse;

constexpr std::array kExtensions{"EXT_mesh_gpu_instancing",
                                 "EXT_meshopt_compression",
                                 "KHR_draco_mesh_compression",
                                 "KHR_lights_punctual",
                                 "KHR_materials_emissive_strength",
                                 "KHR_materials_unlit",
                                 "KHR_mesh_quantization",
                                 "KHR_meshopt_compression",
                                 "KHR_texture_transform",
                                 "MSFT_lod",
                                 kLodExtension,
                                 "MSFT_texture_dds",
                                 "TP_bake",
                                 "TP_lighting",
                                 "TP_neural_texture"};
constexpr std::string_view kPartlyRead = "KHR_materials_specular";

// The position of `name` among an enumeration's names.
template <typename Enum>
std::optional<Enum> named(std::string_view name, std::initializer_list<std::string_view> names) {
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? std::nullopt : std::optional(static_cast<Enum>(found - names.begin()));
}

std::vector<size_t> naturals(const Json& list) {
  std::vector<size_t> found;
  for (const Json& item : list) found.push_back(natural(item));
  return found;
}

glm::quat to_rotation(const glm::vec4& xyzw) { return glm::normalize(glm::quat(xyzw.w, glm::vec3(xyzw))); }

Node read_transform(const Json& json) {
  if (json.contains("matrix")) {
    const glm::mat4 matrix = glm::mat4x3(numbers(json, "matrix", glm::mat4(1)));
    return {.parent_from_node = matrix, .trs = decompose(matrix)};
  }
  const Trs trs{numbers(json, "translation", glm::vec3(0)),
                to_rotation(numbers(json, "rotation", glm::vec4(0, 0, 0, 1))), numbers(json, "scale", glm::vec3(1))};
  return {.parent_from_node = trs.matrix(), .trs = trs};
}

Camera read_lens(const Json& json) {
  const bool orthographic = keyword(json, "type") == "orthographic";
  const Json& lens = json.at(orthographic ? "orthographic" : "perspective");
  Camera camera{.near_plane = number(lens, "znear", 0)};
  if (orthographic || lens.contains("zfar")) camera.far_plane = number(lens, "zfar", 0);
  if (orthographic) {
    camera.orthographic_half_height = std::abs(number(lens, "ymag", 0));
  } else {
    camera.vertical_fov = number(lens, "yfov", 0);
  }
  const bool has_view = orthographic ? camera.orthographic_half_height > 0.0F
                                     : camera.near_plane > 0 && camera.vertical_fov > 0 &&
                                           camera.vertical_fov < std::numbers::pi_v<float>;
  if (!has_view || (camera.far_plane && *camera.far_plane <= camera.near_plane)) {
    refuse("its field of view or its near and far planes enclose nothing");
  }
  return camera;
}

Light read_light(const Json& json) {
  const std::string type = keyword(json, "type");
  const std::optional<LightType> kind = named<LightType>(type, {"directional", "point", "spot"});
  if (!kind) refuse("{:?} is not a type of light", type);
  Light light{.type = *kind,
              .color = glm::max(numbers(json, "color", glm::vec3(1)), 0.0F),
              .intensity = std::max(number(json, "intensity", 1), 0.0F),
              .name = text(json, "name")};
  if (const float range = number(json, "range", 0); range > 0) light.range = range;
  const Json& spot = member(json, "spot");
  light.outer_cone = std::clamp(number(spot, "outerConeAngle", light.outer_cone), 0.0F, std::numbers::pi_v<float> / 2);
  light.inner_cone = std::clamp(number(spot, "innerConeAngle", 0), 0.0F, light.outer_cone);
  return light;
}

class SceneReader {
 public:
  SceneReader(GltfFile& file, GltfOrigins& origins) : file_(file), origins_(origins), meshes_(file, scene_, origins) {}

  Scene read() && {
    check_version_and_extensions();
    scene_.copyright = text(member(file_.root(), "asset"), "copyright");
    scene_.lighting = read_lighting(extension(file_.root(), kLightingExtension));
    find_parents();
    add_trees(root_nodes(), true);
    for (const auto& [node, skin] : skin_uses_) bind_skin(node, skin);
    for (size_t i = 0; i < member(file_.root(), "animations").size(); ++i) {
      scene_.animations.push_back(file_.with("animations", i, [&](const Json& json) { return read_animation(json); }));
    }
    read_levels(file_, meshes_, origins_, scene_);
    for (auto& [index, camera] : cameras_) scene_.cameras.push_back(std::move(camera));
    return std::move(scene_);
  }

 private:
  struct SkinUse {
    size_t skin = 0, joints_needed = 0;
  };

  void check_version_and_extensions() {
    const Json& version = member(member(file_.root(), "asset"), "version");
    if (!version.is_string()) refuse("not a glTF file: it has no asset.version");
    if (!version.get<std::string>().starts_with("2.")) {
      refuse("is glTF {}, and only 2 is supported", version.get<std::string>());
    }
    const auto unknown = [&](const char* list, bool required) {
      std::string names;
      for (const Json& item : member(file_.root(), list)) {
        const auto name = item.get<std::string>();
        if (std::ranges::find(kExtensions, name) != kExtensions.end() || (name == kPartlyRead && !required)) continue;
        names += (names.empty() ? "" : ", ") + name;
      }
      return names;
    };
    if (const std::string names = unknown("extensionsRequired", true); !names.empty()) {
      refuse("requires {}, which the renderer lacks\n  export the scene without it", names);
    }
    if (const std::string names = unknown("extensionsUsed", false); !names.empty()) {
      warn(scene_, "extensions are ignored: " + names);
    }
  }

  void find_parents() {
    const size_t count = member(file_.root(), "nodes").size();
    check_limit(count, limits::kSceneInstances, "nodes");
    parents_.resize(count);
    places_.resize(count);
    for (size_t index = 0; index < count; ++index) {
      file_.with("nodes", index, [&](const Json& json) {
        for (const size_t child : naturals(member(json, "children"))) {
          if (child >= count) refuse("nodes[{}] does not exist", child);
          parents_[child] = index;
        }
      });
    }
  }

  std::vector<size_t> root_nodes() const {
    if (!member(file_.root(), "scenes").empty()) {
      return file_.with("scenes", natural(file_.root(), "scene", 0),
                        [&](const Json& scene) { return naturals(member(scene, "nodes")); });
    }
    std::vector<size_t> roots;
    for (size_t index = 0; index < parents_.size(); ++index) {
      if (!parents_[index]) roots.push_back(index);
    }
    return roots;
  }

  // Breadth first, so that a deep hierarchy needs no deep stack. Trees that are not `shown` only carry joints.
  void add_trees(const std::vector<size_t>& roots, bool shown) {
    std::vector<std::pair<size_t, std::optional<uint32_t>>> queue;  // a node of the file, and its parent in the scene
    for (const size_t root : roots) queue.emplace_back(root, std::nullopt);
    for (size_t next = 0; next < queue.size(); ++next) {
      const size_t index = queue[next].first;
      if (!shown && places_[index]) continue;
      file_.with("nodes", index, [&](const Json& json) {
        if (places_[index]) refuse("is its own ancestor, or has two parents");
        const auto place = static_cast<uint32_t>(scene_.nodes.size());
        places_[index] = place;
        origins_.nodes[place] = index;
        Node& node = scene_.nodes.emplace_back(read_transform(json));
        node.parent = queue[next].second;
        node.name = text(json, "name");
        if (shown) attach(json, place);
        for (const size_t child : naturals(member(json, "children"))) queue.emplace_back(child, place);
      });
    }
  }

  void attach(const Json& json, uint32_t node) {
    if (json.contains("mesh")) attach_mesh(json, node);
    if (json.contains("camera")) {
      const size_t index = natural(json.at("camera"));
      NodeCamera camera = file_.with(
          "cameras", index, [&](const Json& item) { return NodeCamera{node, read_lens(item), text(item, "name")}; });
      file_.spend(camera.name.size());
      if (camera.name.empty()) camera.name = scene_.nodes[node].name;
      cameras_.emplace(index, std::move(camera));
    }
    if (const Json& use = extension(json, "KHR_lights_punctual"); !use.is_null()) {
      const Json& lights = extension(file_.root(), "KHR_lights_punctual");
      Light& light = scene_.lights.emplace_back(with_item(lights, "lights", natural(use.at("light")), read_light));
      light.node = node;
      file_.spend(light.name.size());
    }
  }

  void attach_mesh(const Json& json, uint32_t place) {
    const MeshReader::Mesh& mesh = meshes_.mesh(natural(json.at("mesh")));
    Node& node = scene_.nodes[place];
    file_.spend(mesh.weights.size());
    node.weights = mesh.weights;
    const Json& weights = member(json, "weights");
    for (size_t i = 0; i < std::min(weights.size(), node.weights.size()); ++i) {
      node.weights[i] = checked_float(weights.at(i).get<double>());
    }
    const bool skinned = json.contains("skin") && mesh.joints_needed > 0;
    if (skinned) skin_uses_.emplace_back(place, SkinUse{natural(json.at("skin")), mesh.joints_needed});
    if (!skinned) node.instances = read_instances(member(extension(json, "EXT_mesh_gpu_instancing"), "attributes"));

    const size_t copies = std::max(node.instances.size(), size_t{1});
    instances_ += copies * mesh.primitives.size();
    check_limit(instances_, limits::kSceneInstances, "placed primitives");
    node.primitives = mesh.primitives;
    for (const uint32_t index : node.primitives) {
      const Primitive& primitive = scene_.primitives[index];
      if (!skinned && primitive.target_count == 0) continue;
      deformed_vertices_ += copies * primitive.vertex_count;
      check_limit(deformed_vertices_, limits::kSceneElements, "vertices that deform");
      file_.spend(copies * primitive.vertex_count * (size_t{1} + primitive.target_count));
    }
  }

  std::vector<glm::mat4> read_instances(const Json& attributes) {
    std::vector<Trs> copies;
    const auto read = [&](const char* name, size_t components, auto store) {
      if (!attributes.contains(name)) return;
      const std::vector<float> values = file_.floats(natural(attributes.at(name)), components);
      const size_t count = values.size() / components;
      check_limit(count, limits::kSceneInstances, "instances");
      if (count == 0 || (!copies.empty() && copies.size() != count))
        refuse("its instances' attributes differ in length");
      copies.resize(count);
      for (size_t i = 0; i < count; ++i) store(copies[i], &values[i * components]);
    };
    read("TRANSLATION", 3, [](Trs& trs, const float* xyz) { trs.translation = glm::make_vec3(xyz); });
    read("ROTATION", 4, [](Trs& trs, const float* xyzw) { trs.rotation = to_rotation(glm::make_vec4(xyzw)); });
    read("SCALE", 3, [](Trs& trs, const float* xyz) { trs.scale = glm::make_vec3(xyz); });
    std::vector<glm::mat4> transforms;
    for (const Trs& copy : copies) transforms.push_back(copy.matrix());
    return transforms;
  }

  void bind_skin(uint32_t node, const SkinUse& use) {
    const auto [entry, is_new] = skins_.try_emplace(use.skin, static_cast<uint32_t>(scene_.skins.size()));
    const uint32_t place = entry->second;
    file_.with("skins", use.skin, [&, is_unread = is_new](const Json& json) {
      if (is_unread) scene_.skins.push_back(read_skin(json));
      const size_t joints = scene_.skins[place].joints.size();
      if (use.joints_needed > joints) refuse("has {} joints, and its mesh needs {}", joints, use.joints_needed);
    });
    scene_.nodes[node].skin = place;
  }

  Skin read_skin(const Json& json) {
    Skin skin{.name = text(json, "name")};
    for (const size_t joint : naturals(json.at("joints"))) skin.joints.push_back(joint_node(joint));
    skin.joint_from_model.resize(skin.joints.size(), glm::mat4(1));
    if (!json.contains("inverseBindMatrices")) return skin;
    const std::vector<float> matrices = file_.floats(natural(json.at("inverseBindMatrices")), 16);
    if (matrices.size() < 16 * skin.joints.size()) refuse("has fewer inverse bind matrices than joints");
    for (size_t i = 0; i < skin.joints.size(); ++i)
      skin.joint_from_model[i] = glm::mat4x3(glm::make_mat4(&matrices[16 * i]));
    return skin;
  }

  // Some exporters leave the skeleton out of the scene.
  uint32_t joint_node(size_t index) {
    if (index >= places_.size()) refuse("nodes[{}] does not exist", index);
    if (!places_[index]) {
      size_t root = index;
      for (size_t steps = 0; parents_[root] && steps < parents_.size(); ++steps) root = *parents_[root];
      if (!parents_[root]) add_trees({root}, false);
    }
    if (!places_[index]) refuse("its joint nodes[{}] is its own ancestor", index);
    return *places_[index];
  }

  Animation read_animation(const Json& json) {
    Animation animation{.name = text(json, "name")};
    for (size_t i = 0; i < json.at("channels").size(); ++i) {
      std::optional<Channel> channel =
          with_item(json, "channels", i, [&](const Json& item) { return read_channel(json, item); });
      if (!channel) continue;
      animation.duration = std::max(animation.duration, channel->times.back());
      animation.channels.push_back(*std::move(channel));
    }
    return animation;
  }

  // Nothing if it drives what the scene does not show, or what an extension defines.
  std::optional<Channel> read_channel(const Json& animation, const Json& json) {
    const Json& target = json.at("target");
    const auto property = named<Property>(keyword(target, "path"), {"translation", "rotation", "scale", "weights"});
    if (!target.contains("node") || !property) return std::nullopt;
    const size_t node = natural(target.at("node"));
    if (node >= places_.size()) refuse("nodes[{}] does not exist", node);
    if (!places_[node] || (property == Property::Weights && scene_.nodes[*places_[node]].weights.empty())) {
      return std::nullopt;
    }
    Channel channel{.node = *places_[node], .property = *property};
    with_item(animation, "samplers", natural(json.at("sampler")), [&](const Json& item) { read_keys(item, channel); });
    return channel;
  }

  void read_keys(const Json& sampler, Channel& channel) {
    const std::string name = keyword(sampler, "interpolation", "linear");
    const auto interpolation = named<Interpolation>(name, {"step", "linear", "cubicspline"});
    if (!interpolation) refuse("{:?} is not an interpolation", name);
    channel.interpolation = *interpolation;
    channel.times = file_.floats(natural(sampler.at("input")), 1);
    if (channel.times.empty() || !std::ranges::is_sorted(channel.times))
      refuse("its times are missing or out of order");

    const bool weights = channel.property == Property::Weights;
    const size_t components = weights ? 1 : channel.property == Property::Rotation ? 4 : 3;
    channel.values = file_.floats(natural(sampler.at("output")), components);
    const size_t needed = channel.times.size() * (interpolation == Interpolation::CubicSpline ? 3 : 1) *
                          (weights ? scene_.nodes[channel.node].weights.size() : components);
    if (channel.values.size() != needed) {
      refuse("has {} numbers for {} keys, which need {}", channel.values.size(), channel.times.size(), needed);
    }
  }

  GltfFile& file_;
  GltfOrigins& origins_;
  Scene scene_;
  MeshReader meshes_;
  size_t instances_ = 0, deformed_vertices_ = 0;
  std::vector<std::pair<uint32_t, SkinUse>> skin_uses_;  // by the scene's node
  // By the file's indices.
  std::vector<std::optional<size_t>> parents_;
  std::vector<std::optional<uint32_t>> places_;  // in Scene::nodes
  std::map<size_t, uint32_t> skins_;
  std::multimap<size_t, NodeCamera> cameras_;
};

}  // namespace

Scene read_gltf(GltfFile& file, GltfOrigins& origins) {
  try {
    return SceneReader(file, origins).read();
  } catch (const Json::exception& error) {
    refuse("{}", describe(error));
  }
}

Scene read_gltf(const std::string& path, std::span<const std::byte> file) {
  GltfFile gltf(path, file);
  GltfOrigins origins;
  return read_gltf(gltf, origins);
}

}  // namespace render
