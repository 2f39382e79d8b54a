// A window's surface and its images.
#pragma once

#include <functional>
#include <vector>

#include "kit/recorder.h"

struct GLFWwindow;

namespace viewer {

// The device's queue must be used by the calling thread alone.
class Swapchain {
 public:
  Swapchain(const kit::Device& device, GLFWwindow* window);
  Swapchain(const Swapchain&) = delete;
  Swapchain& operator=(const Swapchain&) = delete;
  ~Swapchain();

  // Is not sRGB, so codes go to the screen as they are.
  const VkFormat& format() const { return format_.format; }
  VkQueue queue() const { return queue_; }

  // Ends the recorder's frame with `draw`, inside a render pass on an image of this size, and shows that image. False
  // if the window changed meanwhile, so that the frame should be drawn again.
  bool present(kit::Recorder& recorder, VkExtent2D size, const std::function<void(VkCommandBuffer)>& draw);

 private:
  struct Target {
    VkImage image;
    kit::Owned<VkImageView> view;
    kit::Owned<VkSemaphore> drawn;
  };

  void recreate(VkExtent2D size);
  std::optional<uint32_t> acquire();
  void record(VkCommandBuffer commands, const Target& target, const std::function<void(VkCommandBuffer)>& draw) const;

  const kit::Device& device_;
  VkQueue queue_ = VK_NULL_HANDLE;
  std::shared_ptr<VkSurfaceKHR_T> surface_;
  VkSurfaceFormatKHR format_{};
  VkExtent2D asked_{}, extent_{};
  kit::Owned<VkSwapchainKHR> swapchain_;
  std::vector<Target> targets_;
  kit::Owned<VkFence> acquired_;
};

}  // namespace viewer
