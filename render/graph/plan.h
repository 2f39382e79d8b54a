// Works out a frame's barriers, and which of its images can share memory. Needs no GPU.
#pragma once

#include <vulkan/vulkan_core.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace render {

// An image or a buffer of one graph.
enum class Resource : uint32_t {};

// An access that writes may read too.
enum class Access : uint8_t {
  ComputeRead,   // of an image, through a sampler
  ComputeWrite,  // of an image, as a storage image
  DrawRead,      // in vertex and fragment shaders
  ColorTarget,
  DepthTarget,
  CopyRead,
  CopyWrite  // a copy, a clear or a buffer's update
};

struct Use {
  Resource resource;
  Access access;
};

enum class Lifetime : uint8_t {
  Scratch,  // from its first use in a frame, which must write it, to its last
  Kept      // between frames too, in memory of its own
};

struct ResourceInfo {
  std::string name;
  Lifetime lifetime = Lifetime::Scratch;
  uint64_t bytes = 0;
};

struct PassUses {
  std::string name;
  std::vector<Use> uses;
};

// What a pass waits for. With no source stage there is nothing.
struct Barrier {
  VkPipelineStageFlags source_stages = 0, target_stages = 0;
  VkAccessFlags source_access = 0, target_access = 0;
  std::vector<Resource> discards;  // scratch images that take over their memory here
};

struct GraphPlan {
  std::vector<Barrier> barriers;             // before each pass
  std::vector<std::vector<Resource>> slots;  // the scratch resources that share each allocation
};

// The passes run in the order given, with a full barrier before the first and after the last. Throws std::logic_error
// if one reads scratch that nothing has written.
GraphPlan plan_graph(std::span<const ResourceInfo> resources, std::span<const PassUses> passes);

}  // namespace render
