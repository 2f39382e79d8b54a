// Lays out labelled tiles.
#include "studio/bake/picture.h"

#include <algorithm>

#include "kit/files/srgb.h"
#include "kit/metrics/metrics.h"
#include "render/lettering.h"

namespace studio {
namespace {

constexpr uint32_t kTileSide = 480, kTileGap = 4, kDotSide = 2, kLabelPadding = 5;
constexpr uint32_t kLabelHeight = render::kLetterHeight * kDotSide + 2 * kLabelPadding;

std::byte* pixel_of(kit::Image& picture, size_t x, size_t y) { return &picture.data[(y * picture.width + x) * 3]; }

// Each pixel is the mean of those of the tile that it covers.
void draw_tile(const kit::Image& tile, glm::uvec2 corner, kit::Image& picture) {
  const uint32_t side = std::min(tile.width, tile.height);
  const glm::uvec2 margin = (glm::uvec2(tile.width, tile.height) - side) / 2U;
  for (uint32_t at = 0; at < kTileSide * kTileSide; ++at) {
    const glm::uvec2 place(at % kTileSide, at / kTileSide);
    const glm::uvec2 low = margin + place * side / kTileSide;
    const glm::uvec2 size = glm::max(margin + (place + 1U) * side / kTileSide - low, 1U);
    for (size_t channel = 0; channel < 3; ++channel) {
      uint32_t sum = 0;
      for (uint32_t i = 0; i < size.x * size.y; ++i) {
        sum += std::to_integer<uint32_t>(
            tile.data[((size_t{low.y} + i / size.x) * tile.width + low.x + i % size.x) * 3 + channel]);
      }
      pixel_of(picture, corner.x + place.x, corner.y + place.y)[channel] =
          static_cast<std::byte>(sum / (size.x * size.y));
    }
  }
}

void draw_label(const std::string& label, glm::uvec2 corner, kit::Image& picture) {
  for (const auto& [x, y] : render::letter_dots(label)) {
    const glm::uvec2 place = glm::uvec2(x, y) * kDotSide + kLabelPadding;
    if (place.x + kDotSide > kTileSide) continue;
    for (uint32_t row = 0; row < kDotSide; ++row) {
      std::fill_n(pixel_of(picture, corner.x + place.x, corner.y + place.y + row), 3 * kDotSide, std::byte{255});
    }
  }
}

}  // namespace

PictureTile color_tile(std::string label, const Snapshot& snapshot) {
  static const kit::SrgbTable encode;
  kit::Image image = kit::make_image(snapshot.color[0].width, snapshot.color[0].height, 3, kit::SampleType::U8);
  for (size_t at = 0; at < image.data.size(); ++at)
    image.data[at] = std::byte{encode(snapshot.color[at % 3].values[at / 3])};
  return {std::move(label), std::move(image)};
}

PictureTile error_tile(std::string label, const kit::Plane& errors) {
  return {std::move(label), kit::convert(kit::heat_map(errors), 3, kit::SampleType::U8)};
}

kit::Image draw_report_picture(std::span<const PictureRow> rows) {
  const glm::uvec2 step(kTileSide + kTileGap, kTileSide + kLabelHeight);
  const glm::uvec2 size = step * glm::uvec2(rows[0].tiles.size(), rows.size());
  kit::Image picture = kit::make_image(size.x - kTileGap, size.y, 3, kit::SampleType::U8);
  std::ranges::fill(picture.data, std::byte{26});
  for (size_t y = 0; y < rows.size(); ++y) {
    for (size_t x = 0; x < rows[y].tiles.size(); ++x) {
      const PictureTile& tile = rows[y].tiles[x];
      const glm::uvec2 corner = step * glm::uvec2(x, y);
      draw_label(x == 0 ? rows[y].name + " - " + tile.label : tile.label, corner, picture);
      draw_tile(tile.image, corner + glm::uvec2(0, kLabelHeight), picture);
    }
  }
  return picture;
}

}  // namespace studio
