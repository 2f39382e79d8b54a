/* A stand-in for your engine: a Vulkan device, three frames in flight and their images. It knows nothing of networks.
 */
#ifndef HOST_ENGINE_H
#define HOST_ENGINE_H

#include <stdbool.h>
#include <vulkan/vulkan_core.h>

enum { FRAMES_IN_FLIGHT = 3, MAX_SUBMISSIONS = 64 };

/* RGBA8, with a mapped buffer through which it is filled or read. */
typedef struct Image {
  VkExtent2D extent;
  VkImage image;
  VkImageView view;
  VkBuffer buffer;
  VkDeviceMemory image_memory, buffer_memory;
  unsigned char* pixels;
} Image;

typedef struct Frame {
  Image scene;  /* sRGB, and sampled */
  Image target; /* sRGB values in a UNORM image, since sRGB formats cannot be storage images */
  VkCommandPool pool;
  VkCommandBuffer buffers[MAX_SUBMISSIONS];
  VkFence finished;
} Frame;

typedef struct Engine {
  VkInstance instance;
  VkPhysicalDevice gpu;
  uint32_t family;
  VkDeviceQueueCreateInfo queue_info;
  VkDeviceCreateInfo device_info; /* what the engine itself needs */
  VkDevice device;
  VkQueue queue;

  Frame frames[FRAMES_IN_FLIGHT];
  unsigned frame_count;
  Frame* frame;             /* that is being recorded */
  VkCommandBuffer commands; /* that is open */
  unsigned submission_count;
  VkSemaphore wait_semaphore; /* for the open command buffer, if any */
  uint64_t wait_value;
} Engine;

/* Prints the message and exits, unless the condition holds. */
void engine_require(bool condition, const char* message);

/* Makes the instance, chooses a GPU and fills in `device_info`. */
void engine_start(Engine* engine);
void engine_create_device(Engine* engine);
void engine_create_frames(Engine* engine, VkExtent2D scene, VkExtent2D target);
/* An engine with several threads takes its queue's lock here. */
VkResult engine_submit(void* engine, const VkSubmitInfo* info, VkFence fence);

/* Waits for the frame FRAMES_IN_FLIGHT before, and draws the scene. A compute shader may then read it, in
 * VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL, and write the target, in VK_IMAGE_LAYOUT_GENERAL. */
void engine_begin_frame(Engine* engine);
/* Submits the open command buffer, which then takes a timeline semaphore to `value`. */
void engine_flush(Engine* engine, VkSemaphore semaphore, uint64_t value);
/* Opens the frame's next command buffer, which will wait until a timeline semaphore reaches `value`. */
VkCommandBuffer engine_continue(Engine* engine, VkSemaphore semaphore, uint64_t value);
/* Reads the target back, where a game would present it. */
void engine_end_frame(Engine* engine);

/* Waits for all frames, and saves the last one's images as PPM files. */
void engine_finish(Engine* engine, const char* scene_path, const char* target_path);
void engine_destroy(Engine* engine);

#endif
