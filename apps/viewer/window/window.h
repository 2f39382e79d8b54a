// A window that Dear ImGui draws in. It has a device of its own, which no slow frame or faulty kernel can hold up.
#pragma once

#include <imgui.h>
#include <glm/vec2.hpp>

#include <map>
#include <utility>

#include "apps/viewer/window/swapchain.h"
#include "kit/files/image.h"
#include "kit/resources.h"

namespace viewer {

// One at a time, on the main thread.
class Window {
 public:
  // Fails with Unavailable if there is no display, or no device that can draw on it.
  explicit Window(glm::uvec2 size);
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window();

  // Any thread, while a window lives: ends a wait in begin_frame.
  static void wake();

  // Waits for input, or for that many seconds if given, and starts a frame of ImGui. False once the user has closed it.
  bool begin_frame(std::optional<double> patience);
  void end_frame();

  // Of an 8-bit RGBA image, which is uploaded unless it is the one that `slot` had last. Once a frame for each slot.
  ImTextureID texture(size_t slot, const std::shared_ptr<const kit::Image>& image);
  // Those dropped on the window since the last call.
  std::vector<std::string> take_dropped_files() { return std::exchange(dropped_, {}); }
  void set_title(const std::string& title);

 private:
  struct Texture {
    std::shared_ptr<const kit::Image> source;
    kit::GpuImage image;
    kit::Buffer staging;
    VkDescriptorSet set = VK_NULL_HANDLE;
  };

  void start_imgui();

  std::shared_ptr<GLFWwindow> window_;
  kit::Device device_;
  Swapchain swapchain_;
  kit::Owned<VkSampler> sampler_;
  std::map<size_t, Texture> textures_;
  kit::Recorder recorder_;
  std::vector<std::string> dropped_;
  std::string title_;
  int frames_owed_ = 0;  // ImGui takes a few to answer an event
};

}  // namespace viewer
