// Uploads a scene, and draws it.
#include "render/passes/gpu_scene.h"

#include <glm/matrix.hpp>

#include <algorithm>
#include <bit>

#include "render/scene/camera.h"

namespace render {
namespace {

// As in surface.vert.
struct DrawConstants {
  glm::mat4 clip_from_relative;
  glm::mat4 relative_from_model;
};

// As in material.glsl.
struct MaterialValues {
  glm::vec4 base_color;
  glm::vec3 emissive;
  float alpha_cutoff;
  float metallic, roughness, normal_scale, occlusion_strength;
  struct {
    glm::vec3 u_row;
    int32_t uv_set = -1;
    glm::vec4 v_row;
  } maps[kSlotCount];
  std::array<float, 12> padding;
};
static_assert(sizeof(MaterialValues) == 256, "any device can bind a uniform buffer at a multiple of 256");

MaterialValues pack(const Material& material) {
  MaterialValues values{material.base_color, material.emissive,     material.alpha_cutoff,      material.metallic,
                        material.roughness,  material.normal_scale, material.occlusion_strength};
  for (size_t slot = 0; slot < kSlotCount; ++slot) {
    const std::optional<Texture>& texture = material.textures[slot];
    if (!texture) continue;
    const glm::mat2x3 rows = glm::transpose(texture->uv_transform);
    values.maps[slot] = {rows[0], static_cast<int32_t>(texture->uv_set), glm::vec4(rows[1], 0)};
  }
  return values;
}

template <typename T>
kit::Buffer upload_buffer(const kit::Device& device, const std::vector<T>& items, VkBufferUsageFlags usage) {
  const std::span<const std::byte> bytes = std::as_bytes(std::span(items));
  kit::Buffer buffer(device, bytes.size(), usage);
  kit::upload(device, buffer, bytes);
  return buffer;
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

VkSamplerCreateInfo sampler_info(const kit::Device& device, const Sampler& sampler) {
  const auto filter = [](Filter kind) { return kind == Filter::Linear ? VK_FILTER_LINEAR : VK_FILTER_NEAREST; };
  const auto address = [](Wrap wrap) {
    if (wrap == Wrap::Clamp) return VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE;
    return wrap == Wrap::Mirror ? VK_SAMPLER_ADDRESS_MODE_MIRRORED_REPEAT : VK_SAMPLER_ADDRESS_MODE_REPEAT;
  };
  const bool smooth = sampler.mipmap && sampler.minify == Filter::Linear && sampler.magnify == Filter::Linear;
  return {
      .magFilter = filter(sampler.magnify),
      .minFilter = filter(sampler.minify),
      .mipmapMode = sampler.mipmap == Filter::Linear ? VK_SAMPLER_MIPMAP_MODE_LINEAR : VK_SAMPLER_MIPMAP_MODE_NEAREST,
      .addressModeU = address(sampler.wrap_u),
      .addressModeV = address(sampler.wrap_v),
      .anisotropyEnable = smooth ? device.features().samplerAnisotropy : VK_FALSE,
      .maxAnisotropy = std::min(8.0F, device.properties().limits.maxSamplerAnisotropy),
      .maxLod = sampler.mipmap ? VK_LOD_CLAMP_NONE : 0.25F};  // above 0, so that minFilter still applies
}

}  // namespace

GpuScene::GpuScene(const kit::Device& device, const Scene& scene)
    : device_(device),
      vertices_(upload_buffer(device, scene.vertices, VK_BUFFER_USAGE_VERTEX_BUFFER_BIT)),
      indices_(upload_buffer(device, scene.indices, VK_BUFFER_USAGE_INDEX_BUFFER_BIT)),
      unused_texture_(upload_texture(device, kit::make_image(1, 1, 4, kit::SampleType::U8), false)),
      materials_(device, upload_materials(scene), sizeof(DrawConstants)) {
  const std::vector<glm::mat4> transforms = world_transforms(scene);
  for (size_t node = 0; node < scene.nodes.size(); ++node) {
    for (const uint32_t index : scene.nodes[node].primitives) {
      const Primitive& primitive = scene.primitives.at(index);
      const Material& material = scene.materials.at(primitive.material);
      instances_.push_back({transforms[node], primitive, material.alpha_cutoff > 0, material.double_sided});
    }
  }
  std::ranges::stable_partition(instances_, [](const Instance& instance) { return !instance.masked; });
}

std::vector<std::vector<Descriptor>> GpuScene::upload_materials(const Scene& scene) {
  std::vector<MaterialValues> values;
  for (const Material& material : scene.materials) values.push_back(pack(material));
  material_values_ = upload_buffer(device_, values, VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT);
  samplers_[{}] = make_sampler(device_, sampler_info(device_, {}));

  std::vector<std::vector<Descriptor>> sets;
  for (const Material& material : scene.materials) {
    std::vector<Descriptor> set;
    for (size_t slot = 0; slot < kSlotCount; ++slot) {
      const std::optional<Texture>& map = material.textures[slot];
      set.push_back(map ? texture(scene, *map, slot <= kEmissiveMap)
                        : sampled(unused_texture_, samplers_.at({}).get()));
    }
    set.push_back(uniform(material_values_, sets.size() * sizeof(MaterialValues), sizeof(MaterialValues)));
    sets.push_back(std::move(set));
  }
  return sets;
}

Descriptor GpuScene::texture(const Scene& scene, const Texture& texture, bool srgb) {
  const auto [image, is_new_image] = textures_.try_emplace({texture.image, srgb});
  if (is_new_image) image->second = upload_texture(device_, scene.images.at(texture.image), srgb);
  const auto [sampler, is_new_sampler] = samplers_.try_emplace(texture.sampler);
  if (is_new_sampler) sampler->second = make_sampler(device_, sampler_info(device_, texture.sampler));
  return sampled(image->second, sampler->second.get());
}

void GpuScene::draw(VkCommandBuffer commands, const Pipelines& pipelines, const Camera& camera, float aspect) const {
  const kit::VulkanFunctions& vk = device_.vk();
  VkBuffer vertices = vertices_.handle();
  const VkDeviceSize byte_offset = 0;
  vk.vkCmdBindVertexBuffers(commands, 0, 1, &vertices, &byte_offset);
  vk.vkCmdBindIndexBuffer(commands, indices_.handle(), 0, VK_INDEX_TYPE_UINT32);
  DrawConstants constants{.clip_from_relative = clip_from_relative(camera, aspect)};
  VkPipeline bound = VK_NULL_HANDLE;
  for (const Instance& instance : instances_) {
    VkPipeline pipeline = instance.masked ? pipelines.masked : pipelines.solid;
    if (std::exchange(bound, pipeline) != pipeline)
      vk.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline);
    const bool mirrored = glm::determinant(glm::mat3(instance.world_from_model)) < 0;
    vk.vkCmdSetFrontFace(commands, mirrored ? VK_FRONT_FACE_CLOCKWISE : VK_FRONT_FACE_COUNTER_CLOCKWISE);
    vk.vkCmdSetCullMode(
        commands, pipelines.cull_back_faces && !instance.double_sided ? VK_CULL_MODE_BACK_BIT : VK_CULL_MODE_NONE);
    constants.relative_from_model = instance.world_from_model;
    constants.relative_from_model[3] -= glm::vec4(position(camera), 0);
    vk.vkCmdPushConstants(commands, layout(), VK_SHADER_STAGE_VERTEX_BIT, 0, sizeof(constants), &constants);
    materials_.bind(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, instance.primitive.material);
    vk.vkCmdDrawIndexed(commands, instance.primitive.index_count, 1, instance.primitive.first_index, 0, 0);
  }
}

}  // namespace render
