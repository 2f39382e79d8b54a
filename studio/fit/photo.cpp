// Crops and resamples photos and masks into targets.
#include "studio/fit/photo.h"

#include <algorithm>

namespace studio {
namespace {

using Cell = Crop::Cell;

constexpr float kClipLevel = 0.98F;
constexpr float kWindowMargin = 1.25F;
// Between glTF's camera axes and the differentiable renderer's, both ways.
const glm::mat3 kFlipAxes(1, 0, 0, 0, -1, 0, 0, 0, -1);

void accumulate(Cell& total, const Cell& cell, float share) {
  total.color += share * cell.color;
  total.clipped += share * cell.clipped;
  total.mask += share * cell.mask;
  total.trust += share * cell.trust;
  total.in_frame += share * cell.in_frame;
}

// A box filter from the window of an image of `extent` cells to a square. Outside the image, cells are zero.
template <typename Read>
std::vector<Cell> resample(glm::uvec2 extent, const Window& window, uint32_t side, const Read& read) {
  const float step = window.side / static_cast<float>(side);
  std::vector<Cell> cells(size_t{side} * side);
  for (uint32_t index = 0; index < cells.size(); ++index) {
    const glm::vec2 low = window.corner + step * glm::vec2(index % side, index / side), high = low + step;
    const glm::ivec2 first = glm::max(low, 0.0F), end = glm::min(glm::ceil(high), glm::vec2(extent));
    for (int y = first.y; y < end.y; ++y) {
      for (int x = first.x; x < end.x; ++x) {
        const glm::vec2 overlap = (glm::min(high, glm::vec2(x + 1, y + 1)) - glm::max(low, glm::vec2(x, y))) / step;
        accumulate(cells[index], read(static_cast<size_t>(y) * extent.x + x), overlap.x * overlap.y);
      }
    }
  }
  return cells;
}

bool is_finite(const glm::vec3& color) { return std::isfinite(color.r + color.g + color.b); }

Cell cell_of(const Photo& photo, size_t pixel) {
  const glm::vec3 color = is_finite(photo.color(pixel)) ? glm::max(photo.color(pixel), 0.0F) : glm::vec3(0);
  return {color * photo.gain, photo.clips ? glm::step(kClipLevel, color) : glm::vec3(0),
          photo.mask.empty() ? 1 : photo.mask[pixel], photo.trust.empty() ? 1 : photo.trust[pixel], 1};
}

// A pixel at the mask's edge holds some of the background, so its colour is not used.
bool is_well_inside(std::span<const Cell> cells, uint32_t side, uint32_t x, uint32_t y) {
  const auto mask = [&](uint32_t u, uint32_t v) { return u < side && v < side ? cells[v * side + u].mask : 1; };
  return mask(x, y) > 0.97F && std::min({mask(x - 1, y), mask(x + 1, y), mask(x, y - 1), mask(x, y + 1)}) > 0.4F;
}

}  // namespace

void check_photo(const Photo& photo) {
  const size_t width = photo.size.x;
  for (size_t pixel = 0; pixel < photo.rgba.size() / 4; ++pixel) {
    if (!photo.mask.empty() && !std::isfinite(photo.mask[pixel])) {
      kit::refuse("{}: the mask's pixel ({}, {}) is NaN", photo.mask_name, pixel % width, pixel / width);
    }
    if (!is_finite(photo.color(pixel)) && (photo.mask.empty() || photo.mask[pixel] > 0.5F)) {
      kit::refuse("{}: pixel ({}, {}) is NaN or infinite\n  repair it in the photo", photo.name, pixel % width,
                  pixel / width);
    }
  }
  if (!photo.mask.empty() && *std::ranges::max_element(photo.mask) <= 0.5F) {
    kit::refuse("{}: the mask is empty\n  make it white where the object is, and black elsewhere", photo.mask_name);
  }
}

Window whole_window(glm::uvec2 size) {
  const auto side = static_cast<float>(std::max(size.x, size.y));
  return {glm::floor((glm::vec2(size) - side) / 2.0F), side};
}

Window mask_window(const Photo& photo) {
  if (photo.mask.empty()) return whole_window(photo.size);
  glm::vec2 low(photo.size), high(0);
  for (size_t pixel = 0; pixel < photo.mask.size(); ++pixel) {
    if (photo.mask[pixel] <= 0.5F) continue;
    const glm::vec2 corner(pixel % photo.size.x, pixel / photo.size.x);
    low = glm::min(low, corner);
    high = glm::max(high, corner + 1.0F);
  }
  const float side = std::ceil(kWindowMargin * std::max(high.x - low.x, high.y - low.y)) + 2;
  return {glm::round((low + high - side) / 2.0F), side};
}

View view_of(const Pinhole& camera, const Mesh& mesh, const Window& window) {
  const glm::mat3 rotation = kFlipAxes * glm::transpose(glm::mat3(camera.world_from_camera));
  return {rotation, rotation * (mesh.center - glm::vec3(camera.world_from_camera[3])) / mesh.radius,
          camera.intrinsics.focal / window.side, (camera.intrinsics.principal - window.corner) / window.side};
}

Pinhole camera_of(const View& view, const Mesh& mesh, const Window& window, glm::uvec2 size) {
  Pinhole camera{{size, view.focal * window.side, view.principal * window.side + window.corner},
                 glm::transpose(view.rotation) * kFlipAxes};
  camera.world_from_camera[3] = glm::vec4(mesh.center - view.center * view.rotation * mesh.radius, 1);
  return camera;
}

Crop::Crop(const Photo& photo, const Window& window, uint32_t detail)
    : window_(window),
      side_(window.side > 3.0F * static_cast<float>(detail) ? 2 * detail : static_cast<uint32_t>(window.side)),
      cells_(resample(photo.size, window, side_, [&](size_t pixel) { return cell_of(photo, pixel); })) {
  if (!photo.mask.empty()) find_outline();
}

void Crop::find_outline() {
  const auto add_crossing = [&](glm::uvec2 first, glm::uvec2 step) {
    const glm::uvec2 second = first + step;
    if (std::max(second.x, second.y) == side_) return;
    const Cell &a = cells_[first.y * side_ + first.x], &b = cells_[second.y * side_ + second.x];
    if (std::min(a.in_frame, b.in_frame) < 0.99F || (a.mask > 0.5F) == (b.mask > 0.5F)) return;
    // The two cells' coverage is the length of the inside along the line through them.
    const float along = a.mask > 0.5F ? a.mask + b.mask : 2 - a.mask - b.mask;
    outline_.push_back((glm::vec2(first) + 0.5F + glm::vec2(step) * (along - 0.5F)) / static_cast<float>(side_));
  };
  for (uint32_t index = 0; index < cells_.size(); ++index) {
    add_crossing({index % side_, index / side_}, {1, 0});
    add_crossing({index % side_, index / side_}, {0, 1});
  }
}

// From the fine outline, so that a thin part keeps its place in a coarse target, as it does in the render.
void Crop::add_silhouette(uint32_t size, std::span<Target> targets) const {
  const auto scale = static_cast<float>(size);
  for (const glm::vec2& unit_point : outline_) {
    const glm::vec2 point = unit_point * scale;
    const glm::uvec2 first = glm::max(point - kSilhouetteReach, 0.0F),
                     last = glm::min(point + kSilhouetteReach, scale - 1);
    for (uint32_t y = first.y; y <= last.y; ++y) {
      for (uint32_t x = first.x; x <= last.x; ++x) {
        float& silhouette = targets[y * size + x].silhouette;
        silhouette = std::max(silhouette, soft_silhouette(glm::distance(point, glm::vec2(x, y) + 0.5F)));
      }
    }
  }
  for (uint32_t index = 0; index < targets.size(); ++index) {
    const glm::uvec2 cell = (glm::vec2(index % size, index / size) + 0.5F) / scale * static_cast<float>(side_);
    if (cells_[cell.y * side_ + cell.x].mask > 0.5F) targets[index].silhouette = 1;
  }
}

std::vector<Target> Crop::targets(uint32_t size, float scale) const {
  const std::vector<Cell> cells = resample(glm::uvec2(side_), {.side = static_cast<float>(side_)}, size,
                                           [&](size_t index) { return cells_[index]; });
  std::vector<Target> targets;
  for (const Cell& cell : cells) {
    const auto index = static_cast<uint32_t>(targets.size());
    targets.push_back({.color = cell.color * scale,
                       .weight = is_well_inside(cells, size, index % size, index / size) ? cell.trust : 0,
                       .clipped = glm::step(0.2F, cell.clipped),
                       .in_frame = has_outline() && cell.in_frame > 0.99F ? 1.0F : 0.0F});
  }
  if (has_outline()) add_silhouette(size, targets);
  return targets;
}

float mean_luminance(std::span<const Target> targets) {
  double total = 0, weight = 0;
  for (const Target& target : targets) {
    total += target.weight * luminance(target.color);
    weight += target.weight;
  }
  return weight > 0 ? static_cast<float>(total / weight) : 0;
}

}  // namespace studio
