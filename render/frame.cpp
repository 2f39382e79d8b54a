// Adds images and per-pixel passes to a frame's graph.
#include "render/frame.h"

namespace render {

kit::ComputeShader& ShaderCache::get(std::string_view spirv, const std::vector<uint32_t>& constants) {
  return shaders_.try_emplace({spirv.data(), constants}, device_, spirv, constants).first->second;
}

Frame::Frame(const GpuScene& gpu_scene, const FrameState& frame_state, ShaderCache& cache, VkExtent2D rendered)
    : device(gpu_scene.device()),
      scene(gpu_scene),
      state(frame_state),
      shaders(cache),
      extent(rendered),
      graph(device),
      scene_data(graph.add_external("scene data")),
      samplers_{kit::make_sampler(device, VK_FILTER_NEAREST), kit::make_sampler(device, VK_FILTER_LINEAR),
                kit::make_sampler(device, {.magFilter = VK_FILTER_LINEAR,
                                           .minFilter = VK_FILTER_LINEAR,
                                           .compareEnable = VK_TRUE,
                                           .compareOp = VK_COMPARE_OP_GREATER_OR_EQUAL})} {}

Resource Frame::add_image(std::string name, VkFormat format, VkExtent2D size) {
  return graph.add_image(std::move(name), size.width != 0 ? size : extent, format);
}

kit::Descriptor Frame::describe(const ImageBinding& binding) const {
  const kit::GpuImage& image = graph[binding.image];
  return binding.kind == ImageBinding::Storage ? kit::storage(image)
                                               : kit::sampled(image, samplers_.at(binding.kind).get());
}

std::vector<Use> Frame::uses_of(const std::vector<ImageBinding>& bindings) const {
  std::vector<Use> uses{{scene_data, Access::ComputeRead}};
  for (const ImageBinding& binding : bindings) {
    uses.push_back({binding.image, binding.kind == ImageBinding::Storage ? Access::ComputeWrite : Access::ComputeRead});
  }
  return uses;
}

void Frame::add_pass(const PixelPass& pass) {
  graph.add_pass(pass.name, uses_of(pass.images), [this, pass](kit::Recorder& recorder) {
    kit::Arguments arguments{.push = pass.push ? pass.push() : kit::Push(), .shared = &state.set};
    for (const ImageBinding& binding : pass.images) arguments.descriptors.push_back(describe(binding));
    shaders.get(pass.spirv, pass.constants).run(recorder, arguments, kit::groups_for(pass.extent));
  });
}

}  // namespace render
