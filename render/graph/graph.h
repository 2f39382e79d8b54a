// A frame as a list of passes that say what they use: declared once, compiled, and then recorded every frame.
#pragma once

#include <functional>

#include "kit/recorder.h"
#include "kit/resources.h"
#include "render/graph/plan.h"

namespace render {

// A pass ran between the recorder's timestamp of this index and the one before.
struct PassMark {
  std::string name;
  uint32_t timestamp = 0;
};

class FrameGraph {
 public:
  using Record = std::function<void(kit::Recorder&)>;

  explicit FrameGraph(const kit::Device& device) : device_(device) {}

  // Its usage follows from the passes. A kept image of colours starts as zeros.
  Resource add_image(std::string name, VkExtent2D extent, VkFormat format, Lifetime lifetime = Lifetime::Scratch);
  // Stands for memory that the caller owns, such as a buffer, so that its uses are ordered.
  Resource add_external(std::string name);
  // Neighbouring passes of one name are timed together. A pass orders its own commands.
  void add_pass(std::string name, std::vector<Use> uses, Record record);
  // Makes a scratch image a kept one.
  void keep(Resource image);

  size_t pass_count() const { return passes_.size(); }
  VkExtent2D extent(Resource image) const;

  // Allocates the images. Blocks.
  void compile();
  // After compile().
  const kit::GpuImage& operator[](Resource image) const;
  // Records the first `count` passes, between full barriers.
  std::vector<PassMark> record(kit::Recorder& recorder, size_t count) const;

 private:
  void record_barrier(VkCommandBuffer commands, const Barrier& barrier) const;
  void allocate_kept();

  const kit::Device& device_;
  std::vector<ResourceInfo> resources_;
  std::vector<kit::ImageDesc> descs_;  // for each resource; an external one has no format
  std::vector<kit::GpuImage> images_;
  std::vector<PassUses> passes_;
  std::vector<Record> records_;
  GraphPlan plan_;
};

}  // namespace render
