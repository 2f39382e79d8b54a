// Uploads a scene's geometry, materials and textures, and bounds its instances.
#include "render/gpu_scene.h"

#include <glm/common.hpp>

#include <algorithm>
#include <bit>

#include "render/texture/gpu_textures.h"

namespace render {
namespace {

// As in scene.glsl.
struct GpuMaterial {
  enum Flag : uint8_t { kBlend = 1, kDoubleSided = 2, kUnlit = 4, kNormalsLackZ = 64 };
  struct Map {
    glm::mat3x2 uv_transform{1};
    int32_t texture = -1;
    uint32_t uv_set = 0;
    float most_taps = 1;
    uint32_t neural = 0;
  };

  glm::vec4 base_color;
  glm::vec3 emissive;
  float alpha_cutoff;
  float metallic, roughness, specular, normal_scale, occlusion_strength;
  int32_t flags;
  std::array<Map, kSlotCount> maps;
  std::array<uint32_t, 2> neural;
};
static_assert(sizeof(GpuMaterial) == 264 && sizeof(Vertex) == 72 && sizeof(MorphDelta) == 36);

void add_transformed(Bounds& sum, const Bounds& bounds, const glm::mat4& transform) {
  if (bounds.empty()) return;
  const glm::vec3 center = transform * glm::vec4(bounds.center(), 1);
  const glm::mat3 stretch(glm::abs(glm::vec3(transform[0])), glm::abs(glm::vec3(transform[1])),
                          glm::abs(glm::vec3(transform[2])));
  const glm::vec3 half = stretch * (bounds.high - bounds.center());
  sum.add(center - half);
  sum.add(center + half);
}

float anisotropy(const Sampler& sampler) {
  return sampler.mipmap && sampler.minify == Filter::Linear && sampler.magnify == Filter::Linear ? 16 : 1;
}

}  // namespace

GpuScene::GpuScene(const kit::Device& device, Scene scene, NeuralDecoding decoding)
    : device_(device),
      scene_(std::move(scene)),
      instances_(list_instances(scene_)),
      buffers_{.vertices = kit::make_buffer(device, scene_.vertices),
               .indices = kit::make_buffer(device, scene_.indices, VK_BUFFER_USAGE_INDEX_BUFFER_BIT),
               .influences = kit::make_buffer(device, scene_.influences),
               .morph_deltas = kit::make_buffer(device, scene_.morph_deltas)},
      textures_(std::make_unique<GpuTextures>(device, scene_, decoding)) {
  for (const Primitive& primitive : scene_.primitives) reaches_.push_back(measure(primitive));
  const Pose pose = rest_pose(scene_);
  for (const Instance& instance : instances_) add_transformed(bounds_, bounds(instance, pose), glm::mat4(1));
  upload_materials();
  scene_.images.clear();
  scene_.chains.clear();
  scene_.neural_textures.clear();
  if (textures_->expanded_blocks()) {
    scene_.warnings.emplace_back("this device has no BC formats, so those textures take 4 to 8 times their memory");
  }
}

GpuScene::~GpuScene() = default;

const kit::Descriptor& GpuScene::textures() const { return textures_->descriptor(); }
uint64_t GpuScene::texture_bytes() const { return textures_->bytes(); }

std::vector<uint32_t> GpuScene::surface_constants(std::vector<uint32_t> own) const {
  constexpr size_t kNeuralId = 3;
  own.resize(std::max(own.size(), kNeuralId + 1));
  own[kNeuralId] = textures_->decodes_per_sample() ? 1 : 0;
  return own;
}

GpuScene::Reach GpuScene::measure(const Primitive& primitive) const {
  Reach reach{.deltas = std::vector<Bounds>(primitive.target_count)};
  for (const uint32_t index : std::span(scene_.indices).subspan(primitive.first_index, primitive.index_count)) {
    reach.rest.add(scene_.vertices[index].position);
  }
  for (size_t vertex = 0; vertex < primitive.vertex_count; ++vertex) {
    for (size_t target = 0; target < primitive.target_count; ++target) {
      reach.deltas[target].add(
          scene_.morph_deltas[primitive.first_delta + target * primitive.vertex_count + vertex].position);
    }
    const size_t first = primitive.first_influence + vertex * primitive.influences_per_vertex;
    for (const Influence& influence : std::span(scene_.influences).subspan(first, primitive.influences_per_vertex)) {
      if (influence.weight == 0) continue;
      reach.joints[influence.joint].add(scene_.vertices[primitive.first_vertex + vertex].position);
    }
  }
  return reach;
}

// A skinned vertex is a mean of the places that its joints give it, so it is within the bounds of those.
Bounds GpuScene::bounds(const Instance& instance, const Pose& pose) const {
  const Reach& reach = reaches_[instance.primitive];
  Bounds world;
  if (reach.rest.empty()) return world;
  Bounds morph{glm::vec3(0), glm::vec3(0)};
  for (size_t target = 0; target < reach.deltas.size(); ++target) {
    const float weight = pose.weights[instance.node][target];
    const auto [low, high] = reach.deltas[target];
    morph = {morph.low + weight * (weight > 0 ? low : high), morph.high + weight * (weight > 0 ? high : low)};
  }
  const auto add = [&](const Bounds& part, const glm::mat4& transform) {
    add_transformed(world, {part.low + morph.low, part.high + morph.high}, transform);
  };
  if (instance.skinned) {
    for (const auto& [joint, part] : reach.joints) add(part, pose.joints[*scene_.nodes[instance.node].skin][joint]);
  } else {
    add(reach.rest, world_from_model(instance, pose));
  }
  return world;
}

void GpuScene::upload_materials() {
  std::vector<GpuMaterial> materials;
  for (const Material& material : scene_.materials) {
    const GpuTextures::Sources& sources = textures_->sources()[materials.size()];
    const int flags = (material.blend ? GpuMaterial::kBlend : 0) | (material.unlit ? GpuMaterial::kUnlit : 0) |
                      (material.double_sided ? GpuMaterial::kDoubleSided : 0);
    materials.push_back({material.base_color, material.emissive, material.alpha_cutoff, material.metallic,
                         material.roughness, material.specular, material.normal_scale, material.occlusion_strength,
                         flags});
    if (sources.normals_lack_z) materials.back().flags |= GpuMaterial::kNormalsLackZ;
    materials.back().neural = std::bit_cast<std::array<uint32_t, 2>>(sources.neural);
    for (size_t slot = 0; slot < kSlotCount; ++slot) {
      const std::optional<Texture>& map = material.textures[slot];
      if (!map) continue;
      materials.back().maps[slot] = {map->uv_transform, sources.maps[slot].texture, map->uv_set,
                                     anisotropy(map->sampler), sources.maps[slot].neural};
    }
  }
  buffers_.materials = kit::make_buffer(device_, materials);
}

}  // namespace render
