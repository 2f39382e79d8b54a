// Adds anti-aliasing, exposure, bloom and tone mapping to a frame.
#include "render/passes/post.h"

#include <algorithm>
#include <cmath>

#include "embedded/bloom_comp_spv.h"
#include "embedded/exposure_comp_spv.h"
#include "embedded/taa_comp_spv.h"
#include "embedded/tone_map_comp_spv.h"

namespace render {
namespace {

// A new image like `level`, with `other` blurred and mixed in.
Resource add_bloom_step(Frame& frame, Resource other, Resource level, VkExtent2D extent,
                        std::function<kit::Push()> share) {
  const Resource result = frame.add_image("bloom", VK_FORMAT_R16G16B16A16_SFLOAT, extent);
  frame.add_pass(
      {"bloom", embedded::bloom_comp_spv, extent, {linear(other), nearest(level), storage(result)}, std::move(share)});
  return result;
}

}  // namespace

void add_taa(Frame& frame) {
  static constexpr float kLeastShare = 0.08F;
  const Resource history =
      frame.graph.add_image("taa history", frame.extent, VK_FORMAT_R16G16B16A16_SFLOAT, Lifetime::Kept);
  const Resource result = frame.add_image("taa");
  frame.add_pass(
      {"taa",
       embedded::taa_comp_spv,
       frame.extent,
       {nearest(frame["color"]), linear(history), nearest(frame["motion"]), nearest(frame["depth"]), storage(result)},
       [&frame] { return std::max(1 / static_cast<float>(frame.state.age + 1), kLeastShare); }});
  frame.graph.add_pass("taa", {{result, Access::CopyRead}, {history, Access::CopyWrite}},
                       [&frame, result, history](kit::Recorder& recorder) {
                         constexpr VkImageSubresourceLayers kColor{VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1};
                         const VkImageCopy whole{kColor, {}, kColor, {}, {frame.extent.width, frame.extent.height, 1}};
                         frame.device.vk().vkCmdCopyImage(recorder.commands(), frame.graph[result].handle(),
                                                          VK_IMAGE_LAYOUT_GENERAL, frame.graph[history].handle(),
                                                          VK_IMAGE_LAYOUT_GENERAL, 1, &whole);
                       });
  frame.images["color"].resource = result;
}

Resource add_exposure(Frame& frame) {
  constexpr float kAdaptationSeconds = 0.5F;
  const Resource stops = frame.graph.add_image("exposure", {1, 1}, VK_FORMAT_R32_SFLOAT, Lifetime::Kept);
  if (!frame.state.settings.auto_exposure) return stops;
  frame.add_pass({"exposure", embedded::exposure_comp_spv, {1, 1}, {linear(frame["color"]), storage(stops)}, [&frame] {
                    return frame.state.reset ? 1 : 1 - std::exp(-frame.state.shot.seconds / kAdaptationSeconds);
                  }});
  return stops;
}

void add_bloom(Frame& frame) {
  constexpr uint32_t kLeastSide = 16;
  static constexpr float kWiderShare = 0.6F;  // that each level takes from those below it
  std::vector<Resource> levels{frame["color"]};
  VkExtent2D extent = frame.graph.extent(levels[0]);
  do {
    extent = {(extent.width + 1) / 2, (extent.height + 1) / 2};
    levels.push_back(add_bloom_step(frame, levels.back(), levels.back(), extent, [] { return 1.0F; }));
  } while (std::min(extent.width, extent.height) >= kLeastSide);

  Resource glow = levels.back();
  for (size_t level = levels.size() - 1; level-- > 0;) {
    glow = add_bloom_step(frame, glow, levels[level], frame.graph.extent(levels[level]),
                          [&frame, level] { return level == 0 ? frame.state.settings.bloom_strength : kWiderShare; });
  }
  frame.images["color"].resource = glow;
}

void add_tone_map(Frame& frame, Resource stops) {
  struct Choice {
    float stops;
    uint32_t tone_mapper;
  };
  const VkExtent2D extent = frame.graph.extent(frame["color"]);
  const Resource result = frame.add_image("tone mapped", VK_FORMAT_R16G16B16A16_SFLOAT, extent);
  frame.add_pass({"tone map",
                  embedded::tone_map_comp_spv,
                  extent,
                  {nearest(frame["color"]), nearest(stops), storage(result)},
                  [&settings = frame.state.settings] {
                    return Choice{settings.exposure, static_cast<uint32_t>(settings.tone_mapper)};
                  }});
  frame.images["color"].resource = result;
}

}  // namespace render
