// Reads a glTF file's meshes and materials.
#include "render/scene/gltf_mesh.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace render {
namespace {

using kit::refuse;

constexpr size_t kDefaultMaterial = SIZE_MAX;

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

enum Mode : uint8_t { kTriangles = 4, kTriangleStrip, kTriangleFan };

// The positions in the index list of one triangle's corners.
std::array<size_t, 3> triangle_corners(size_t mode, size_t triangle) {
  if (mode == kTriangles) return {3 * triangle, 3 * triangle + 1, 3 * triangle + 2};
  if (mode == kTriangleStrip) return {triangle, triangle + 1 + triangle % 2, triangle + 2 - triangle % 2};
  return {triangle + 1, triangle + 2, 0};
}

std::string list_accessors(const Json& attributes) {
  std::string list;
  for (const auto& item : attributes.items()) list += fmt::format("{:?}={} ", item.key(), natural(item.value()));
  return list + ';';
}

// Copies as many components as both sides have.
template <typename Element, typename Field>
void fill(std::span<Element> elements, Field Element::* field, const Values& values) {
  const int components = std::min(Field::length(), static_cast<int>(values.components));
  for (size_t i = 0; i < elements.size(); ++i) {
    for (int c = 0; c < components; ++c) {
      (elements[i].*field)[c] = static_cast<float>(values.numbers[i * values.components + c]);
    }
  }
}

// A vertex without weights follows the first joint.
void normalize_weights(std::span<Influence> influences) {
  float sum = 0;
  for (const Influence& influence : influences) sum += influence.weight;
  if (sum == 0) influences.front().weight = sum = 1;
  for (Influence& influence : influences) influence.weight /= sum;
}

}  // namespace

// The attributes of one primitive or morph target, from accessors or from Draco.
class MeshReader::Attributes {
 public:
  Attributes(GltfFile& file, const Json& accessors, std::map<std::string, Values> decoded = {})
      : file_(file), accessors_(accessors), decoded_(std::move(decoded)) {}

  bool has(const std::string& name) const { return accessors_.contains(name); }

  Values read(const std::string& name, size_t least_components, std::optional<size_t> vertices) {
    if (!has(name)) refuse("has no {}", name);
    const auto found = decoded_.find(name);
    Values values = found != decoded_.end() ? found->second : file_.accessor(natural(accessors_.at(name)));
    if (values.components < least_components || values.components > 4) {
      refuse("{} has {} numbers in an element", name, values.components);
    }
    if (vertices && values.count() != *vertices) {
      refuse("{} has {} elements for {} vertices", name, values.count(), *vertices);
    }
    return values;
  }

 private:
  GltfFile& file_;
  const Json& accessors_;
  std::map<std::string, Values> decoded_;
};

const MeshReader::Mesh& MeshReader::mesh(size_t index) {
  const auto [entry, is_new] = meshes_.try_emplace(index);
  Mesh& mesh = entry->second;
  if (!is_new) return mesh;
  file_.with("meshes", index, [&](const Json& json) {
    for (size_t i = 0; i < json.at("primitives").size(); ++i) {
      with_item(json, "primitives", i, [&](const Json& primitive) { add_primitive(primitive, mesh); });
      if (!mesh.primitives.empty()) origins_.primitives.insert({mesh.primitives.back(), {index, i}});
    }
    const Json& weights = member(json, "weights");
    for (size_t i = 0; i < std::min(weights.size(), mesh.weights.size()); ++i) {
      mesh.weights[i] = checked_float(weights.at(i).get<double>());
    }
  });
  return mesh;
}

void MeshReader::add_primitive(const Json& json, Mesh& mesh) {
  size_t mode = natural(json, "mode", kTriangles);
  if (mode > kTriangleFan) refuse("{} is not a primitive mode", mode);
  if (mode < kTriangles) warn(scene_, "points and lines are not drawn");
  const Json& accessors = json.at("attributes");
  mesh.weights.resize(std::max(mesh.weights.size(), member(json, "targets").size()));
  if (mode < kTriangles || !accessors.contains("POSITION")) return;

  const Json& draco = extension(json, "KHR_draco_mesh_compression");
  GltfFile::Decoded decoded = draco.is_null() ? GltfFile::Decoded{} : file_.draco(draco, accessors);
  Attributes attributes(file_, accessors, std::move(decoded.attributes));
  const MaterialUse use = material(natural(json, "material", kDefaultMaterial));
  auto [primitive, joints_needed] = shape(json, attributes, use.uv_sets);
  primitive.material = use.index;

  std::vector<double> list = std::move(decoded.indices);
  if (!draco.is_null()) {
    mode = kTriangles;
  } else if (json.contains("indices")) {
    list = file_.accessor(natural(json.at("indices"))).numbers;
  } else {
    file_.spend(primitive.vertex_count);
    list.resize(primitive.vertex_count);
    std::iota(list.begin(), list.end(), 0.0);
  }
  if (list.size() < 3) return;
  add_indices(list, mode, primitive);
  mesh.primitives.push_back(static_cast<uint32_t>(scene_.primitives.size()));
  mesh.joints_needed = std::max(mesh.joints_needed, joints_needed);
  scene_.primitives.push_back(primitive);
}

void MeshReader::add_indices(std::span<const double> list, size_t mode, Primitive& primitive) {
  const size_t triangles = mode == kTriangles ? list.size() / 3 : list.size() - 2;
  check_limit(scene_.indices.size() / 3 + triangles, limits::kSceneElements, "triangles");
  primitive.first_index = static_cast<uint32_t>(scene_.indices.size());
  primitive.index_count = static_cast<uint32_t>(3 * triangles);
  for (size_t triangle = 0; triangle < triangles; ++triangle) {
    for (const size_t corner : triangle_corners(mode, triangle)) {
      if (!(list[corner] >= 0 && list[corner] < primitive.vertex_count)) {
        refuse("the index {} is not one of its {} vertices", list[corner], primitive.vertex_count);
      }
      scene_.indices.push_back(primitive.first_vertex + static_cast<uint32_t>(list[corner]));
    }
  }
}

MeshReader::Shape MeshReader::shape(const Json& json, Attributes& attributes, const UvSets& uv_sets) {
  const size_t draco_view = natural(extension(json, "KHR_draco_mesh_compression"), "bufferView", SIZE_MAX);
  std::string key =
      fmt::format("{} {} {} {}", uv_sets[0], uv_sets[1], draco_view, list_accessors(json.at("attributes")));
  for (const Json& target : member(json, "targets")) key += list_accessors(target);
  if (const auto found = shapes_.find(key); found != shapes_.end()) return found->second;

  Shape made;
  add_vertices(attributes, uv_sets, made.primitive);
  made.joints_needed = add_influences(attributes, made.primitive);
  add_targets(json, made.primitive);
  return shapes_[key] = made;
}

void MeshReader::add_vertices(Attributes& attributes, const UvSets& uv_sets, Primitive& primitive) {
  const Values positions = attributes.read("POSITION", 3, std::nullopt);
  const size_t first = scene_.vertices.size();
  check_limit(first + positions.count(), limits::kSceneElements, "vertices");
  primitive.first_vertex = static_cast<uint32_t>(first);
  primitive.vertex_count = static_cast<uint32_t>(positions.count());
  scene_.vertices.resize(first + positions.count());
  const std::span<Vertex> added = std::span(scene_.vertices).subspan(first);
  const auto read = [&](const std::string& name, auto field, size_t least_components) {
    if (attributes.has(name)) fill(added, field, attributes.read(name, least_components, added.size()));
  };
  fill(added, &Vertex::position, positions);
  read("NORMAL", &Vertex::normal, 3);
  if (attributes.has("NORMAL")) read("TANGENT", &Vertex::tangent, 4);
  read(fmt::format("TEXCOORD_{}", uv_sets[0]), &Vertex::uv0, 2);
  read(fmt::format("TEXCOORD_{}", uv_sets[1]), &Vertex::uv1, 2);
  read("COLOR_0", &Vertex::color, 3);
}

// Returns how many joints a skin needs for them.
size_t MeshReader::add_influences(Attributes& attributes, Primitive& primitive) {
  size_t sets = 0;
  while (attributes.has(fmt::format("JOINTS_{}", sets)))
    check_limit(4 * ++sets, limits::kVertexJoints, "joints for a vertex");
  if (sets == 0) return 0;
  const size_t first = scene_.influences.size();
  const size_t each = 4 * sets;
  const size_t count = primitive.vertex_count;
  check_limit(first + each * count, limits::kSceneDeformations, "joint weights");
  file_.spend(each * count);
  scene_.influences.resize(first + each * count);
  primitive.first_influence = static_cast<uint32_t>(first);
  primitive.influences_per_vertex = static_cast<uint32_t>(each);

  const std::span<Influence> added = std::span(scene_.influences).subspan(first);
  uint32_t last_joint = 0;
  for (size_t set = 0; set < sets; ++set) {
    const Values joints = attributes.read(fmt::format("JOINTS_{}", set), 4, count);
    const Values weights = attributes.read(fmt::format("WEIGHTS_{}", set), 4, count);
    for (size_t i = 0; i < 4 * count; ++i) {
      const float weight = checked_float(weights.numbers[i]);
      if (weight <= 0) continue;
      if (!(joints.numbers[i] >= 0 && joints.numbers[i] <= UINT16_MAX)) refuse("{} is not a joint", joints.numbers[i]);
      const auto joint = static_cast<uint32_t>(joints.numbers[i]);
      added[i / 4 * each + 4 * set + i % 4] = {joint, weight};
      last_joint = std::max(last_joint, joint);
    }
  }
  for (size_t vertex = 0; vertex < count; ++vertex) normalize_weights(added.subspan(vertex * each, each));
  return size_t{last_joint} + 1;
}

void MeshReader::add_targets(const Json& json, Primitive& primitive) {
  const size_t targets = member(json, "targets").size();
  const size_t first = scene_.morph_deltas.size();
  const size_t count = primitive.vertex_count;
  check_limit(first + targets * count, limits::kSceneDeformations, "morph deltas");
  file_.spend(3 * targets * count);
  scene_.morph_deltas.resize(first + targets * count);
  primitive.first_delta = static_cast<uint32_t>(first);
  primitive.target_count = static_cast<uint32_t>(targets);
  const Json& base = json.at("attributes");
  for (size_t target = 0; target < targets; ++target) {
    with_item(json, "targets", target, [&](const Json& accessors) {
      Attributes attributes(file_, accessors);
      const std::span<MorphDelta> deltas = std::span(scene_.morph_deltas).subspan(first + target * count, count);
      const auto read = [&](const char* name, glm::vec3 MorphDelta::* field) {
        if (!attributes.has(name) || !base.contains(name)) return;
        const Values values = attributes.read(name, 3, count);
        for (const double value : values.numbers) checked_float(value);
        fill(deltas, field, values);
      };
      read("POSITION", &MorphDelta::position);
      read("NORMAL", &MorphDelta::normal);
      if (base.contains("NORMAL")) read("TANGENT", &MorphDelta::tangent);
      if (attributes.has("TEXCOORD_0") || attributes.has("TEXCOORD_1") || attributes.has("COLOR_0")) {
        warn(scene_, "morph targets do not change texture coordinates or colours");
      }
    });
  }
}

MeshReader::MaterialUse MeshReader::material(size_t index) {
  if (const auto found = materials_.find(index); found != materials_.end()) return found->second;
  const auto read_one = [&](const Json& json) { return read_material(json); };
  Material made = index == kDefaultMaterial ? Material{} : file_.with("materials", index, read_one);
  const MaterialUse use{static_cast<uint32_t>(scene_.materials.size()), assign_uv_sets(made)};
  scene_.materials.push_back(std::move(made));
  if (index != kDefaultMaterial) origins_.materials[use.index] = index;
  origins_.uv_sets[use.index] = use.uv_sets;
  return materials_[index] = use;
}

Material MeshReader::read_material(const Json& json) {
  const Json& pbr = member(json, "pbrMetallicRoughness");
  const Json& specular = extension(json, "KHR_materials_specular");
  if (specular.size() > specular.count("specularFactor")) {
    warn(scene_, "of KHR_materials_specular, only specularFactor is applied");
  }
  const float strength = number(extension(json, "KHR_materials_emissive_strength"), "emissiveStrength", 1);
  const std::string alpha_mode = keyword(json, "alphaMode", "opaque");
  if (alpha_mode != "opaque" && alpha_mode != "mask" && alpha_mode != "blend") {
    refuse("{:?} is not an alpha mode", alpha_mode);
  }
  return {
      .base_color = glm::clamp(numbers(pbr, "baseColorFactor", glm::vec4(1)), 0.0F, 1.0F),
      .metallic = std::clamp(number(pbr, "metallicFactor", 1), 0.0F, 1.0F),
      .roughness = std::clamp(number(pbr, "roughnessFactor", 1), 0.0F, 1.0F),
      .specular = std::clamp(number(specular, "specularFactor", 1), 0.0F, 1.0F),
      .emissive = glm::clamp(numbers(json, "emissiveFactor", glm::vec3(0)) * strength, 0.0F, kMaxMagnitude),
      .normal_scale = number(member(json, "normalTexture"), "scale", 1),
      .occlusion_strength = number(member(json, "occlusionTexture"), "strength", 1),
      .alpha_cutoff = alpha_mode == "mask" ? std::max(number(json, "alphaCutoff", 0.5F), 0.0F) : 0,
      .blend = alpha_mode == "blend",
      .double_sided = json.value("doubleSided", false),
      .unlit = !extension(json, "KHR_materials_unlit").is_null(),
      .textures = {read_texture(member(pbr, "baseColorTexture")), read_texture(member(json, "emissiveTexture")),
                   read_texture(member(pbr, "metallicRoughnessTexture")),
                   read_texture(member(json, "normalTexture"), true), read_texture(member(json, "occlusionTexture"))},
      .name = text(json, "name"),
      .neural = stored_.neural(json)};
}

std::optional<Texture> MeshReader::read_texture(const Json& use, bool normals) {
  if (use.is_null()) return std::nullopt;
  const Json& transform = extension(use, "KHR_texture_transform");
  const size_t uv_set = natural(transform, "texCoord", natural(use, "texCoord", 0));
  check_limit(uv_set, UINT16_MAX, "sets of texture coordinates");
  return file_.with("textures", natural(use.at("index")), [&](const Json& json) -> std::optional<Texture> {
    const std::optional<uint32_t> chain = stored_.chain(json);
    if (!json.contains("source") && !chain) {
      warn(scene_, "textures that have no PNG, JPEG or DDS image are left out");
      return std::nullopt;
    }
    return Texture{
        json.contains("source") ? image(natural(json.at("source"))) : stored_.decoded_image(*chain, normals),
        json.contains("sampler") ? file_.with("samplers", natural(json.at("sampler")), read_sampler) : Sampler{},
        static_cast<uint32_t>(uv_set), read_uv_transform(transform), chain};
  });
}

// A vertex has room for two sets. A later set takes the place of one that the material does not use.
MeshReader::UvSets MeshReader::assign_uv_sets(Material& material) {
  std::array<std::optional<size_t>, 2> sets;
  for (const std::optional<Texture>& texture : material.textures) {
    if (texture && texture->uv_set < sets.size()) sets[texture->uv_set] = texture->uv_set;
  }
  for (std::optional<Texture>& texture : material.textures) {
    if (!texture) continue;
    const size_t place = sets[0] == texture->uv_set ? 0 : sets[1] == texture->uv_set || sets[0] ? 1 : 0;
    if (sets[place].value_or(texture->uv_set) == texture->uv_set) {
      sets[place] = std::exchange(texture->uv_set, static_cast<uint32_t>(place));
    } else {
      warn(scene_, "a material's textures that use a third set of coordinates are left out");
      texture.reset();
    }
  }
  return {sets[0].value_or(0), sets[1].value_or(1)};
}

uint32_t MeshReader::image(size_t index) {
  const auto [entry, is_new] = images_.try_emplace(index);
  if (is_new) entry->second = add_image(scene_, file_.image(index));
  origins_.images[entry->second] = index;
  return entry->second;
}

}  // namespace render
