// The passes that rasterise the scene.
#include "render/passes/raster.h"

#include <glm/geometric.hpp>

#include "embedded/gbuffer_frag_spv.h"
#include "embedded/shadow_frag_spv.h"
#include "embedded/surface_vert_spv.h"
#include "render/scene/camera.h"

namespace render {
namespace {

constexpr uint32_t kShadowMapSide = 4096;

constexpr VkVertexInputBindingDescription kVertexBinding{0, sizeof(Vertex), VK_VERTEX_INPUT_RATE_VERTEX};
constexpr std::array<VkVertexInputAttributeDescription, 6> kVertexAttributes{{
    {0, 0, VK_FORMAT_R32G32B32_SFLOAT, offsetof(Vertex, position)},
    {1, 0, VK_FORMAT_R32G32B32_SFLOAT, offsetof(Vertex, normal)},
    {2, 0, VK_FORMAT_R32G32B32A32_SFLOAT, offsetof(Vertex, tangent)},
    {3, 0, VK_FORMAT_R32G32_SFLOAT, offsetof(Vertex, uv0)},
    {4, 0, VK_FORMAT_R32G32_SFLOAT, offsetof(Vertex, uv1)},
    {5, 0, VK_FORMAT_R32G32B32A32_SFLOAT, offsetof(Vertex, color)},
}};
constexpr VkPipelineVertexInputStateCreateInfo kVertexInput{
    .sType = VK_STRUCTURE_TYPE_PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO,
    .vertexBindingDescriptionCount = 1,
    .pVertexBindingDescriptions = &kVertexBinding,
    .vertexAttributeDescriptionCount = kVertexAttributes.size(),
    .pVertexAttributeDescriptions = kVertexAttributes.data()};
constexpr VkPipelineInputAssemblyStateCreateInfo kTriangles{
    .sType = VK_STRUCTURE_TYPE_PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO,
    .topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST};
constexpr VkPipelineViewportStateCreateInfo kOneViewport{
    .sType = VK_STRUCTURE_TYPE_PIPELINE_VIEWPORT_STATE_CREATE_INFO, .viewportCount = 1, .scissorCount = 1};
constexpr VkPipelineMultisampleStateCreateInfo kOneSample{
    .sType = VK_STRUCTURE_TYPE_PIPELINE_MULTISAMPLE_STATE_CREATE_INFO, .rasterizationSamples = VK_SAMPLE_COUNT_1_BIT};
constexpr VkPipelineDepthStencilStateCreateInfo kKeepNearest{
    .sType = VK_STRUCTURE_TYPE_PIPELINE_DEPTH_STENCIL_STATE_CREATE_INFO,
    .depthTestEnable = VK_TRUE,
    .depthWriteEnable = VK_TRUE,
    .depthCompareOp = VK_COMPARE_OP_GREATER_OR_EQUAL};
constexpr std::array kDynamicStates{VK_DYNAMIC_STATE_VIEWPORT, VK_DYNAMIC_STATE_SCISSOR, VK_DYNAMIC_STATE_CULL_MODE,
                                    VK_DYNAMIC_STATE_FRONT_FACE};
constexpr VkPipelineDynamicStateCreateInfo kDynamic{.sType = VK_STRUCTURE_TYPE_PIPELINE_DYNAMIC_STATE_CREATE_INFO,
                                                    .dynamicStateCount = kDynamicStates.size(),
                                                    .pDynamicStates = kDynamicStates.data()};

kit::GpuImage color_target(const kit::Device& device, VkExtent2D extent,
                           VkFormat format = VK_FORMAT_R16G16B16A16_SFLOAT) {
  return {device, {extent, format, VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | VK_IMAGE_USAGE_SAMPLED_BIT}};
}

kit::GpuImage depth_target(const kit::Device& device, VkExtent2D extent, VkFormat format) {
  return {device, {extent, format, VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT | VK_IMAGE_USAGE_SAMPLED_BIT}};
}

// Depth clears to 0, and colours to opaque black.
VkRenderingAttachmentInfo cleared(const kit::GpuImage& image) {
  return {.sType = VK_STRUCTURE_TYPE_RENDERING_ATTACHMENT_INFO,
          .imageView = image.view(),
          .imageLayout = VK_IMAGE_LAYOUT_GENERAL,
          .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR,
          .storeOp = VK_ATTACHMENT_STORE_OP_STORE,
          .clearValue = {.color = {.float32 = {0, 0, 0, 1}}}};
}

Camera sun_camera(const Scene& scene) {
  const Bounds bounds = world_bounds(scene);
  const float radius = bounds.radius() > 0 ? bounds.radius() * 1.01F : 1;
  Camera camera = look_at(scene.lighting.to_sun, glm::vec3(0));
  camera.world_from_camera[3] = glm::vec4(bounds.center(), 1);
  camera.orthographic_half_height = radius;
  camera.near_plane = -radius;
  camera.far_plane = radius;
  return camera;
}

}  // namespace

GBuffer::GBuffer(const kit::Device& device, VkExtent2D extent)
    : albedo(color_target(device, extent)),
      normal(color_target(device, extent)),
      emission(color_target(device, extent)),
      finish(color_target(device, extent, VK_FORMAT_R8G8B8A8_UNORM)),
      depth(depth_target(device, extent, VK_FORMAT_D32_SFLOAT)) {}

ShadowMap::ShadowMap(const kit::Device& device, const Scene& scene)
    : depth(depth_target(device, {kShadowMapSide, kShadowMapSide}, VK_FORMAT_D16_UNORM)), camera(sun_camera(scene)) {}

RasterPass::RasterPass(const kit::Device& device, const GpuScene& scene, const GBuffer& target)
    : device_(device),
      scene_(scene),
      colors_{&target.albedo, &target.normal, &target.emission, &target.finish},
      depth_(target.depth),
      solid_(make_pipeline(embedded::gbuffer_frag_spv, false)),
      masked_(make_pipeline(embedded::gbuffer_frag_spv, true)) {}

RasterPass::RasterPass(const kit::Device& device, const GpuScene& scene, const ShadowMap& target)
    : device_(device),
      scene_(scene),
      depth_(target.depth),
      solid_(make_pipeline({}, false)),
      masked_(make_pipeline(embedded::shadow_frag_spv, true)) {}

kit::Owned<VkPipeline> RasterPass::make_pipeline(std::string_view fragment_spirv, bool masked) const {
  const VkBool32 masked_constant = masked ? VK_TRUE : VK_FALSE;
  const VkSpecializationMapEntry entry{0, 0, sizeof(VkBool32)};
  const VkSpecializationInfo specialization{1, &entry, sizeof(VkBool32), &masked_constant};
  const Shader vertex(device_, VK_SHADER_STAGE_VERTEX_BIT, embedded::surface_vert_spv);
  std::optional<Shader> fragment;
  std::vector stages{vertex.stage()};
  if (!fragment_spirv.empty()) {
    stages.push_back(fragment.emplace(device_, VK_SHADER_STAGE_FRAGMENT_BIT, fragment_spirv).stage());
    stages.back().pSpecializationInfo = &specialization;
  }

  std::vector<VkFormat> formats;
  for (const kit::GpuImage* color : colors_) formats.push_back(color->desc().format);
  const auto color_count = static_cast<uint32_t>(formats.size());
  const VkPipelineRenderingCreateInfo rendering{.sType = VK_STRUCTURE_TYPE_PIPELINE_RENDERING_CREATE_INFO,
                                                .colorAttachmentCount = color_count,
                                                .pColorAttachmentFormats = formats.data(),
                                                .depthAttachmentFormat = depth_.desc().format};
  const std::vector<VkPipelineColorBlendAttachmentState> overwrite(color_count, {.colorWriteMask = 0xf});
  const VkPipelineColorBlendStateCreateInfo blend{.sType = VK_STRUCTURE_TYPE_PIPELINE_COLOR_BLEND_STATE_CREATE_INFO,
                                                  .attachmentCount = color_count,
                                                  .pAttachments = overwrite.data()};
  // The bias keeps a surface from shadowing itself across the width of shade.comp's filter.
  const VkPipelineRasterizationStateCreateInfo raster{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_RASTERIZATION_STATE_CREATE_INFO,
      .depthBiasEnable = casts_shadows() ? VK_TRUE : VK_FALSE,
      .depthBiasConstantFactor = -4,
      .depthBiasSlopeFactor = -2,
      .lineWidth = 1};
  const VkGraphicsPipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_CREATE_INFO,
                                          .pNext = &rendering,
                                          .stageCount = static_cast<uint32_t>(stages.size()),
                                          .pStages = stages.data(),
                                          .pVertexInputState = &kVertexInput,
                                          .pInputAssemblyState = &kTriangles,
                                          .pViewportState = &kOneViewport,
                                          .pRasterizationState = &raster,
                                          .pMultisampleState = &kOneSample,
                                          .pDepthStencilState = &kKeepNearest,
                                          .pColorBlendState = &blend,
                                          .pDynamicState = &kDynamic,
                                          .layout = scene_.layout()};
  VkPipeline pipeline = VK_NULL_HANDLE;
  kit::check_vulkan(
      device_.vk().vkCreateGraphicsPipelines(device_.handle(), VK_NULL_HANDLE, 1, &info, nullptr, &pipeline),
      "create a graphics pipeline");
  return {device_.handle(), pipeline, device_.vk().vkDestroyPipeline};
}

void RasterPass::record(const kit::Recorder& recorder, const Camera& camera) const {
  std::vector<VkRenderingAttachmentInfo> colors;
  for (const kit::GpuImage* color : colors_) colors.push_back(cleared(*color));
  const VkRenderingAttachmentInfo depth = cleared(depth_);
  const VkRect2D area{{}, depth_.extent()};
  const VkViewport viewport{0, 0, static_cast<float>(area.extent.width), static_cast<float>(area.extent.height), 0, 1};
  const VkRenderingInfo info{.sType = VK_STRUCTURE_TYPE_RENDERING_INFO,
                             .renderArea = area,
                             .layerCount = 1,
                             .colorAttachmentCount = static_cast<uint32_t>(colors.size()),
                             .pColorAttachments = colors.data(),
                             .pDepthAttachment = &depth};
  const kit::VulkanFunctions& vk = device_.vk();
  VkCommandBuffer commands = recorder.commands();
  vk.vkCmdBeginRendering(commands, &info);
  vk.vkCmdSetViewport(commands, 0, 1, &viewport);
  vk.vkCmdSetScissor(commands, 0, 1, &area);
  scene_.draw(commands, {solid_.get(), masked_.get(), !casts_shadows()}, camera, aspect_of(area.extent));
  vk.vkCmdEndRendering(commands);
  recorder.barrier();
}

}  // namespace render
