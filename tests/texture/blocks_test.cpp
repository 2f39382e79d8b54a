// Block compression and DDS files, against the driver's decoder.
#include <random>

#include "render/frames.h"
#include "render/scene/dds.h"
#include "render/scene/mip_chain.h"
#include "studio/bake/texture/block_encoder.h"
#include "studio/bake/texture/mipmaps.h"
#include "studio/bake/texture/texel_error.h"
#include "texture/images.h"

namespace render {
namespace {

using Blocks = Frames;

MipChain random_chain(TexelCoding coding, uint32_t width, uint32_t height) {
  std::mt19937 random(1);
  MipChain chain{coding, width, height};
  for (size_t level = 0; level < level_count(width, height); ++level) {
    kit::Bytes& bytes =
        chain.levels.emplace_back(coded_bytes(coding, level_side(width, level), level_side(height, level)));
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
    // Each of BC7's modes as often as the others.
    for (size_t at = 0; coding == TexelCoding::Bc7 && at < bytes.size(); at += 16) {
      bytes[at] = (bytes[at] | std::byte{1}) << at / 16 % 8;
    }
  }
  return chain;
}

std::vector<float> decoded_by_driver(const kit::Device& device, const MipChain& chain, VkFormat format) {
  const kit::GpuImage coded(device, {{chain.width, chain.height}, format, VK_IMAGE_USAGE_SAMPLED_BIT});
  const kit::GpuImage plain(device, {coded.extent(), VK_FORMAT_R8G8B8A8_UNORM});
  kit::upload(device, coded, chain.levels[0]);
  const VkImageSubresourceLayers all{VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1};
  const VkOffset3D corner{static_cast<int32_t>(chain.width), static_cast<int32_t>(chain.height), 1};
  const VkImageBlit blit{all, {{}, corner}, all, {{}, corner}};
  kit::run_commands(device, [&](VkCommandBuffer commands) {
    device.vk().vkCmdBlitImage(commands, coded.handle(), VK_IMAGE_LAYOUT_GENERAL, plain.handle(),
                               VK_IMAGE_LAYOUT_GENERAL, 1, &blit, VK_FILTER_NEAREST);
  });
  return kit::download_rgba(device, plain);
}

// BC7 is exact. Hardware may round the steps of the others in its own way, and does by up to 3% of their span.
TEST_F(Blocks, TheDecoderAgreesWithTheDriverOnRandomBits) {
  for (const auto& [coding, format] : {std::pair{TexelCoding::Bc1, VK_FORMAT_BC1_RGBA_UNORM_BLOCK},
                                       {TexelCoding::Bc3, VK_FORMAT_BC3_UNORM_BLOCK},
                                       {TexelCoding::Bc4, VK_FORMAT_BC4_UNORM_BLOCK},
                                       {TexelCoding::Bc5, VK_FORMAT_BC5_UNORM_BLOCK},
                                       {TexelCoding::Bc7, VK_FORMAT_BC7_UNORM_BLOCK}}) {
    const MipChain chain = random_chain(coding, 253, 190);
    const std::vector<float> ours = kit::to_floats(decode_level(chain, 0));
    const std::vector<float> theirs = decoded_by_driver(device(), chain, format);
    float worst = 0;
    for (size_t i = 0; i < ours.size(); ++i) worst = std::max(worst, std::abs(ours[i] - theirs[i]));
    EXPECT_LE(worst, coding == TexelCoding::Bc7 ? 1e-4F : 0.035F) << format;
  }
}

TEST_F(Blocks, FlatColoursAndTinyImagesSurvive) {
  studio::BlockEncoder encoder(device());
  const auto flat = [](uint32_t x, uint32_t y) {
    return glm::ivec4(x / 4, 255 - x / 4, (x / 4 * 7 + y / 4) % 256, 255);
  };
  const auto ramp = [](uint32_t x, uint32_t y) { return glm::ivec4(100 + x + y, 90 + x + y, 80 + x + y, 255); };
  const auto psnr = [&](const kit::Image& image, TexelCoding coding, std::vector<uint32_t> components) {
    const MipChain plain = studio::make_mip_chain(image, {});
    return studio::measure_error(plain, encoder.encode(plain, coding), components).first_level.psnr();
  };
  for (const kit::Image& image : {studio::painted(1024, 8, flat), studio::painted(1, 1, ramp),
                                  studio::painted(5, 3, ramp), studio::painted(1, 9, ramp)}) {
    EXPECT_GT(psnr(image, TexelCoding::Bc1, {0, 1, 2}), image.width == 1024 ? 50 : 42) << image.width;
    EXPECT_EQ(psnr(image, TexelCoding::Bc4, {0}), 100) << image.width;
    EXPECT_EQ(psnr(image, TexelCoding::Bc5, {0, 1}), 100) << image.width;
    EXPECT_GT(psnr(image, TexelCoding::Bc7, {0, 1, 2, 3}), 52) << image.width;
  }
}

TEST_F(Blocks, TheyStayCompressedUnlessTheDeviceLacksThem) {
  add_square(textured(kBaseColorMap, 1, {1, 1, 1, 1}));
  scene.materials[0].textures[kBaseColorMap]->chain = 0;
  scene.chains = {random_chain(TexelCoding::Bc7, 8, 8)};
  const GpuScene compressed(device(), scene);
  EXPECT_EQ(compressed.texture_bytes(), 16U * (4 + 1 + 1 + 1));
  EXPECT_TRUE(compressed.scene().warnings.empty());

  const kit::Device bare({.validation = true, .minimal_features = true});
  const GpuScene expanded(bare, scene);
  EXPECT_EQ(expanded.texture_bytes(), 4U * (64 + 16 + 4 + 1));
  EXPECT_EQ(expanded.scene().warnings.size(), 1U);
}

TEST(Dds, EveryCodingComesBack) {
  for (size_t coding = 0; coding < kTexelCodingNames.size(); ++coding) {
    const MipChain chain = random_chain(static_cast<TexelCoding>(coding), 13, 6);
    const MipChain again = decode_dds(encode_dds(chain)).value();
    EXPECT_EQ(std::tie(again.coding, again.width, again.height, again.levels),
              std::tie(chain.coding, chain.width, chain.height, chain.levels));
  }
}

TEST(Dds, DamageIsRefusedAndOtherKindsArePassedOver) {
  const kit::Bytes file = encode_dds(random_chain(TexelCoding::Bc7, 8, 8));
  for (size_t length = 0; length < file.size(); ++length) {
    EXPECT_THROW(decode_dds(std::span(file).first(length)), kit::InputError) << length;
  }
  const auto with = [&](size_t at, uint8_t value) {
    kit::Bytes changed = file;
    changed[at] = std::byte{value};
    return decode_dds(changed);
  };
  EXPECT_THROW(with(16, 0), kit::InputError);    // no width
  EXPECT_THROW(with(19, 255), kit::InputError);  // a huge one
  EXPECT_THROW(with(28, 5), kit::InputError);    // too many levels
  EXPECT_FALSE(with(128, 95));                   // BC6H
  EXPECT_FALSE(with(113, 2));                    // a cube
  EXPECT_FALSE(with(140, 2));                    // an array
}

}  // namespace
}  // namespace render
