// FLIP takes far longer than a shader does, so the search sees only tiles of a large frame.
#include "studio/simplify/pictures.h"

#include <algorithm>
#include <cmath>

#include "kit/metrics/flip.h"
#include "kit/recorder.h"

namespace studio::simplify {
namespace {

constexpr uint32_t kTileSide = 64, kTileColumns = 8, kTileRows = 5;

// Each tile is somewhere in its own cell of a grid over the image.
kit::GpuImage make_mosaic(const kit::Device& device, const kit::GpuImage& image, uint32_t phase) {
  kit::GpuImage mosaic(device, {{kTileColumns * kTileSide, kTileRows * kTileSide}, image.desc().format});
  std::vector<VkImageCopy> copies;
  for (uint32_t tile = 0; tile < kTileColumns * kTileRows; ++tile) {
    const uint32_t column = tile % kTileColumns, row = tile / kTileColumns, scatter = (tile + 41 * phase) * 2654435761U;
    const auto place = [](uint32_t index, uint32_t cell, uint32_t random) {
      return static_cast<int32_t>(index * cell + random % (cell - kTileSide + 1));
    };
    constexpr VkImageSubresourceLayers kLayer{VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1};
    copies.push_back({kLayer,
                      {place(column, image.extent().width / kTileColumns, scatter >> 8),
                       place(row, image.extent().height / kTileRows, scatter >> 20), 0},
                      kLayer,
                      {place(column, kTileSide, 0), place(row, kTileSide, 0), 0},
                      {kTileSide, kTileSide, 1}});
  }
  kit::run_commands(device, [&](VkCommandBuffer commands) {
    device.vk().vkCmdCopyImage(commands, image.handle(), VK_IMAGE_LAYOUT_GENERAL, mosaic.handle(),
                               VK_IMAGE_LAYOUT_GENERAL, static_cast<uint32_t>(copies.size()), copies.data());
  });
  return mosaic;
}

// From those channels, as value * scale + offset.
kit::RgbPlanes planes_of(const Picture& picture, std::array<size_t, 3> channels, float scale, float offset) {
  kit::RgbPlanes planes;
  for (size_t c = 0; c < planes.size(); ++c) {
    planes[c] = kit::Plane(picture.extent.width, picture.extent.height);
    const float* from = picture.rgba.data() + channels[c];
    for (float& value : planes[c].values) {
      value = std::isfinite(*from) ? *from * scale + offset : 0;
      from += 4;
    }
  }
  return planes;
}

struct Spread {
  float least = 0, most = 1;
  size_t bright = 0;  // values past 2
};

Spread spread_of(const kit::RgbPlanes& planes) {
  Spread spread;
  for (const kit::Plane& plane : planes) {
    for (const float value : plane.values) {
      spread = {std::min(spread.least, value), std::max(spread.most, value), spread.bright + (value > 2 ? 1 : 0)};
    }
  }
  return spread;
}

double channels_flip(const Picture& reference, const Picture& test, std::array<size_t, 3> channels,
                     tp_content content) {
  const kit::RgbPlanes plain = planes_of(reference, channels, 1, 0), changed = planes_of(test, channels, 1, 0);
  if (std::ranges::equal(plain, changed, {}, &kit::Plane::values, &kit::Plane::values)) return 0;
  Spread spread = content == TP_CONTENT_NORMAL ? Spread{-1, 1} : spread_of(plain);
  if (content == TP_CONTENT_COLOR) {
    const bool is_hdr = spread.bright * 1000 > plain[0].values.size();
    return kit::mean(is_hdr ? kit::hdr_flip(plain, changed) : kit::ldr_flip(plain, changed));
  }
  const float scale = 1 / (spread.most - spread.least), offset = -spread.least * scale;
  return kit::mean(
      kit::ldr_flip(planes_of(reference, channels, scale, offset), planes_of(test, channels, scale, offset)));
}

}  // namespace

Picture read_picture(const kit::Device& device, const render::FrameImage& image, bool whole, uint32_t phase) {
  const VkExtent2D extent = image.image->extent();
  whole = whole || extent.width < kTileColumns * kTileSide || extent.height < kTileRows * kTileSide;
  const kit::GpuImage mosaic = whole ? kit::GpuImage() : make_mosaic(device, *image.image, phase);
  const kit::GpuImage& source = whole ? *image.image : mosaic;
  return {source.extent(), image.content, image.channels, kit::download_rgba(device, source)};
}

double mean_flip(const Picture& reference, const Picture& test) {
  const std::array<size_t, 3> colors{0, reference.channels > 1 ? 1U : 0U, reference.channels > 2 ? 2U : 0U};
  const double flip = channels_flip(reference, test, colors, reference.content);
  return reference.channels < 4 ? flip : std::max(flip, channels_flip(reference, test, {3, 3, 3}, TP_CONTENT_DATA));
}

}  // namespace studio::simplify
