// Allocates a graph's images by its plan, and records its passes with their barriers.
#include "render/graph/graph.h"

namespace render {
namespace {

size_t index_of(Resource resource) { return static_cast<size_t>(resource); }

// Only to rank images by size.
uint64_t texel_bytes(VkFormat format) {
  switch (format) {
    case VK_FORMAT_R32G32B32A32_SFLOAT: return 16;
    case VK_FORMAT_R32_SFLOAT:
    case VK_FORMAT_D32_SFLOAT: return 4;
    default: return 8;
  }
}

VkImageUsageFlags usage_for(Access access) {
  switch (access) {
    case Access::ComputeWrite: return VK_IMAGE_USAGE_STORAGE_BIT;
    case Access::ColorTarget: return VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT;
    case Access::DepthTarget: return VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT;
    default: return 0;
  }
}

}  // namespace

Resource FrameGraph::add_image(std::string name, VkExtent2D extent, VkFormat format, Lifetime lifetime) {
  resources_.push_back({std::move(name), lifetime, texel_bytes(format) * extent.width * extent.height});
  descs_.push_back({extent, format, VK_IMAGE_USAGE_SAMPLED_BIT});
  return static_cast<Resource>(resources_.size() - 1);
}

Resource FrameGraph::add_external(std::string name) {
  return add_image(std::move(name), {}, VK_FORMAT_UNDEFINED, Lifetime::Kept);
}

void FrameGraph::add_pass(std::string name, std::vector<Use> uses, Record record) {
  for (const Use& use : uses) descs_.at(index_of(use.resource)).usage |= usage_for(use.access);
  passes_.push_back({std::move(name), std::move(uses)});
  records_.push_back(std::move(record));
}

void FrameGraph::keep(Resource image) { resources_.at(index_of(image)).lifetime = Lifetime::Kept; }

VkExtent2D FrameGraph::extent(Resource image) const { return descs_.at(index_of(image)).extent; }

const kit::GpuImage& FrameGraph::operator[](Resource image) const { return images_.at(index_of(image)); }

void FrameGraph::compile() {
  plan_ = plan_graph(resources_, passes_);
  images_.resize(resources_.size());
  for (const std::vector<Resource>& slot : plan_.slots) {
    std::vector<kit::ImageDesc> descs;
    for (const Resource member : slot) descs.push_back(descs_[index_of(member)]);
    std::vector<kit::GpuImage> images = kit::GpuImage::aliased(device_, descs);
    for (size_t i = 0; i < slot.size(); ++i) images_[index_of(slot[i])] = std::move(images[i]);
  }
  allocate_kept();
}

void FrameGraph::allocate_kept() {
  std::vector<VkImage> colors;
  for (size_t i = 0; i < resources_.size(); ++i) {
    if (resources_[i].lifetime != Lifetime::Kept || descs_[i].format == VK_FORMAT_UNDEFINED) continue;
    images_[i] = kit::GpuImage(device_, descs_[i]);
    if (descs_[i].format != VK_FORMAT_D32_SFLOAT) colors.push_back(images_[i].handle());
  }
  kit::run_commands(device_, [&](VkCommandBuffer commands) {
    const VkClearColorValue zero{};
    const VkImageSubresourceRange whole{VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};
    for (VkImage image : colors) {
      device_.vk().vkCmdClearColorImage(commands, image, VK_IMAGE_LAYOUT_GENERAL, &zero, 1, &whole);
    }
  });
}

void FrameGraph::record_barrier(VkCommandBuffer commands, const Barrier& barrier) const {
  if (barrier.source_stages == 0 && barrier.discards.empty()) return;
  const VkMemoryBarrier memory{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                               .srcAccessMask = barrier.source_access,
                               .dstAccessMask = barrier.target_access};
  std::vector<VkImageMemoryBarrier> discards;
  for (const Resource image : barrier.discards) discards.push_back((*this)[image].discard());
  // A discard is itself a write, which must also come after the frame before.
  const VkPipelineStageFlags all = discards.empty() ? 0 : VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
  device_.vk().vkCmdPipelineBarrier(commands, barrier.source_stages | all, barrier.target_stages | all, 0, 1, &memory,
                                    0, nullptr, static_cast<uint32_t>(discards.size()), discards.data());
}

std::vector<PassMark> FrameGraph::record(kit::Recorder& recorder, size_t count) const {
  std::vector<PassMark> marks;
  recorder.barrier();
  recorder.timestamp();
  for (size_t pass = 0; pass < count; ++pass) {
    record_barrier(recorder.commands(), plan_.barriers[pass]);
    records_[pass](recorder);
    const std::string& name = passes_[pass].name;
    if (pass + 1 == count || passes_[pass + 1].name != name) marks.push_back({name, recorder.timestamp()});
  }
  recorder.barrier();
  return marks;
}

}  // namespace render
