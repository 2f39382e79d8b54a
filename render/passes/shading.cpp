// Adds the G-buffer, ambient occlusion, lighting and reflections to a frame.
#include "render/passes/shading.h"

#include "embedded/average_comp_spv.h"
#include "embedded/gbuffer_comp_spv.h"
#include "embedded/reflections_comp_spv.h"
#include "embedded/shade_comp_spv.h"
#include "embedded/ssao_comp_spv.h"
#include "render/scene/levels.h"

namespace render {
namespace {

// Two bindings, and then those of gbuffer.glsl.
std::vector<ImageBinding> with_gbuffer(const Frame& frame, Resource face, std::vector<ImageBinding> images) {
  images.insert(images.end(),
                {nearest(frame["albedo"]), nearest(frame["normal"]), nearest(frame["emission"]),
                 nearest(frame["material"]), nearest(face), nearest(frame["depth"]), linear(frame["ao"])});
  return images;
}

}  // namespace

Resource add_gbuffer(Frame& frame, Resource visibility) {
  const auto named = [&](const char* name, tp_content content, uint32_t channels = 3,
                         VkFormat format = VK_FORMAT_R16G16B16A16_SFLOAT) {
    frame.images[name] = {frame.add_image(name, format), content, channels};
    return storage(frame[name]);
  };
  const Resource face = frame.add_image("face");
  frame.add_pass({"gbuffer",
                  embedded::gbuffer_comp_spv,
                  frame.extent,
                  {nearest(visibility), named("albedo", TP_CONTENT_DATA), named("normal", TP_CONTENT_NORMAL),
                   named("emission", TP_CONTENT_COLOR), named("material", TP_CONTENT_DATA), storage(face),
                   named("depth", TP_CONTENT_DATA, 1, VK_FORMAT_R32_SFLOAT),
                   named("motion", TP_CONTENT_DATA, 2, VK_FORMAT_R32G32_SFLOAT)},
                  {},
                  frame.scene.surface_constants({has_impostors(frame.scene.scene())})});
  return face;
}

void add_no_ao(Frame& frame, Resource ao) {
  frame.graph.add_pass("gbuffer", {{ao, Access::CopyWrite}}, [&frame, ao](kit::Recorder& recorder) {
    const VkClearColorValue open{.float32 = {1, 1, 1, 1}};
    const VkImageSubresourceRange whole{VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};
    frame.device.vk().vkCmdClearColorImage(recorder.commands(), frame.graph[ao].handle(), VK_IMAGE_LAYOUT_GENERAL,
                                           &open, 1, &whole);
  });
}

std::array<PixelPass, 2> screen_ao_passes(Frame& frame, Resource face, Resource ao) {
  const Resource noisy = frame.add_image("noisy ao", VK_FORMAT_R32_SFLOAT);
  const ImageBinding depth = nearest(frame["depth"]);
  return {
      {{"ssao", embedded::ssao_comp_spv, frame.extent, {depth, nearest(face), depth, storage(noisy)}, {}, {0}},
       {"ssao", embedded::ssao_comp_spv, frame.extent, {depth, nearest(face), nearest(noisy), storage(ao)}, {}, {1}}}};
}

void add_shading(Frame& frame, Resource face) {
  frame.images["color"] = {frame.add_image("lit"), TP_CONTENT_COLOR};
  std::vector<ImageBinding> images = with_gbuffer(frame, face, frame.shadow_maps);
  images.push_back(storage(frame["color"]));
  frame.add_pass({"shade", embedded::shade_comp_spv, frame.extent, images});
}

void add_reflections(Frame& frame, Resource face) {
  const Resource result = frame.add_image("reflected");
  frame.add_pass({"reflections", embedded::reflections_comp_spv, frame.extent,
                  with_gbuffer(frame, face, {nearest(frame["color"]), storage(result)})});
  frame.images["color"].resource = result;
}

void add_average(Frame& frame, const std::string& name) {
  const VkExtent2D extent = frame.graph.extent(frame[name]);
  const Resource mean = frame.graph.add_image("mean " + name, extent, VK_FORMAT_R32G32B32A32_SFLOAT, Lifetime::Kept);
  frame.add_pass({"average", embedded::average_comp_spv, extent, {nearest(frame[name]), storage(mean)}, [&frame] {
                    return frame.state.sample;
                  }});
  frame.images[name].resource = mean;
}

}  // namespace render
