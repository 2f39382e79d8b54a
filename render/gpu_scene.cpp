// Uploads a scene's geometry, materials and textures, and bounds its instances.
#include "render/gpu_scene.h"

#include <glm/common.hpp>

#include <algorithm>
#include <bit>

namespace render {
namespace {

// As in scene.glsl.
struct GpuMaterial {
  enum Flag : uint8_t { kBlend = 1, kDoubleSided = 2, kUnlit = 4 };
  struct Map {
    glm::mat3x2 uv_transform{1};
    int32_t texture = -1;
    uint32_t uv_set = 0;
    float most_taps = 1;
  };

  glm::vec4 base_color;
  glm::vec3 emissive;
  float alpha_cutoff;
  float metallic, roughness, specular, normal_scale, occlusion_strength;
  int32_t flags;
  std::array<Map, kSlotCount> maps;
};
static_assert(sizeof(GpuMaterial) == 236 && sizeof(Vertex) == 72 && sizeof(MorphDelta) == 36);

void add_transformed(Bounds& sum, const Bounds& bounds, const glm::mat4& transform) {
  if (bounds.empty()) return;
  const glm::vec3 center = transform * glm::vec4(bounds.center(), 1);
  const glm::mat3 stretch(glm::abs(glm::vec3(transform[0])), glm::abs(glm::vec3(transform[1])),
                          glm::abs(glm::vec3(transform[2])));
  const glm::vec3 half = stretch * (bounds.high - bounds.center());
  sum.add(center - half);
  sum.add(center + half);
}

void make_mipmaps(const kit::Device& device, const kit::GpuImage& image) {
  const auto far_corner = [&](uint32_t level) {
    const auto side = [&](uint32_t full) { return static_cast<int32_t>(std::max(full >> level, 1U)); };
    return VkOffset3D{side(image.extent().width), side(image.extent().height), 1};
  };
  kit::Recorder recorder(device);
  VkCommandBuffer commands = recorder.begin();
  for (uint32_t level = 1; level < image.desc().mip_levels; ++level) {
    const VkImageBlit blit{{VK_IMAGE_ASPECT_COLOR_BIT, level - 1, 0, 1},
                           {{}, far_corner(level - 1)},
                           {VK_IMAGE_ASPECT_COLOR_BIT, level, 0, 1},
                           {{}, far_corner(level)}};
    device.vk().vkCmdBlitImage(commands, image.handle(), VK_IMAGE_LAYOUT_GENERAL, image.handle(),
                               VK_IMAGE_LAYOUT_GENERAL, 1, &blit, VK_FILTER_LINEAR);
    recorder.barrier();
  }
  recorder.submit();
  recorder.wait();
}

kit::GpuImage upload_texture(const kit::Device& device, const kit::Image& pixels, bool srgb) {
  const uint32_t longest = std::max(pixels.width, pixels.height);
  const uint32_t limit = device.properties().limits.maxImageDimension2D;
  if (longest > limit)
    kit::refuse("a texture of {}x{} is past this device's limit of {}", pixels.width, pixels.height, limit);
  kit::GpuImage image(device, {.extent = {pixels.width, pixels.height},
                               .format = srgb ? VK_FORMAT_R8G8B8A8_SRGB : VK_FORMAT_R8G8B8A8_UNORM,
                               .usage = VK_IMAGE_USAGE_SAMPLED_BIT,
                               .mip_levels = static_cast<uint32_t>(std::bit_width(longest))});
  kit::upload(device, image, kit::convert(pixels, 4, kit::SampleType::U8).data);
  make_mipmaps(device, image);
  return image;
}

float anisotropy(const Sampler& sampler) {
  return sampler.mipmap && sampler.minify == Filter::Linear && sampler.magnify == Filter::Linear ? 16 : 1;
}

VkSamplerCreateInfo sampler_info(const Sampler& sampler) {
  const auto filter = [](Filter kind) { return kind == Filter::Linear ? VK_FILTER_LINEAR : VK_FILTER_NEAREST; };
  const auto address = [](Wrap wrap) {
    if (wrap == Wrap::Clamp) return VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE;
    return wrap == Wrap::Mirror ? VK_SAMPLER_ADDRESS_MODE_MIRRORED_REPEAT : VK_SAMPLER_ADDRESS_MODE_REPEAT;
  };
  return {
      .magFilter = filter(sampler.magnify),
      .minFilter = filter(sampler.minify),
      .mipmapMode = sampler.mipmap == Filter::Linear ? VK_SAMPLER_MIPMAP_MODE_LINEAR : VK_SAMPLER_MIPMAP_MODE_NEAREST,
      .addressModeU = address(sampler.wrap_u),
      .addressModeV = address(sampler.wrap_v),
      .maxLod = sampler.mipmap ? VK_LOD_CLAMP_NONE : 0.25F};  // above 0, so that minFilter still applies
}

}  // namespace

GpuScene::GpuScene(const kit::Device& device, Scene scene)
    : device_(device),
      scene_(std::move(scene)),
      instances_(list_instances(scene_)),
      buffers_{.vertices = kit::make_buffer(device, scene_.vertices),
               .indices = kit::make_buffer(device, scene_.indices, VK_BUFFER_USAGE_INDEX_BUFFER_BIT),
               .influences = kit::make_buffer(device, scene_.influences),
               .morph_deltas = kit::make_buffer(device, scene_.morph_deltas)},
      textures_{VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER} {
  for (const Primitive& primitive : scene_.primitives) reaches_.push_back(measure(primitive));
  const Pose pose = rest_pose(scene_);
  for (const Instance& instance : instances_) add_transformed(bounds_, bounds(instance, pose), glm::mat4(1));
  upload_materials();
  scene_.images.clear();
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
    const int flags = (material.blend ? GpuMaterial::kBlend : 0) | (material.unlit ? GpuMaterial::kUnlit : 0) |
                      (material.double_sided ? GpuMaterial::kDoubleSided : 0);
    materials.push_back({material.base_color, material.emissive, material.alpha_cutoff, material.metallic,
                         material.roughness, material.specular, material.normal_scale, material.occlusion_strength,
                         flags});
    for (size_t slot = 0; slot < kSlotCount; ++slot) {
      const std::optional<Texture>& map = material.textures[slot];
      if (!map) continue;
      materials.back().maps[slot] = {map->uv_transform, add_texture(*map, slot <= kEmissiveMap), map->uv_set,
                                     anisotropy(map->sampler)};
    }
  }
  buffers_.materials = kit::make_buffer(device_, materials);
  if (textures_.images.empty()) {  // an array cannot be empty
    scene_.images = {kit::make_image(1, 1, 4, kit::SampleType::U8)};
    add_texture({}, false);
  }
  constexpr uint32_t kOtherTextures = 32;
  const VkPhysicalDeviceLimits& limits = device_.properties().limits;
  const uint32_t limit =
      std::min(limits.maxPerStageDescriptorSamplers, limits.maxPerStageDescriptorSampledImages) - kOtherTextures;
  if (textures_.images.size() > limit) {
    kit::refuse("the scene has {} textures, and this device can bind {}", textures_.images.size(), limit);
  }
}

int32_t GpuScene::add_texture(const Texture& texture, bool srgb) {
  const auto [image, is_new_image] = images_.try_emplace({texture.image, srgb});
  if (is_new_image) image->second = upload_texture(device_, scene_.images.at(texture.image), srgb);
  const auto [sampler, is_new_sampler] = samplers_.try_emplace(texture.sampler);
  if (is_new_sampler) sampler->second = kit::make_sampler(device_, sampler_info(texture.sampler));
  const VkDescriptorImageInfo wanted = kit::sampled(image->second, sampler->second.get()).images[0];
  const auto index =
      std::ranges::find_if(textures_.images,
                           [&](const VkDescriptorImageInfo& bound) {
                             return bound.imageView == wanted.imageView && bound.sampler == wanted.sampler;
                           }) -
      textures_.images.begin();
  if (index == std::ssize(textures_.images)) textures_.images.push_back(wanted);
  return static_cast<int32_t>(index);
}

}  // namespace render
