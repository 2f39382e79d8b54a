// The graphics pipelines, and the draws that use them.
#include "render/passes/draw.h"

#include <glm/geometric.hpp>
#include <glm/matrix.hpp>

#include <algorithm>

#include "embedded/blend_frag_spv.h"
#include "embedded/draw_vert_spv.h"
#include "embedded/impostor_frag_spv.h"
#include "embedded/impostor_shadow_frag_spv.h"
#include "embedded/impostor_vert_spv.h"
#include "embedded/shadow_frag_spv.h"
#include "embedded/visibility_frag_spv.h"
#include "render/scene/camera.h"

namespace render {
namespace {

// These two are as in draw.glsl.
struct Drawn {
  uint32_t instance;
  Share share;
};

struct DrawConstants {
  glm::mat4 clip_from_relative;
  glm::vec4 source;
  VkDeviceAddress drawn;
};

constexpr VkPipelineVertexInputStateCreateInfo kNoVertexInput{
    .sType = VK_STRUCTURE_TYPE_PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO};
constexpr VkPipelineInputAssemblyStateCreateInfo kTriangleList{
    .sType = VK_STRUCTURE_TYPE_PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO,
    .topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST};
constexpr VkPipelineViewportStateCreateInfo kOneViewport{
    .sType = VK_STRUCTURE_TYPE_PIPELINE_VIEWPORT_STATE_CREATE_INFO, .viewportCount = 1, .scissorCount = 1};
constexpr VkPipelineRasterizationStateCreateInfo kFilled{
    .sType = VK_STRUCTURE_TYPE_PIPELINE_RASTERIZATION_STATE_CREATE_INFO, .lineWidth = 1};
constexpr VkPipelineMultisampleStateCreateInfo kOneSample{
    .sType = VK_STRUCTURE_TYPE_PIPELINE_MULTISAMPLE_STATE_CREATE_INFO, .rasterizationSamples = VK_SAMPLE_COUNT_1_BIT};
constexpr std::array kDynamicStates{VK_DYNAMIC_STATE_VIEWPORT, VK_DYNAMIC_STATE_SCISSOR, VK_DYNAMIC_STATE_CULL_MODE,
                                    VK_DYNAMIC_STATE_FRONT_FACE};
constexpr VkPipelineDynamicStateCreateInfo kDynamic{.sType = VK_STRUCTURE_TYPE_PIPELINE_DYNAMIC_STATE_CREATE_INFO,
                                                    .dynamicStateCount = kDynamicStates.size(),
                                                    .pDynamicStates = kDynamicStates.data()};

std::string_view fragment_shader(DrawKind kind, DrawForm form) {
  if (form == DrawForm::Impostor) {
    return kind == DrawKind::Shadow ? embedded::impostor_shadow_frag_spv : embedded::impostor_frag_spv;
  }
  if (kind == DrawKind::Shadow) return embedded::shadow_frag_spv;
  return kind == DrawKind::Blend ? embedded::blend_frag_spv : embedded::visibility_frag_spv;
}

kit::Owned<VkPipeline> make_draw_pipeline(const GpuScene& scene, VkPipelineLayout layout, DrawKind kind,
                                          DrawForm form) {
  const kit::Device& device = scene.device();
  const bool cutout = form != DrawForm::Solid;
  const bool blends = kind == DrawKind::Blend;
  const uint32_t colors = kind == DrawKind::Shadow ? 0 : 1;
  const kit::ShaderStage vertex(device, VK_SHADER_STAGE_VERTEX_BIT,
                                form == DrawForm::Impostor ? embedded::impostor_vert_spv : embedded::draw_vert_spv,
                                {cutout});
  const kit::ShaderStage fragment(device, VK_SHADER_STAGE_FRAGMENT_BIT, fragment_shader(kind, form),
                                  scene.surface_constants({cutout}));
  const std::array stages{vertex.info(), fragment.info()};
  const VkFormat format = blends ? VK_FORMAT_R16G16B16A16_SFLOAT : VK_FORMAT_R32G32_UINT;
  const VkPipelineRenderingCreateInfo rendering{.sType = VK_STRUCTURE_TYPE_PIPELINE_RENDERING_CREATE_INFO,
                                                .colorAttachmentCount = colors,
                                                .pColorAttachmentFormats = &format,
                                                .depthAttachmentFormat = VK_FORMAT_D32_SFLOAT};
  const VkPipelineColorBlendAttachmentState over{.blendEnable = blends,
                                                 .srcColorBlendFactor = VK_BLEND_FACTOR_ONE,
                                                 .dstColorBlendFactor = VK_BLEND_FACTOR_ONE_MINUS_SRC_ALPHA,
                                                 .srcAlphaBlendFactor = VK_BLEND_FACTOR_ONE,
                                                 .dstAlphaBlendFactor = VK_BLEND_FACTOR_ONE_MINUS_SRC_ALPHA,
                                                 .colorWriteMask = 0xf};
  const VkPipelineColorBlendStateCreateInfo blend{.sType = VK_STRUCTURE_TYPE_PIPELINE_COLOR_BLEND_STATE_CREATE_INFO,
                                                  .attachmentCount = colors,
                                                  .pAttachments = &over};
  const VkPipelineDepthStencilStateCreateInfo depth{.sType = VK_STRUCTURE_TYPE_PIPELINE_DEPTH_STENCIL_STATE_CREATE_INFO,
                                                    .depthTestEnable = VK_TRUE,
                                                    .depthWriteEnable = !blends,
                                                    .depthCompareOp = VK_COMPARE_OP_GREATER_OR_EQUAL};
  const VkGraphicsPipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_CREATE_INFO,
                                          .pNext = &rendering,
                                          .stageCount = colors != 0 || cutout ? 2U : 1U,
                                          .pStages = stages.data(),
                                          .pVertexInputState = &kNoVertexInput,
                                          .pInputAssemblyState = &kTriangleList,
                                          .pViewportState = &kOneViewport,
                                          .pRasterizationState = &kFilled,
                                          .pMultisampleState = &kOneSample,
                                          .pDepthStencilState = &depth,
                                          .pColorBlendState = &blend,
                                          .pDynamicState = &kDynamic,
                                          .layout = layout};
  VkPipeline pipeline = VK_NULL_HANDLE;
  kit::check_vulkan(
      device.vk().vkCreateGraphicsPipelines(device.handle(), VK_NULL_HANDLE, 1, &info, nullptr, &pipeline),
      "create a graphics pipeline");
  return {device.handle(), pipeline, device.vk().vkDestroyPipeline};
}

void begin_rendering(const kit::VulkanFunctions& vk, VkCommandBuffer commands, const kit::GpuImage* color,
                     const kit::GpuImage& depth, const VkRect2D& area, VkAttachmentLoadOp load) {
  const VkRenderingAttachmentInfo depth_target{.sType = VK_STRUCTURE_TYPE_RENDERING_ATTACHMENT_INFO,
                                               .imageView = depth.view(),
                                               .imageLayout = VK_IMAGE_LAYOUT_GENERAL,
                                               .loadOp = load};
  VkRenderingAttachmentInfo color_target = depth_target;
  if (color != nullptr) color_target.imageView = color->view();
  const VkRenderingInfo info{.sType = VK_STRUCTURE_TYPE_RENDERING_INFO,
                             .renderArea = area,
                             .layerCount = 1,
                             .colorAttachmentCount = color != nullptr ? 1U : 0U,
                             .pColorAttachments = &color_target,
                             .pDepthAttachment = &depth_target};
  const glm::vec4 box(area.offset.x, area.offset.y, area.extent.width, area.extent.height);
  const VkViewport viewport{box.x, box.y, box.z, box.w, 0, 1};
  vk.vkCmdBeginRendering(commands, &info);
  vk.vkCmdSetViewport(commands, 0, 1, &viewport);
  vk.vkCmdSetScissor(commands, 0, 1, &area);
}

}  // namespace

bool in_frustum(const Bounds& bounds, const glm::mat4& clip_from_relative, const glm::vec3& eye) {
  const glm::mat4 rows = glm::transpose(clip_from_relative);
  const std::array planes{rows[3] + rows[0], rows[3] - rows[0], rows[3] + rows[1],
                          rows[3] - rows[1], rows[3] - rows[2], rows[2]};
  return std::ranges::none_of(planes, [&](const glm::vec4& plane) {
    const glm::vec3 innermost = glm::mix(bounds.low, bounds.high, glm::greaterThan(glm::vec3(plane), glm::vec3(0)));
    return glm::dot(plane, glm::vec4(innermost - eye, 1)) < 0;
  });
}

void DrawPipelines::bind(kit::Recorder& recorder, DrawKind kind, DrawForm form, const kit::Arguments& arguments) {
  auto found = pipelines_.find({kind, form});
  if (found == pipelines_.end()) {
    Pipeline made{{device_, arguments}};
    made.handle = make_draw_pipeline(scene_, made.layout.handle(), kind, form);
    found = pipelines_.emplace(std::pair(kind, form), std::move(made)).first;
  }
  device_.vk().vkCmdBindPipeline(recorder.commands(), VK_PIPELINE_BIND_POINT_GRAPHICS, found->second.handle.get());
  found->second.layout.bind(recorder, VK_PIPELINE_BIND_POINT_GRAPHICS, arguments);
}

DrawList::DrawList(const Frame& frame, const SceneData& data, DrawKind kind)
    : frame_(frame), data_(data), kind_(kind), buffer_(frame.device, data.instances().size() * sizeof(Drawn)) {}

const Primitive& DrawList::primitive(uint32_t instance) const {
  return frame_.scene.scene().primitives[data_.instances()[instance].primitive];
}

const Material& DrawList::material(uint32_t instance) const {
  return frame_.scene.scene().materials[primitive(instance).material];
}

DrawForm DrawList::form_of(uint32_t instance) const {
  if (data_.impostor_views(instance) != 0) return DrawForm::Impostor;
  const bool solid =
      material(instance).alpha_cutoff <= 0 && !material(instance).blend && data_.shares()[instance].whole();
  return solid ? DrawForm::Solid : DrawForm::Cutout;
}

std::tuple<DrawForm, uint32_t, bool> DrawList::batch_of(uint32_t instance) const {
  return {form_of(instance), data_.instances()[instance].primitive, data_.placements()[instance].mirrored};
}

uint64_t DrawList::triangle_count() const {
  uint64_t count = 0;
  for (const uint32_t instance : drawn_) count += primitive(instance).index_count / 3;
  return count;
}

void DrawList::update(kit::Recorder& recorder, const Camera& view, const glm::mat4& clip_from_relative) {
  const Camera& camera = frame_.state.shot.camera;
  const std::vector<SceneData::Placement>& placements = data_.placements();
  clip_from_relative_ = clip_from_relative;
  source_ = view.orthographic_half_height ? view.world_from_camera[2] : glm::vec4(position(view) - position(camera), 1);
  drawn_.clear();
  for (uint32_t instance = 0; instance < placements.size(); ++instance) {
    if (!data_.shares()[instance].drawn()) continue;
    if (kind_ == DrawKind::Blend && (!material(instance).blend || form_of(instance) == DrawForm::Impostor)) continue;
    if (!frame_.state.settings.culling ||
        in_frustum(placements[instance].bounds, clip_from_relative, position(camera))) {
      drawn_.push_back(instance);
    }
  }
  if (kind_ == DrawKind::Blend) {
    const glm::vec3 backward = camera.world_from_camera[2];
    std::ranges::stable_sort(drawn_, {}, [&](uint32_t instance) {
      return glm::dot(placements[instance].bounds.center() - position(camera), backward);
    });
  } else {
    std::ranges::stable_sort(drawn_, {}, [&](uint32_t instance) { return batch_of(instance); });
  }
  std::vector<Drawn> entries;
  for (const uint32_t instance : drawn_) {
    entries.push_back({instance, data_.shares()[instance]});
    if (kind_ != DrawKind::Shadow) entries.back().share.sink = 0;
  }
  kit::record_update(frame_.device, recorder.commands(), buffer_, std::as_bytes(std::span(entries)));
}

void DrawList::draw_batch(VkCommandBuffer commands, uint32_t first, uint32_t count) const {
  const kit::VulkanFunctions& vk = frame_.device.vk();
  const uint32_t instance = drawn_[first];
  if (form_of(instance) == DrawForm::Impostor) {
    vk.vkCmdSetFrontFace(commands, VK_FRONT_FACE_COUNTER_CLOCKWISE);
    vk.vkCmdSetCullMode(commands, VK_CULL_MODE_NONE);
    return vk.vkCmdDraw(commands, 6, count, 0, first);
  }
  const auto draw_without = [&](VkCullModeFlags culled) {
    vk.vkCmdSetCullMode(commands, culled);
    vk.vkCmdDrawIndexed(commands, primitive(instance).index_count, count, primitive(instance).first_index, 0, first);
  };
  const bool mirrored = data_.placements()[instance].mirrored;
  vk.vkCmdSetFrontFace(commands, mirrored ? VK_FRONT_FACE_CLOCKWISE : VK_FRONT_FACE_COUNTER_CLOCKWISE);
  const bool both_sides = material(instance).double_sided;
  if (both_sides && kind_ != DrawKind::Blend) return draw_without(VK_CULL_MODE_NONE);
  if (both_sides) draw_without(VK_CULL_MODE_FRONT_BIT);  // the far side of a blended shell comes first
  draw_without(VK_CULL_MODE_BACK_BIT);
}

void DrawList::draw(kit::Recorder& recorder, DrawPipelines& pipelines, const kit::GpuImage* color,
                    const kit::GpuImage& depth, const VkRect2D& area) const {
  const kit::VulkanFunctions& vk = frame_.device.vk();
  const bool blends = kind_ == DrawKind::Blend;
  kit::Arguments arguments{.push = DrawConstants{clip_from_relative_, source_, buffer_.address()},
                           .shared = &frame_.state.set};
  if (blends) arguments.descriptors = {frame_.describe(frame_.shadow_maps[0]), frame_.describe(frame_.shadow_maps[1])};
  VkCommandBuffer commands = recorder.commands();
  begin_rendering(vk, commands, color, depth, area, blends ? VK_ATTACHMENT_LOAD_OP_LOAD : VK_ATTACHMENT_LOAD_OP_CLEAR);
  vk.vkCmdBindIndexBuffer(commands, frame_.scene.buffers().indices.handle(), 0, VK_INDEX_TYPE_UINT32);
  for (uint32_t first = 0, end = 1; first < size(); first = end++) {
    const DrawForm form = form_of(drawn_[first]);
    if (first == 0 || form != form_of(drawn_[first - 1])) pipelines.bind(recorder, kind_, form, arguments);
    while (!blends && end < size() && batch_of(drawn_[end]) == batch_of(drawn_[first])) ++end;
    draw_batch(commands, first, end - first);
  }
  vk.vkCmdEndRendering(commands);
}

}  // namespace render
