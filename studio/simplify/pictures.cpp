// FLIP takes far longer than a shader does, so the search sees only tiles of a large frame.
#include "studio/simplify/pictures.h"

#include <algorithm>
#include <cmath>

#include "kit/metrics/flip.h"
#include "kit/recorder.h"

namespace studio::simplify {
namespace {

constexpr uint32_t kTileSide = 64, kTileColumns = 8, kTileRows = 5;
constexpr uint32_t kTileCount = kTileColumns * kTileRows;

uint32_t scatter_of(uint32_t tile, uint32_t phase) { return (tile + 41 * phase) * 2654435761U; }

VkOffset2D offset_at(uint32_t x, uint32_t y) { return {static_cast<int32_t>(x), static_cast<int32_t>(y)}; }

// Each is somewhere in its own cell of a grid over the image.
Excerpt tiles_all_over(VkExtent2D extent, uint32_t phase) {
  const auto place = [](uint32_t index, uint32_t cell, uint32_t random) {
    return index * cell + random % (cell - kTileSide + 1);
  };
  Excerpt excerpt;
  for (uint32_t tile = 0; tile < kTileCount; ++tile) {
    const uint32_t scatter = scatter_of(tile, phase);
    excerpt.tiles.push_back(offset_at(place(tile % kTileColumns, extent.width / kTileColumns, scatter >> 8),
                                      place(tile / kTileColumns, extent.height / kTileRows, scatter >> 20)));
  }
  return excerpt;
}

// The image is cut into squares. Those with pixels that count are taken, or if they are too many, one from each run.
Excerpt tiles_over(VkExtent2D extent, const PixelMask& counted, uint32_t phase) {
  const uint32_t across = (extent.width + kTileSide - 1) / kTileSide;
  std::vector<bool> is_used(size_t{across} * ((extent.height + kTileSide - 1) / kTileSide));
  for (size_t at = 0; at < counted.size(); ++at) {
    if (counted[at]) is_used[at / extent.width / kTileSide * across + at % extent.width / kTileSide] = true;
  }
  std::vector<uint32_t> squares;
  for (uint32_t square = 0; square < is_used.size(); ++square) {
    if (is_used[square]) squares.push_back(square);
  }
  constexpr size_t kMosaicWidth = size_t{kTileColumns} * kTileSide;
  Excerpt excerpt{std::vector<VkOffset2D>(kTileCount), PixelMask(kMosaicWidth * kTileRows * kTileSide)};
  const size_t taken = std::min<size_t>(squares.size(), kTileCount);
  for (uint32_t tile = 0; tile < taken; ++tile) {
    const size_t first = tile * squares.size() / taken, end = (tile + 1) * squares.size() / taken;
    const uint32_t square = squares[first + (scatter_of(tile, phase) >> 8) % (end - first)];
    const uint32_t left = square % across * kTileSide, top = square / across * kTileSide;
    // At the image's edge a tile is moved in, and what it then has of another square does not count.
    const uint32_t from_x = std::min(left, extent.width - kTileSide), from_y = std::min(top, extent.height - kTileSide);
    excerpt.tiles[tile] = offset_at(from_x, from_y);
    const size_t corner = (tile / kTileColumns * kMosaicWidth + tile % kTileColumns) * kTileSide;
    for (size_t y = top - from_y; y < kTileSide; ++y) {
      for (size_t x = left - from_x; x < kTileSide; ++x)
        excerpt.counted[corner + y * kMosaicWidth + x] = counted[(from_y + y) * extent.width + from_x + x];
    }
  }
  return excerpt;
}

kit::GpuImage make_mosaic(const kit::Device& device, const kit::GpuImage& image, std::span<const VkOffset2D> tiles) {
  kit::GpuImage mosaic(device, {{kTileColumns * kTileSide, kTileRows * kTileSide}, image.desc().format});
  std::vector<VkImageCopy> copies;
  for (uint32_t tile = 0; tile < tiles.size(); ++tile) {
    constexpr VkImageSubresourceLayers kLayer{VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1};
    const VkOffset2D to = offset_at(tile % kTileColumns * kTileSide, tile / kTileColumns * kTileSide);
    copies.push_back({kLayer, {tiles[tile].x, tiles[tile].y, 0}, kLayer, {to.x, to.y, 0}, {kTileSide, kTileSide, 1}});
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

double mean_where(const kit::Plane& errors, const PixelMask& counted) {
  if (counted.empty()) return kit::mean(errors);
  double sum = 0;
  for (size_t at = 0; at < counted.size(); ++at) sum += counted[at] ? errors.values[at] : 0;
  return sum / static_cast<double>(std::ranges::count(counted, true));
}

double channels_flip(const Picture& reference, const Picture& test, std::array<size_t, 3> channels, tp_content content,
                     const PixelMask& counted) {
  const kit::RgbPlanes plain = planes_of(reference, channels, 1, 0), changed = planes_of(test, channels, 1, 0);
  if (std::ranges::equal(plain, changed, {}, &kit::Plane::values, &kit::Plane::values)) return 0;
  Spread spread = content == TP_CONTENT_NORMAL ? Spread{-1, 1} : spread_of(plain);
  if (content == TP_CONTENT_COLOR) {
    const bool is_hdr = spread.bright * 1000 > plain[0].values.size();
    return mean_where(is_hdr ? kit::hdr_flip(plain, changed) : kit::ldr_flip(plain, changed), counted);
  }
  const float scale = 1 / (spread.most - spread.least), offset = -spread.least * scale;
  return mean_where(
      kit::ldr_flip(planes_of(reference, channels, scale, offset), planes_of(test, channels, scale, offset)), counted);
}

}  // namespace

Excerpt choose_excerpt(VkExtent2D extent, const PixelMask& counted, bool whole, uint32_t phase) {
  if (whole || extent.width < kTileColumns * kTileSide || extent.height < kTileRows * kTileSide) return {{}, counted};
  return counted.empty() ? tiles_all_over(extent, phase) : tiles_over(extent, counted, phase);
}

Picture read_picture(const kit::Device& device, const render::FrameImage& image, const Excerpt& excerpt) {
  const bool whole = excerpt.tiles.empty();
  const kit::GpuImage mosaic = whole ? kit::GpuImage() : make_mosaic(device, *image.image, excerpt.tiles);
  const kit::GpuImage& source = whole ? *image.image : mosaic;
  return {source.extent(), image.content, image.channels, kit::download_rgba(device, source)};
}

double mean_flip(const Picture& reference, const Picture& test, const PixelMask& counted) {
  const std::array<size_t, 3> colors{0, reference.channels > 1 ? 1U : 0U, reference.channels > 2 ? 2U : 0U};
  const double flip = channels_flip(reference, test, colors, reference.content, counted);
  return reference.channels < 4 ? flip
                                : std::max(flip, channels_flip(reference, test, {3, 3, 3}, TP_CONTENT_DATA, counted));
}

}  // namespace studio::simplify
