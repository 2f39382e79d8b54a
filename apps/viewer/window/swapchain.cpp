// Makes a swapchain, and draws and presents its images.
#include "apps/viewer/window/swapchain.h"

#include <GLFW/glfw3.h>

#include <algorithm>

#include "base/error.h"
#include "base/vulkan_list.h"

namespace viewer {
namespace {

using kit::check_vulkan;
using tensorpass::list_all;

constexpr VkImageSubresourceRange kWholeImage{VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};

VkSurfaceFormatKHR choose_format(const kit::Device& device, VkSurfaceKHR surface) {
  VkBool32 supported = VK_FALSE;
  vkGetPhysicalDeviceSurfaceSupportKHR(device.physical(), device.queue_family(), surface, &supported);
  if (supported == VK_TRUE) {
    for (const auto& format :
         list_all<VkSurfaceFormatKHR>(vkGetPhysicalDeviceSurfaceFormatsKHR, device.physical(), surface)) {
      const bool plain = format.format == VK_FORMAT_B8G8R8A8_UNORM || format.format == VK_FORMAT_R8G8B8A8_UNORM ||
                         format.format == VK_FORMAT_A2R10G10B10_UNORM_PACK32;
      if (plain && format.colorSpace == VK_COLOR_SPACE_SRGB_NONLINEAR_KHR) return format;
    }
  }
  tensorpass::fail(tensorpass::ErrorCode::Unavailable,
                   "{} cannot draw on this display\n  name a device that can in TENSORPASS_DEVICE; --device still "
                   "chooses the one that renders",
                   device.properties().deviceName);
}

void change_layout(VkCommandBuffer commands, VkImage image, VkImageLayout from, VkImageLayout to) {
  const VkImageMemoryBarrier barrier{.sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                                     .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                                     .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT,
                                     .oldLayout = from,
                                     .newLayout = to,
                                     .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                     .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                     .image = image,
                                     .subresourceRange = kWholeImage};
  vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0, nullptr,
                       0, nullptr, 1, &barrier);
}

}  // namespace

Swapchain::Swapchain(const kit::Device& device, GLFWwindow* window)
    : device_(device),
      acquired_(device.handle(), vkCreateFence, vkDestroyFence,
                VkFenceCreateInfo{.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, "create a fence") {
  vkGetDeviceQueue(device.handle(), device.queue_family(), 0, &queue_);
  VkSurfaceKHR surface = VK_NULL_HANDLE;
  check_vulkan(glfwCreateWindowSurface(device.instance(), window, nullptr, &surface), "create the window's surface");
  surface_ = {surface,
              [instance = device.instance()](VkSurfaceKHR handle) { vkDestroySurfaceKHR(instance, handle, nullptr); }};
  format_ = choose_format(device, surface);
}

Swapchain::~Swapchain() { vkQueueWaitIdle(queue_); }

void Swapchain::recreate(VkExtent2D size) {
  check_vulkan(vkQueueWaitIdle(queue_), "finish drawing the window");
  targets_.clear();
  VkSurfaceCapabilitiesKHR limits{};
  check_vulkan(vkGetPhysicalDeviceSurfaceCapabilitiesKHR(device_.physical(), surface_.get(), &limits),
               "measure the window");
  extent_ = {std::clamp(size.width, limits.minImageExtent.width, limits.maxImageExtent.width),
             std::clamp(size.height, limits.minImageExtent.height, limits.maxImageExtent.height)};
  if (extent_.width == 0 || extent_.height == 0) return;
  const VkCompositeAlphaFlagsKHR alphas = limits.supportedCompositeAlpha;
  const VkSwapchainCreateInfoKHR info{
      .sType = VK_STRUCTURE_TYPE_SWAPCHAIN_CREATE_INFO_KHR,
      .surface = surface_.get(),
      .minImageCount = limits.minImageCount,
      .imageFormat = format_.format,
      .imageColorSpace = format_.colorSpace,
      .imageExtent = extent_,
      .imageArrayLayers = 1,
      .imageUsage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT,
      .preTransform = limits.currentTransform,
      .compositeAlpha = static_cast<VkCompositeAlphaFlagBitsKHR>(alphas & (~alphas + 1)),  // the lowest is opaque
      .presentMode = VK_PRESENT_MODE_FIFO_KHR,
      .clipped = VK_TRUE,
      .oldSwapchain = swapchain_.get()};
  swapchain_ = {device_.handle(), vkCreateSwapchainKHR, vkDestroySwapchainKHR, info, "create a swapchain"};
  for (VkImage image : list_all<VkImage>(vkGetSwapchainImagesKHR, device_.handle(), swapchain_.get())) {
    const VkImageViewCreateInfo view{.sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
                                     .image = image,
                                     .viewType = VK_IMAGE_VIEW_TYPE_2D,
                                     .format = format_.format,
                                     .subresourceRange = kWholeImage};
    const VkSemaphoreCreateInfo semaphore{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO};
    targets_.push_back({image,
                        {device_.handle(), vkCreateImageView, vkDestroyImageView, view, "create an image view"},
                        {device_.handle(), vkCreateSemaphore, vkDestroySemaphore, semaphore, "create a semaphore"}});
  }
  asked_ = size;
}

std::optional<uint32_t> Swapchain::acquire() {
  if (targets_.empty()) return std::nullopt;
  uint32_t index = 0;
  const VkResult result =
      vkAcquireNextImageKHR(device_.handle(), swapchain_.get(), UINT64_MAX, VK_NULL_HANDLE, acquired_.get(), &index);
  if (result == VK_ERROR_OUT_OF_DATE_KHR) return std::nullopt;
  if (result != VK_SUBOPTIMAL_KHR) check_vulkan(result, "get the window's next image");
  check_vulkan(vkWaitForFences(device_.handle(), 1, acquired_.address(), VK_TRUE, UINT64_MAX), "wait for the window");
  check_vulkan(vkResetFences(device_.handle(), 1, acquired_.address()), "reset a fence");
  return index;
}

void Swapchain::record(VkCommandBuffer commands, const Target& target,
                       const std::function<void(VkCommandBuffer)>& draw) const {
  const VkRenderingAttachmentInfo attachment{.sType = VK_STRUCTURE_TYPE_RENDERING_ATTACHMENT_INFO,
                                             .imageView = target.view.get(),
                                             .imageLayout = VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL,
                                             .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR,
                                             .storeOp = VK_ATTACHMENT_STORE_OP_STORE,
                                             .clearValue = {.color = {{0.05F, 0.055F, 0.065F, 1}}}};
  const VkRenderingInfo rendering{.sType = VK_STRUCTURE_TYPE_RENDERING_INFO,
                                  .renderArea = {.extent = extent_},
                                  .layerCount = 1,
                                  .colorAttachmentCount = 1,
                                  .pColorAttachments = &attachment};
  change_layout(commands, target.image, VK_IMAGE_LAYOUT_UNDEFINED, attachment.imageLayout);
  vkCmdBeginRendering(commands, &rendering);
  draw(commands);
  vkCmdEndRendering(commands);
  change_layout(commands, target.image, attachment.imageLayout, VK_IMAGE_LAYOUT_PRESENT_SRC_KHR);
}

bool Swapchain::present(kit::Recorder& recorder, VkExtent2D size, const std::function<void(VkCommandBuffer)>& draw) {
  if (size.width != asked_.width || size.height != asked_.height) recreate(size);
  const std::optional<uint32_t> index = acquire();
  if (!index) {
    recorder.submit();
    asked_ = {};
    return false;
  }
  const Target& target = targets_[*index];
  recorder.barrier();
  record(recorder.commands(), target, draw);
  recorder.submit({.semaphore = target.drawn.get()});
  const VkPresentInfoKHR info{.sType = VK_STRUCTURE_TYPE_PRESENT_INFO_KHR,
                              .waitSemaphoreCount = 1,
                              .pWaitSemaphores = target.drawn.address(),
                              .swapchainCount = 1,
                              .pSwapchains = swapchain_.address(),
                              .pImageIndices = &*index};
  const VkResult result = vkQueuePresentKHR(queue_, &info);
  if (result == VK_ERROR_OUT_OF_DATE_KHR || result == VK_SUBOPTIMAL_KHR) {
    asked_ = {};
    return false;
  }
  check_vulkan(result, "show the window");
  return true;
}

}  // namespace viewer
