// Joins GLFW, Vulkan and Dear ImGui.
#include "apps/viewer/window/window.h"

#include <GLFW/glfw3.h>
#include <imgui_impl_glfw.h>
#include <imgui_impl_vulkan.h>
#include <imgui_internal.h>
#include <implot.h>

#include <algorithm>
#include <utility>

#include "apps/viewer/window/widgets.h"
#include "base/error.h"
#include "kit/compute.h"

namespace viewer {
namespace {

using tensorpass::ErrorCode;

constexpr int kFramesPerEvent = 2;

[[noreturn]] void fail_to(const char* action, const char* remedy) {
  const char* reason = nullptr;
  glfwGetError(&reason);
  const std::string message =
      fmt::format("cannot {}: {}\n  {}", action, reason != nullptr ? reason : "no reason was given", remedy);
  glfwTerminate();
  throw tensorpass::Error(ErrorCode::Unavailable, message);
}

std::shared_ptr<GLFWwindow> open_window(glm::uvec2 size) {
  constexpr const char* kRemedy = "the viewer needs a display; `tensorpass render` and `compare` need none";
  glfwInitVulkanLoader(vkGetInstanceProcAddr);
  if (glfwInit() == GLFW_FALSE) fail_to("open a window", kRemedy);
  uint32_t count = 0;
  if (glfwGetRequiredInstanceExtensions(&count) == nullptr) fail_to("draw in a window", "install a Vulkan driver");
  glfwWindowHint(GLFW_CLIENT_API, GLFW_NO_API);
  glfwWindowHint(GLFW_SCALE_TO_MONITOR, GLFW_TRUE);
  GLFWwindow* window =
      glfwCreateWindow(static_cast<int>(size.x), static_cast<int>(size.y), "tensorpass", nullptr, nullptr);
  if (window == nullptr) fail_to("open a window", kRemedy);
  return {window, [](GLFWwindow*) { glfwTerminate(); }};
}

kit::DeviceOptions device_options() {
  uint32_t count = 0;
  const char** extensions = glfwGetRequiredInstanceExtensions(&count);
  return {.backends = "cpu",  // which asks the least of the device; no pass runs here
          .instance_extensions = {extensions, extensions + count},
          .device_extensions = {VK_KHR_SWAPCHAIN_EXTENSION_NAME},
          .cache_directory = ""};
}

VkExtent2D framebuffer_size(GLFWwindow* window) {
  int width = 0, height = 0;
  glfwGetFramebufferSize(window, &width, &height);
  return {static_cast<uint32_t>(width), static_cast<uint32_t>(height)};
}

bool is_hidden(GLFWwindow* window) {
  const VkExtent2D size = framebuffer_size(window);
  return size.width == 0 || size.height == 0 || glfwGetWindowAttrib(window, GLFW_ICONIFIED) == GLFW_TRUE;
}

}  // namespace

Window::Window(glm::uvec2 size)
    : window_(open_window(size)),
      device_(device_options()),
      swapchain_(device_, window_.get()),
      sampler_(kit::make_sampler(device_, VK_FILTER_LINEAR)),
      recorder_(device_),
      frames_owed_(kFramesPerEvent) {
  if (device_.properties().apiVersion < VK_API_VERSION_1_3) {
    tensorpass::fail(ErrorCode::Unavailable, "{}: the viewer needs Vulkan 1.3\n  update the driver",
                     device_.properties().deviceName);
  }
  glfwSetWindowUserPointer(window_.get(), this);
  glfwSetDropCallback(window_.get(), [](GLFWwindow* window, int count, const char** paths) {
    std::vector<std::string>& dropped = static_cast<Window*>(glfwGetWindowUserPointer(window))->dropped_;
    dropped.insert(dropped.end(), paths, paths + count);
  });
  start_imgui();
}

void Window::start_imgui() {
  ImGui::CreateContext();
  ImPlot::CreateContext();
  ImGui::GetIO().IniFilename = nullptr;
  ImGui_ImplGlfw_InitForVulkan(window_.get(), true);
  apply_style(ImGui_ImplGlfw_GetContentScaleForWindow(window_.get()));
  ImGui_ImplVulkan_InitInfo info{
      .ApiVersion = VK_API_VERSION_1_3,
      .Instance = device_.instance(),
      .PhysicalDevice = device_.physical(),
      .Device = device_.handle(),
      .QueueFamily = device_.queue_family(),
      .Queue = swapchain_.queue(),
      .DescriptorPoolSize = 2 * IMGUI_IMPL_VULKAN_MINIMUM_IMAGE_SAMPLER_POOL_SIZE,
      .MinImageCount = 2,
      .ImageCount = 2,
      .UseDynamicRendering = true,
      .PipelineRenderingCreateInfo = {.sType = VK_STRUCTURE_TYPE_PIPELINE_RENDERING_CREATE_INFO,
                                      .colorAttachmentCount = 1,
                                      .pColorAttachmentFormats = &swapchain_.format()},
      .CheckVkResultFn = [](VkResult result) { kit::check_vulkan(result, "draw the window"); }};
  ImGui_ImplVulkan_Init(&info);
}

Window::~Window() {
  vkQueueWaitIdle(swapchain_.queue());
  ImGui_ImplVulkan_Shutdown();
  ImGui_ImplGlfw_Shutdown();
  ImPlot::DestroyContext();
  ImGui::DestroyContext();
}

void Window::wake() { glfwPostEmptyEvent(); }

bool Window::begin_frame(std::optional<double> patience) {
  if (frames_owed_ > 0 || patience == 0.0) {
    glfwPollEvents();
  } else if (patience) {
    glfwWaitEventsTimeout(*patience);
  } else {
    glfwWaitEvents();
  }
  while (is_hidden(window_.get()) && glfwWindowShouldClose(window_.get()) == GLFW_FALSE) glfwWaitEvents();
  if (glfwWindowShouldClose(window_.get()) == GLFW_TRUE) {
    glfwHideWindow(window_.get());  // the caller may have a while to wait for its other threads
    return false;
  }
  recorder_.begin();
  ImGui_ImplVulkan_NewFrame();
  ImGui_ImplGlfw_NewFrame();
  ImGui::NewFrame();
  frames_owed_ = ImGui::GetCurrentContext()->InputEventsTrail.empty() ? std::max(frames_owed_ - 1, 0) : kFramesPerEvent;
  return true;
}

void Window::end_frame() {
  ImGui::Render();
  const ImDrawData& data = *ImGui::GetDrawData();
  const VkExtent2D size{static_cast<uint32_t>(data.DisplaySize.x * data.FramebufferScale.x),
                        static_cast<uint32_t>(data.DisplaySize.y * data.FramebufferScale.y)};
  const auto draw = [](VkCommandBuffer commands) { ImGui_ImplVulkan_RenderDrawData(ImGui::GetDrawData(), commands); };
  if (!swapchain_.present(recorder_, size, draw)) frames_owed_ = kFramesPerEvent;
}

ImTextureID Window::texture(size_t slot, const std::shared_ptr<const kit::Image>& image) {
  Texture& texture = textures_[slot];
  if (texture.image.extent().width != image->width || texture.image.extent().height != image->height) {
    kit::GpuImage gpu_image(device_,
                            {{image->width, image->height}, VK_FORMAT_R8G8B8A8_UNORM, VK_IMAGE_USAGE_SAMPLED_BIT});
    texture.staging = {device_, image->data.size(), 0, kit::Memory::Upload};
    if (texture.set != VK_NULL_HANDLE) ImGui_ImplVulkan_RemoveTexture(texture.set);
    texture.image = std::move(gpu_image);
    texture.set = ImGui_ImplVulkan_AddTexture(sampler_.get(), texture.image.view(), VK_IMAGE_LAYOUT_GENERAL);
  }
  if (std::exchange(texture.source, image) != image) {
    std::ranges::copy(image->data, texture.staging.mapped().begin());
    kit::record_copy(device_, recorder_.commands(), texture.staging, texture.image);
  }
  return reinterpret_cast<ImTextureID>(texture.set);
}

void Window::set_title(const std::string& title) {
  if (std::exchange(title_, title) != title) glfwSetWindowTitle(window_.get(), title.c_str());
}

}  // namespace viewer
