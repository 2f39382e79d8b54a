/* Plain Vulkan 1.2, with one allocation for each resource. */
#include "engine.h"

#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) engine_require((call) >= VK_SUCCESS, #call " failed")

static const VkImageSubresourceRange whole_image = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};

void engine_require(bool condition, const char* message) {
  if (condition) return;
  fprintf(stderr, "error: %s\n", message);
  exit(EXIT_FAILURE);
}

/* A discrete GPU if there is one, or else the first. */
static VkPhysicalDevice choose_gpu(VkInstance instance) {
  VkPhysicalDevice gpus[16];
  uint32_t count = 16;
  CHECK(vkEnumeratePhysicalDevices(instance, &count, gpus));
  engine_require(count > 0, "there is no Vulkan device");
  for (uint32_t index = 0; index < count; ++index) {
    VkPhysicalDeviceProperties properties;
    vkGetPhysicalDeviceProperties(gpus[index], &properties);
    if (properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU) return gpus[index];
  }
  return gpus[0];
}

static uint32_t choose_family(VkPhysicalDevice gpu) {
  VkQueueFamilyProperties families[16];
  uint32_t count = 16;
  vkGetPhysicalDeviceQueueFamilyProperties(gpu, &count, families);
  uint32_t family = 0;
  while (family < count && (families[family].queueFlags & VK_QUEUE_COMPUTE_BIT) == 0) ++family;
  engine_require(family < count, "the device has no compute queue");
  return family;
}

void engine_start(Engine* engine) {
  static const float priority = 1;
  const VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_2};
  const VkInstanceCreateInfo info = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
  *engine = (Engine){0};
  CHECK(vkCreateInstance(&info, NULL, &engine->instance));
  engine->gpu = choose_gpu(engine->instance);
  engine->family = choose_family(engine->gpu);
  engine->queue_info =
      (VkDeviceQueueCreateInfo){VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueFamilyIndex = engine->family,
                                .queueCount = 1, .pQueuePriorities = &priority};
  engine->device_info = (VkDeviceCreateInfo){VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1,
                                             .pQueueCreateInfos = &engine->queue_info};
}

void engine_create_device(Engine* engine) {
  CHECK(vkCreateDevice(engine->gpu, &engine->device_info, NULL, &engine->device));
  vkGetDeviceQueue(engine->device, engine->family, 0, &engine->queue);
}

VkResult engine_submit(void* engine, const VkSubmitInfo* info, VkFence fence) {
  return vkQueueSubmit(((Engine*)engine)->queue, 1, info, fence);
}

static VkDeviceMemory allocate(const Engine* engine, VkMemoryRequirements needs, VkMemoryPropertyFlags flags) {
  VkPhysicalDeviceMemoryProperties memory;
  vkGetPhysicalDeviceMemoryProperties(engine->gpu, &memory);
  VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, .allocationSize = needs.size};
  for (; info.memoryTypeIndex < memory.memoryTypeCount; ++info.memoryTypeIndex) {
    const bool allowed = (needs.memoryTypeBits >> info.memoryTypeIndex & 1) != 0;
    if (allowed && (memory.memoryTypes[info.memoryTypeIndex].propertyFlags & flags) == flags) break;
  }
  engine_require(info.memoryTypeIndex < memory.memoryTypeCount, "the device has no suitable memory");
  VkDeviceMemory allocation;
  CHECK(vkAllocateMemory(engine->device, &info, NULL, &allocation));
  return allocation;
}

static void add_buffer(const Engine* engine, Image* image) {
  const VkBufferCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                   .size = (VkDeviceSize)4 * image->extent.width * image->extent.height,
                                   .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  CHECK(vkCreateBuffer(engine->device, &info, NULL, &image->buffer));
  VkMemoryRequirements needs;
  vkGetBufferMemoryRequirements(engine->device, image->buffer, &needs);
  image->buffer_memory =
      allocate(engine, needs, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
  CHECK(vkBindBufferMemory(engine->device, image->buffer, image->buffer_memory, 0));
  CHECK(vkMapMemory(engine->device, image->buffer_memory, 0, VK_WHOLE_SIZE, 0, (void**)&image->pixels));
}

static Image create_image(const Engine* engine, VkExtent2D extent, VkFormat format, VkImageUsageFlags usage) {
  Image image = {.extent = extent};
  const VkImageCreateInfo info = {.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                                  .imageType = VK_IMAGE_TYPE_2D,
                                  .format = format,
                                  .extent = {extent.width, extent.height, 1},
                                  .mipLevels = 1,
                                  .arrayLayers = 1,
                                  .samples = VK_SAMPLE_COUNT_1_BIT,
                                  .usage = usage};
  CHECK(vkCreateImage(engine->device, &info, NULL, &image.image));
  VkMemoryRequirements needs;
  vkGetImageMemoryRequirements(engine->device, image.image, &needs);
  image.image_memory = allocate(engine, needs, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
  CHECK(vkBindImageMemory(engine->device, image.image, image.image_memory, 0));
  const VkImageViewCreateInfo view = {VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO, .image = image.image,
                                      .viewType = VK_IMAGE_VIEW_TYPE_2D, .format = format,
                                      .subresourceRange = whole_image};
  CHECK(vkCreateImageView(engine->device, &view, NULL, &image.view));
  add_buffer(engine, &image);
  return image;
}

static void destroy_image(VkDevice device, const Image* image) {
  vkDestroyImageView(device, image->view, NULL);
  vkDestroyImage(device, image->image, NULL);
  vkDestroyBuffer(device, image->buffer, NULL);
  vkFreeMemory(device, image->image_memory, NULL);
  vkFreeMemory(device, image->buffer_memory, NULL);
}

void engine_create_frames(Engine* engine, VkExtent2D scene, VkExtent2D target) {
  for (Frame* frame = engine->frames; frame < engine->frames + FRAMES_IN_FLIGHT; ++frame) {
    frame->scene = create_image(engine, scene, VK_FORMAT_R8G8B8A8_SRGB,
                                VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT);
    frame->target = create_image(engine, target, VK_FORMAT_R8G8B8A8_UNORM,
                                 VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT);
    const VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                          .queueFamilyIndex = engine->family};
    CHECK(vkCreateCommandPool(engine->device, &pool, NULL, &frame->pool));
    const VkCommandBufferAllocateInfo buffers = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                                 .commandPool = frame->pool, .commandBufferCount = MAX_SUBMISSIONS};
    CHECK(vkAllocateCommandBuffers(engine->device, &buffers, frame->buffers));
    const VkFenceCreateInfo fence = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO, .flags = VK_FENCE_CREATE_SIGNALED_BIT};
    CHECK(vkCreateFence(engine->device, &fence, NULL, &frame->finished));
  }
}

VkCommandBuffer engine_continue(Engine* engine, VkSemaphore semaphore, uint64_t value) {
  engine_require(engine->submission_count < MAX_SUBMISSIONS, "the frame is split too often");
  engine->commands = engine->frame->buffers[engine->submission_count++];
  engine->wait_semaphore = semaphore;
  engine->wait_value = value;
  const VkCommandBufferBeginInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                         .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  CHECK(vkBeginCommandBuffer(engine->commands, &info));
  return engine->commands;
}

static void submit_commands(Engine* engine, VkSemaphore signal, uint64_t value, VkFence fence) {
  CHECK(vkEndCommandBuffer(engine->commands));
  const uint32_t waits = engine->wait_semaphore != VK_NULL_HANDLE;
  const uint32_t signals = signal != VK_NULL_HANDLE;
  const VkPipelineStageFlags stage = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
  const VkTimelineSemaphoreSubmitInfo values = {.sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                                .waitSemaphoreValueCount = waits,
                                                .pWaitSemaphoreValues = &engine->wait_value,
                                                .signalSemaphoreValueCount = signals,
                                                .pSignalSemaphoreValues = &value};
  const VkSubmitInfo info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                             .pNext = &values,
                             .waitSemaphoreCount = waits,
                             .pWaitSemaphores = &engine->wait_semaphore,
                             .pWaitDstStageMask = &stage,
                             .commandBufferCount = 1,
                             .pCommandBuffers = &engine->commands,
                             .signalSemaphoreCount = signals,
                             .pSignalSemaphores = &signal};
  CHECK(engine_submit(engine, &info, fence));
}

void engine_flush(Engine* engine, VkSemaphore semaphore, uint64_t value) {
  submit_commands(engine, semaphore, value, VK_NULL_HANDLE);
}

/* One use of an image. */
typedef struct Use {
  VkImageLayout layout;
  VkPipelineStageFlags stage;
  VkAccessFlags access;
} Use;

static const Use unused = {VK_IMAGE_LAYOUT_UNDEFINED, VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, 0};
static const Use filled = {VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL, VK_PIPELINE_STAGE_TRANSFER_BIT,
                           VK_ACCESS_TRANSFER_WRITE_BIT};
static const Use sampled = {VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                            VK_ACCESS_SHADER_READ_BIT};
static const Use stored = {VK_IMAGE_LAYOUT_GENERAL, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_WRITE_BIT};
static const Use copied = {VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL, VK_PIPELINE_STAGE_TRANSFER_BIT,
                           VK_ACCESS_TRANSFER_READ_BIT};

static void transition(VkCommandBuffer commands, const Image* image, Use from, Use to) {
  const VkImageMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                                        .srcAccessMask = from.access,
                                        .dstAccessMask = to.access,
                                        .oldLayout = from.layout,
                                        .newLayout = to.layout,
                                        .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                        .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                        .image = image->image,
                                        .subresourceRange = whole_image};
  vkCmdPipelineBarrier(commands, from.stage, to.stage, 0, 0, NULL, 0, NULL, 1, &barrier);
}

static VkBufferImageCopy all_of(const Image* image) {
  return (VkBufferImageCopy){.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
                             .imageExtent = {image->extent.width, image->extent.height, 1}};
}

/* A disc with jagged edges that moves over a gradient. */
static void paint(const Image* image, unsigned frame_number) {
  const int width = (int)image->extent.width;
  const int height = (int)image->extent.height;
  unsigned char* pixel = image->pixels;
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x, pixel += 4) {
      const int across = x - (int)frame_number * 5 % width;
      const int down = y - height / 2;
      const bool inside = 9 * (across * across + down * down) < height * height;
      pixel[0] = inside ? 240 : 30;
      pixel[1] = (unsigned char)(inside ? 170 : 40 + 120 * y / height);
      pixel[2] = (unsigned char)(inside ? 40 : 80 + 150 * x / width);
      pixel[3] = 255;
    }
  }
}

void engine_begin_frame(Engine* engine) {
  Frame* frame = engine->frame = &engine->frames[engine->frame_count % FRAMES_IN_FLIGHT];
  CHECK(vkWaitForFences(engine->device, 1, &frame->finished, VK_TRUE, UINT64_MAX));
  CHECK(vkResetFences(engine->device, 1, &frame->finished));
  CHECK(vkResetCommandPool(engine->device, frame->pool, 0));
  engine->submission_count = 0;
  VkCommandBuffer commands = engine_continue(engine, VK_NULL_HANDLE, 0);

  paint(&frame->scene, engine->frame_count++);
  const VkBufferImageCopy region = all_of(&frame->scene);
  transition(commands, &frame->scene, unused, filled);
  vkCmdCopyBufferToImage(commands, frame->scene.buffer, frame->scene.image, filled.layout, 1, &region);
  transition(commands, &frame->scene, filled, sampled);
  transition(commands, &frame->target, unused, stored);
}

void engine_end_frame(Engine* engine) {
  const Image* target = &engine->frame->target;
  const VkBufferImageCopy region = all_of(target);
  transition(engine->commands, target, stored, copied);
  vkCmdCopyImageToBuffer(engine->commands, target->image, copied.layout, target->buffer, 1, &region);
  const VkMemoryBarrier to_host = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, .srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
                                   .dstAccessMask = VK_ACCESS_HOST_READ_BIT};
  vkCmdPipelineBarrier(engine->commands, copied.stage, VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &to_host, 0, NULL, 0, NULL);
  submit_commands(engine, VK_NULL_HANDLE, 0, engine->frame->finished);
}

static void save(const Image* image, const char* path) {
  FILE* file = fopen(path, "wb");
  engine_require(file != NULL, "a picture cannot be written in this folder");
  fprintf(file, "P6 %u %u 255\n", image->extent.width, image->extent.height);
  for (size_t index = 0; index < (size_t)image->extent.width * image->extent.height; ++index) {
    fwrite(image->pixels + 4 * index, 1, 3, file);
  }
  engine_require(fclose(file) == 0, "a picture could not be written");
}

void engine_finish(Engine* engine, const char* scene_path, const char* target_path) {
  CHECK(vkQueueWaitIdle(engine->queue));
  save(&engine->frame->scene, scene_path);
  save(&engine->frame->target, target_path);
}

void engine_destroy(Engine* engine) {
  for (const Frame* frame = engine->frames; frame < engine->frames + FRAMES_IN_FLIGHT; ++frame) {
    destroy_image(engine->device, &frame->scene);
    destroy_image(engine->device, &frame->target);
    vkDestroyCommandPool(engine->device, frame->pool, NULL);
    vkDestroyFence(engine->device, frame->finished, NULL);
  }
  vkDestroyDevice(engine->device, NULL);
  vkDestroyInstance(engine->instance, NULL);
}
