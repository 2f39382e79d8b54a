// Block compression on the GPU.
#pragma once

#include <map>

#include "kit/compute.h"
#include "render/scene/scene.h"

namespace studio {

class BlockEncoder {
 public:
  explicit BlockEncoder(const kit::Device& device) : device_(device) {}

  // From 8-bit RGBA to BC1 (of RGB), BC4 (of red), BC5 (of red and green) or BC7. All channels count alike.
  render::MipChain encode(const render::MipChain& plain, render::TexelCoding coding);

 private:
  kit::ComputeShader& shader_for(render::TexelCoding coding);

  const kit::Device& device_;
  std::map<render::TexelCoding, kit::ComputeShader> shaders_;
};

}  // namespace studio
