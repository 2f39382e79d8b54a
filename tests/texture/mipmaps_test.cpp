// Mipmaps of colour, normals and masks, at sizes that do not halve evenly too.
#include "studio/bake/texture/mipmaps.h"

#include <gtest/gtest.h>
#include <glm/geometric.hpp>

#include "render/scene/mip_chain.h"
#include "render/scene/procedural.h"
#include "texture/images.h"

namespace studio {
namespace {

using glm::ivec4;
using render::MipChain;

ivec4 texel_of(const kit::Bytes& rgba, size_t index) {
  const auto at = [&](size_t c) { return static_cast<int>(rgba.at(4 * index + c)); };
  return {at(0), at(1), at(2), at(3)};
}

ivec4 mean_of(const ivec4& one, const ivec4& other, const TexelContent& content) {
  const kit::Image pair = painted(2, 1, [&](uint32_t x, uint32_t) { return x == 0 ? one : other; });
  return texel_of(make_mip_chain(pair, content).levels.at(1), 0);
}

double share_passing(const kit::Bytes& rgba, float cutoff) {
  double passing = 0;
  for (size_t i = 0; i < rgba.size() / 4; ++i) passing += static_cast<float>(texel_of(rgba, i).w) / 255 >= cutoff;
  return 4 * passing / static_cast<double>(rgba.size());
}

TEST(Mipmaps, ColourIsAveragedAsLightAndDataAsItIs) {
  EXPECT_EQ(mean_of({0, 0, 10, 255}, {254, 255, 10, 255}, {TexelContent::kSrgb}), ivec4(187, 188, 10, 255));
  EXPECT_EQ(mean_of({0, 0, 10, 255}, {254, 100, 10, 255}, {TexelContent::kData}), ivec4(127, 50, 10, 255));
}

TEST(Mipmaps, ClearTexelsLendNoColourUnlessAllAreClear) {
  const TexelContent blended{TexelContent::kSrgb, true};
  EXPECT_EQ(mean_of({0, 255, 0, 0}, {200, 0, 0, 254}, blended), ivec4(200, 0, 0, 127));
  EXPECT_EQ(mean_of({0, 90, 0, 0}, {0, 90, 0, 0}, blended), ivec4(0, 90, 0, 0));
  EXPECT_EQ(mean_of({0, 255, 0, 0}, {255, 0, 0, 255}, {TexelContent::kSrgb}), ivec4(188, 188, 0, 255));
}

TEST(Mipmaps, NormalsKeepUnitLength) {
  const ivec4 mean = mean_of({255, 128, 128, 255}, {128, 128, 255, 255}, {TexelContent::kNormal});
  EXPECT_EQ(mean, ivec4(218, 128, 218, 255));
  EXPECT_EQ(mean_of({255, 128, 128, 255}, {0, 127, 127, 255}, {TexelContent::kNormal}), ivec4(128, 128, 255, 255));
}

TEST(Mipmaps, EveryTexelCountsAlikeAtOddSizes) {
  for (const glm::uvec2 size : {glm::uvec2(5, 3), glm::uvec2(1, 15), glm::uvec2(3, 5), glm::uvec2(15, 1)}) {
    for (uint32_t lit = 0; lit < 15; ++lit) {
      const MipChain chain = make_mip_chain(
          painted(size.x, size.y, [&](uint32_t x, uint32_t y) { return ivec4(y * size.x + x == lit ? 255 : 0); }), {});
      ASSERT_EQ(chain.levels.size(), render::level_count(size.x, size.y));
      EXPECT_EQ(texel_of(chain.levels.back(), 0).x, 17) << size.x << " wide, texel " << lit;
    }
  }
}

TEST(Mipmaps, MasksKeepTheirCoverage) {
  const auto wires = [](uint32_t x, uint32_t) { return ivec4(255, 255, 255, x % 4 == 0 ? 255 : 0); };
  const auto specks = [](uint32_t x, uint32_t y) { return ivec4(glm::vec4(255 * render::hash(x, y))); };
  for (const kit::Image& image : {painted(64, 64, wires), painted(77, 45, specks)}) {
    for (const float cutoff : {0.3F, 0.8F, 1.0F}) {
      const MipChain chain = make_mip_chain(image, {TexelContent::kSrgb, true, cutoff});
      const double wanted = share_passing(image.data, cutoff);
      for (const kit::Bytes& level : chain.levels) {
        EXPECT_NEAR(share_passing(level, cutoff), wanted, 2.001 / static_cast<double>(level.size())) << cutoff;
      }
    }
  }
  EXPECT_EQ(share_passing(make_mip_chain(painted(64, 64, wires), {TexelContent::kSrgb, true}).levels[2], 0.3F), 0);
}

TEST(Mipmaps, EnlargingFollowsTheSampler) {
  const kit::Image pair = painted(2, 1, [](uint32_t x, uint32_t) { return ivec4(x == 0 ? 0 : 200); });
  const auto row = [&](const render::Sampler& sampler) {
    const kit::Bytes rgba = enlarge(pair, 4, 1, {}, sampler).data;
    return ivec4(texel_of(rgba, 0).x, texel_of(rgba, 1).x, texel_of(rgba, 2).x, texel_of(rgba, 3).x);
  };
  EXPECT_EQ(row({}), ivec4(50, 50, 150, 150));
  EXPECT_EQ(row({.wrap_u = render::Wrap::Clamp}), ivec4(0, 50, 150, 200));
  EXPECT_EQ(row({.magnify = render::Filter::Nearest}), ivec4(0, 0, 200, 200));
}

}  // namespace
}  // namespace studio
