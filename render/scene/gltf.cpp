// Builds a Scene from a glTF file's nodes, meshes, materials and cameras. Only what the scene uses is read.
#include "render/scene/gltf.h"

#include <glm/gtc/quaternion.hpp>
#include <glm/gtc/type_ptr.hpp>

#include <algorithm>
#include <numbers>
#include <numeric>

#include "render/scene/gltf_file.h"

namespace render {
namespace {

using kit::refuse;

constexpr std::array kExtensions{"KHR_materials_emissive_strength", "KHR_mesh_quantization", "KHR_texture_transform"};

const Json& extension(const Json& object, const char* name) { return member(member(object, "extensions"), name); }

float number(const Json& object, const char* key, float fallback) {
  return object.contains(key) ? object.at(key).get<float>() : fallback;
}

// A glm vector, quaternion or matrix from an array of numbers in its storage order.
template <typename Value>
Value numbers(const Json& object, const char* key, Value value) {
  constexpr size_t kCount = sizeof(Value) / sizeof(float);
  if (!object.contains(key)) return value;
  const Json& array = object.at(key);
  if (!array.is_array() || array.size() != kCount) refuse("'{}' is not {} numbers", key, kCount);
  for (size_t i = 0; i < kCount; ++i) glm::value_ptr(value)[i] = array[i].get<float>();
  return value;
}

// Also false for NaN. The limit leaves room to square a distance.
bool in_range(const glm::vec3& point) { return glm::all(glm::lessThan(glm::abs(point), glm::vec3(1e17F))); }

glm::mat4 read_transform(const Json& node) {
  if (node.contains("matrix")) return numbers(node, "matrix", glm::mat4(1));
  const glm::vec4 rotation = numbers(node, "rotation", glm::vec4(0, 0, 0, 1));
  return glm::translate(glm::mat4(1), numbers(node, "translation", glm::vec3(0))) *
         glm::mat4_cast(glm::normalize(glm::quat(rotation.w, glm::vec3(rotation)))) *
         glm::scale(glm::mat4(1), numbers(node, "scale", glm::vec3(1)));
}

// The constants are OpenGL's.
Sampler read_sampler(const Json& json) {
  const auto filter = [](size_t bit) { return bit != 0 ? Filter::Linear : Filter::Nearest; };
  const auto wrap = [&](const char* key) {
    const size_t mode = natural(json, key, 0);
    return mode == 33071 ? Wrap::Clamp : mode == 33648 ? Wrap::Mirror : Wrap::Repeat;
  };
  const size_t minify = natural(json, "minFilter", 9987);
  return {.magnify = filter(natural(json, "magFilter", 9729) & 1),
          .minify = filter(minify & 1),
          .mipmap = minify >= 9984 ? std::optional(filter(minify & 2)) : std::nullopt,
          .wrap_u = wrap("wrapS"),
          .wrap_v = wrap("wrapT")};
}

glm::mat3x2 read_uv_transform(const Json& json) {
  const float angle = number(json, "rotation", 0);
  const glm::vec2 scale = numbers(json, "scale", glm::vec2(1));
  return {glm::vec2(std::cos(angle), -std::sin(angle)) * scale.x, glm::vec2(std::sin(angle), std::cos(angle)) * scale.y,
          numbers(json, "offset", glm::vec2(0))};
}

Camera read_lens(const Json& json) {
  const bool orthographic = json.at("type") == "orthographic";
  const Json& lens = json.at(orthographic ? "orthographic" : "perspective");
  Camera camera{.near_plane = lens.at("znear").get<float>()};
  if (orthographic || lens.contains("zfar")) camera.far_plane = lens.at("zfar").get<float>();
  if (orthographic) {
    camera.orthographic_half_height = std::abs(lens.at("ymag").get<float>());
  } else {
    camera.vertical_fov = lens.at("yfov").get<float>();
  }
  const bool has_view = orthographic ? camera.orthographic_half_height > 0.0F
                                     : camera.near_plane > 0 && camera.vertical_fov > 0 &&
                                           camera.vertical_fov < std::numbers::pi_v<float>;
  if (!has_view || (camera.far_plane && *camera.far_plane <= camera.near_plane)) {
    refuse("its field of view or its near and far planes enclose nothing");
  }
  return camera;
}

enum Mode : uint8_t { kTriangles = 4, kTriangleStrip, kTriangleFan };

// The positions in the index list of one triangle's corners.
std::array<size_t, 3> triangle_corners(size_t mode, size_t triangle) {
  if (mode == kTriangles) return {3 * triangle, 3 * triangle + 1, 3 * triangle + 2};
  if (mode == kTriangleStrip) return {triangle, triangle + 1 + triangle % 2, triangle + 2 - triangle % 2};
  return {triangle + 1, triangle + 2, 0};
}

class SceneReader {
 public:
  explicit SceneReader(GltfFile& file) : file_(file) {}

  Scene read() && {
    check_version_and_extensions();
    read_nodes();
    const Bounds bounds = world_bounds(scene_);
    if (bounds.empty()) refuse("the scene has no triangles");
    if (!in_range(bounds.low) || !in_range(bounds.high)) refuse("the scene's positions are out of range");
    if (scene_.camera) place_camera(*scene_.camera, bounds);
    if (!member(file_.root(), "animations").empty()) warn("animations are not played");
    return std::move(scene_);
  }

 private:
  struct VertexRange {
    size_t first = 0, count = 0;
  };

  void warn(const std::string& text) {
    if (std::ranges::find(scene_.warnings, text) == scene_.warnings.end()) scene_.warnings.push_back(text);
  }

  void check_version_and_extensions() {
    const Json& version = member(member(file_.root(), "asset"), "version");
    if (!version.is_string()) refuse("not a glTF file: it has no asset.version");
    if (!version.get<std::string>().starts_with("2.")) {
      refuse("is glTF {}, and only 2 is supported", version.get<std::string>());
    }
    const auto unknown = [&](const char* list) {
      std::string names;
      for (const Json& item : member(file_.root(), list)) {
        const auto name = item.get<std::string>();
        if (std::ranges::find(kExtensions, name) == kExtensions.end()) names += (names.empty() ? "" : ", ") + name;
      }
      return names;
    };
    if (const std::string names = unknown("extensionsRequired"); !names.empty()) {
      refuse("requires {}, which the renderer lacks\n  export the scene without it", names);
    }
    if (const std::string names = unknown("extensionsUsed"); !names.empty()) warn("extensions are ignored: " + names);
  }

  std::vector<size_t> root_nodes() const {
    const auto indices = [](const Json& list) {
      std::vector<size_t> found;
      for (const Json& item : list) found.push_back(natural(item));
      return found;
    };
    if (!member(file_.root(), "scenes").empty()) {
      return file_.with("scenes", natural(file_.root(), "scene", 0),
                        [&](const Json& scene) { return indices(member(scene, "nodes")); });
    }
    const Json& nodes = member(file_.root(), "nodes");
    std::vector<size_t> roots(nodes.size());
    std::iota(roots.begin(), roots.end(), 0);
    for (const Json& node : nodes) {
      for (const size_t child : indices(member(node, "children"))) {
        if (child < roots.size()) roots[child] = SIZE_MAX;
      }
    }
    std::erase(roots, SIZE_MAX);
    return roots;
  }

  // Breadth first, so that a deep hierarchy needs no deep stack.
  void read_nodes() {
    std::vector<std::pair<size_t, std::optional<uint32_t>>> queue;  // a node of the file, and its parent in the scene
    for (const size_t root : root_nodes()) queue.emplace_back(root, std::nullopt);
    std::vector<bool> seen(member(file_.root(), "nodes").size());
    for (uint32_t position = 0; position < queue.size(); ++position) {
      const size_t index = queue[position].first;
      file_.with("nodes", index, [&](const Json& json) {
        if (seen[index]) refuse("is its own ancestor, or has two parents");
        seen[index] = true;
        add_node(json, queue[position].second);
        for (const Json& child : member(json, "children")) queue.emplace_back(natural(child), position);
      });
    }
  }

  void add_node(const Json& json, std::optional<uint32_t> parent) {
    Node node{.parent = parent, .parent_from_node = read_transform(json)};
    for (int column = 0; column < 4; ++column) {
      if (!in_range(node.parent_from_node[column])) refuse("its transform is out of range");
    }
    if (json.contains("mesh")) node.primitives = mesh(natural(json.at("mesh")));
    if (json.contains("skin")) warn("skinned meshes are drawn in their bind pose");
    if (json.contains("camera") && natural(json.at("camera")) < camera_index_) {
      camera_index_ = natural(json.at("camera"));
      camera_node_ = scene_.nodes.size();
      scene_.camera = file_.with("cameras", camera_index_, read_lens);
    }
    scene_.nodes.push_back(std::move(node));
  }

  void place_camera(Camera& camera, const Bounds& bounds) const {
    const glm::mat4 transform = world_transforms(scene_)[camera_node_];
    const glm::vec3 eye = transform[3];
    const glm::vec3 backward = glm::normalize(glm::vec3(transform[2]));
    const glm::vec3 right = glm::normalize(glm::cross(glm::vec3(transform[1]), backward));
    if (!in_range(right) || !in_range(eye))
      refuse("cameras[{}]: its node's transform gives it no direction", camera_index_);
    camera.world_from_camera = glm::mat4(glm::mat4x3(right, glm::cross(backward, right), backward, eye));
    camera.focus_distance = std::max(glm::dot(eye - bounds.center(), backward), 0.0F);
  }

  const std::vector<uint32_t>& mesh(size_t index) {
    const auto [entry, is_new] = meshes_.try_emplace(index);
    std::vector<uint32_t>& primitives = entry->second;
    if (!is_new) return primitives;
    file_.with("meshes", index, [&](const Json& json) {
      for (const Json& primitive : json.at("primitives")) {
        if (!add_primitive(primitive)) continue;
        primitives.push_back(static_cast<uint32_t>(scene_.primitives.size() - 1));
      }
    });
    return primitives;
  }

  // False if it has nothing that can be drawn.
  bool add_primitive(const Json& json) {
    const size_t mode = natural(json, "mode", kTriangles);
    if (mode > kTriangleFan) refuse("{} is not a primitive mode", mode);
    if (mode < kTriangles) warn("points and lines are not drawn");
    if (mode < kTriangles || !json.at("attributes").contains("POSITION")) return false;
    if (json.contains("targets")) warn("morph targets are not applied");

    const VertexRange range = vertices(json.at("attributes"));
    std::vector<double> list;
    if (json.contains("indices")) {
      list = file_.accessor(natural(json.at("indices"))).numbers;
    } else {
      list.resize(range.count);
      std::iota(list.begin(), list.end(), 0.0);
    }
    if (list.size() < 3) return false;

    const size_t triangles = mode == kTriangles ? list.size() / 3 : list.size() - 2;
    const size_t first = scene_.indices.size();
    if (first / 3 + triangles > kMaxElements) refuse("the scene is past the limit of {} triangles", kMaxElements);
    for (size_t triangle = 0; triangle < triangles; ++triangle) {
      for (const size_t corner : triangle_corners(mode, triangle)) {
        if (!(list[corner] >= 0 && list[corner] < static_cast<double>(range.count))) {
          refuse("the index {} is not one of its {} vertices", list[corner], range.count);
        }
        scene_.indices.push_back(static_cast<uint32_t>(range.first) + static_cast<uint32_t>(list[corner]));
      }
    }
    scene_.primitives.push_back({static_cast<uint32_t>(first), static_cast<uint32_t>(3 * triangles),
                                 material(natural(json, "material", kDefaultMaterial))});
    return true;
  }

  // Primitives often share one set of attributes.
  VertexRange vertices(const Json& attributes) {
    std::map<std::string, size_t> key;
    for (const auto& item : attributes.items()) key[item.key()] = natural(item.value());
    if (const auto found = vertex_ranges_.find(key); found != vertex_ranges_.end()) return found->second;

    const VertexRange range{scene_.vertices.size(), file_.accessor(key.at("POSITION")).count()};
    if (range.first + range.count > kMaxElements) refuse("the scene is past the limit of {} vertices", kMaxElements);
    scene_.vertices.resize(range.first + range.count);
    const std::span<Vertex> added = std::span(scene_.vertices).subspan(range.first);
    const auto fill = [&](const char* name, auto field) {
      if (!key.contains(name)) return;
      const GltfFile::Values values = file_.accessor(key.at(name));
      if (values.count() != added.size())
        refuse("{} has {} elements for {} vertices", name, values.count(), added.size());
      for (size_t i = 0; i < added.size(); ++i) {
        auto& vector = added[i].*field;
        for (int c = 0; c < std::min(vector.length(), static_cast<int>(values.components)); ++c) {
          vector[c] = static_cast<float>(values.numbers[i * values.components + c]);
        }
      }
    };
    fill("POSITION", &Vertex::position);
    fill("NORMAL", &Vertex::normal);
    if (key.contains("NORMAL")) fill("TANGENT", &Vertex::tangent);
    fill("TEXCOORD_0", &Vertex::uv0);
    fill("TEXCOORD_1", &Vertex::uv1);
    fill("COLOR_0", &Vertex::color);
    if (!std::ranges::all_of(added, in_range, &Vertex::position)) refuse("a position is NaN or out of range");
    return vertex_ranges_[key] = range;
  }

  uint32_t material(size_t index) {
    const auto [entry, is_new] = materials_.try_emplace(index, static_cast<uint32_t>(scene_.materials.size()));
    if (is_new) {
      const auto read_one = [&](const Json& json) { return read_material(json); };
      scene_.materials.push_back(index == kDefaultMaterial ? Material{} : file_.with("materials", index, read_one));
    }
    return entry->second;
  }

  Material read_material(const Json& json) {
    const Json& pbr = member(json, "pbrMetallicRoughness");
    const float strength = number(extension(json, "KHR_materials_emissive_strength"), "emissiveStrength", 1);
    const std::string alpha_mode = json.value("alphaMode", "OPAQUE");
    if (alpha_mode == "BLEND")
      warn("blended materials are drawn solid where alpha is 0.5 or more, and else not at all");
    return {.base_color = numbers(pbr, "baseColorFactor", glm::vec4(1)),
            .metallic = number(pbr, "metallicFactor", 1),
            .roughness = number(pbr, "roughnessFactor", 1),
            .emissive = numbers(json, "emissiveFactor", glm::vec3(0)) * strength,
            .normal_scale = number(member(json, "normalTexture"), "scale", 1),
            .occlusion_strength = number(member(json, "occlusionTexture"), "strength", 1),
            .alpha_cutoff = alpha_mode == "OPAQUE" ? 0 : number(json, "alphaCutoff", 0.5F),
            .double_sided = json.value("doubleSided", false),
            .textures = {read_texture(member(pbr, "baseColorTexture")), read_texture(member(json, "emissiveTexture")),
                         read_texture(member(pbr, "metallicRoughnessTexture")),
                         read_texture(member(json, "normalTexture")), read_texture(member(json, "occlusionTexture"))}};
  }

  std::optional<Texture> read_texture(const Json& use) {
    if (use.is_null()) return std::nullopt;
    const Json& transform = extension(use, "KHR_texture_transform");
    const size_t uv_set = natural(transform, "texCoord", natural(use, "texCoord", 0));
    return file_.with("textures", natural(use.at("index")), [&](const Json& json) -> std::optional<Texture> {
      if (!json.contains("source") || uv_set > 1) {
        warn(uv_set > 1 ? "textures on a third set of coordinates are ignored" : "a texture has no PNG or JPEG image");
        return std::nullopt;
      }
      return Texture{
          image(natural(json.at("source"))),
          json.contains("sampler") ? file_.with("samplers", natural(json.at("sampler")), read_sampler) : Sampler{},
          static_cast<uint32_t>(uv_set), read_uv_transform(transform)};
    });
  }

  uint32_t image(size_t index) {
    const auto [entry, is_new] = images_.try_emplace(index, static_cast<uint32_t>(scene_.images.size()));
    if (is_new) scene_.images.push_back(file_.image(index));
    return entry->second;
  }

  static constexpr size_t kDefaultMaterial = SIZE_MAX;

  GltfFile& file_;
  Scene scene_;
  size_t camera_index_ = SIZE_MAX;
  size_t camera_node_ = 0;
  // From the file's indices to the scene's.
  std::map<size_t, std::vector<uint32_t>> meshes_;
  std::map<size_t, uint32_t> materials_, images_;
  std::map<std::map<std::string, size_t>, VertexRange> vertex_ranges_;
};

}  // namespace

Scene load_gltf(const std::string& path) {
  GltfFile file(path);
  try {
    return SceneReader(file).read();
  } catch (const Json::exception& error) {
    refuse("{}: {}", path, describe(error));
  } catch (const kit::InputError& error) {
    refuse("{}: {}", path, error.what());
  }
}

}  // namespace render
