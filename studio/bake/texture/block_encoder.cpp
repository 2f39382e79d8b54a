// Gathers the 4x4 blocks of each level, and gives each to one thread.
#include "studio/bake/texture/block_encoder.h"

#include <cstring>

#include "embedded/bc1_comp_spv.h"
#include "embedded/bc4_comp_spv.h"
#include "embedded/bc7_comp_spv.h"
#include "render/scene/mip_chain.h"

namespace studio {
namespace {

using render::TexelCoding;

constexpr size_t kPlainBlockBytes = 64;
constexpr size_t kBlocksInSubmit = 1 << 16;  // so that none nears a driver's time limit
constexpr uint32_t kBlocksInGroup = 64;

// As in line_fit.glsl.
struct EncodeConstants {
  VkDeviceAddress texels, blocks;
  uint32_t count, padding;
};

// A block that overhangs its level repeats the texels that it has, so that they count alike.
kit::Bytes gather_blocks(const render::MipChain& plain) {
  kit::Bytes blocks;
  for (size_t level = 0; level < plain.levels.size(); ++level) {
    const uint32_t width = render::level_side(plain.width, level), height = render::level_side(plain.height, level);
    size_t at = blocks.size();
    blocks.resize(at + render::coded_bytes(TexelCoding::Bc7, width, height) / 16 * kPlainBlockBytes);
    for (size_t top = 0; top < height; top += 4) {
      for (size_t left = 0; left < width; left += 4) {
        for (size_t texel = 0; texel < 16; ++texel, at += 4) {
          const size_t x = left + texel % 4 % (width - left), y = top + texel / 4 % (height - top);
          std::memcpy(&blocks[at], &plain.levels[level][(y * width + x) * 4], 4);
        }
      }
    }
  }
  return blocks;
}

}  // namespace

kit::ComputeShader& BlockEncoder::shader_for(TexelCoding coding) {
  const std::string_view spirv = coding == TexelCoding::Bc7   ? embedded::bc7_comp_spv
                                 : coding == TexelCoding::Bc1 ? embedded::bc1_comp_spv
                                                              : embedded::bc4_comp_spv;
  const std::vector<uint32_t> channels{coding == TexelCoding::Bc5 ? 2U : 1U};
  return shaders_.try_emplace(coding, device_, spirv, channels).first->second;
}

render::MipChain BlockEncoder::encode(const render::MipChain& plain, TexelCoding coding) {
  const kit::Bytes texels = gather_blocks(plain);
  const size_t count = texels.size() / kPlainBlockBytes, block_bytes = render::coded_bytes(coding, 4, 4);
  const size_t room = std::min(count, kBlocksInSubmit);
  const kit::Buffer input(device_, room * kPlainBlockBytes, 0, kit::Memory::Upload);
  const kit::Buffer output(device_, room * block_bytes, 0, kit::Memory::Download);
  kit::Bytes blocks(count * block_bytes);
  kit::Recorder recorder(device_);
  for (size_t first = 0; first < count; first += room) {
    const auto some = static_cast<uint32_t>(std::min(room, count - first));
    std::memcpy(input.mapped().data(), &texels[first * kPlainBlockBytes], some * kPlainBlockBytes);
    recorder.begin();
    shader_for(coding).run(recorder, {.push = EncodeConstants{input.address(), output.address(), some}},
                           {(some + kBlocksInGroup - 1) / kBlocksInGroup});
    recorder.submit();
    recorder.wait();
    std::memcpy(&blocks[first * block_bytes], output.mapped().data(), some * block_bytes);
  }

  render::MipChain coded{coding, plain.width, plain.height, plain.srgb};
  const std::byte* next = blocks.data();
  for (size_t level = 0; level < plain.levels.size(); ++level) {
    const size_t bytes =
        render::coded_bytes(coding, render::level_side(plain.width, level), render::level_side(plain.height, level));
    coded.levels.emplace_back(next, next + bytes);
    next += bytes;
  }
  return coded;
}

}  // namespace studio
