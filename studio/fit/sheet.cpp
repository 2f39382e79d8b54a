// Draws a fit's sheet.
#include "studio/fit/sheet.h"

#include <fmt/format.h>

#include <algorithm>

#include "kit/files/srgb.h"
#include "render/lettering.h"

namespace studio {
namespace {

constexpr int kGap = 8, kDot = 2, kLine = 11 * kDot, kCurveHeight = 160, kAxisWidth = 6 * 6 * kDot;
constexpr float kDifferenceGain = 4;
const glm::vec3 kPaper(0.1F), kInk(0.9F), kGrid(0.22F);

// Of sRGB codes from 0 to 1.
class Canvas {
 public:
  explicit Canvas(glm::ivec2 size) : size_(size), pixels_(static_cast<size_t>(size.x) * size.y, kPaper) {}

  void fill(glm::ivec2 corner, glm::ivec2 size, const glm::vec3& color) {
    const glm::ivec2 first = glm::max(corner, 0), end = glm::min(corner + size, size_);
    for (int y = first.y; y < end.y; ++y) {
      for (int x = first.x; x < end.x; ++x) pixels_[static_cast<size_t>(y) * size_.x + x] = color;
    }
  }

  void write(glm::ivec2 corner, std::string_view text, const glm::vec3& color = kInk) {
    for (const auto& [x, y] : render::letter_dots(text))
      fill(corner + kDot * glm::ivec2(x, y), glm::ivec2(kDot), color);
  }

  kit::Image image() const {
    return kit::convert(kit::from_floats(size_.x, size_.y, 3, {&pixels_[0].x, pixels_.size() * 3}), 3,
                        kit::SampleType::U8);
  }

 private:
  glm::ivec2 size_;
  std::vector<glm::vec3> pixels_;
};

glm::vec3 encoded(const glm::vec3& light) {
  const glm::vec3 shown = glm::clamp(light, 0.0F, 1.0F);
  return {kit::linear_to_srgb(shown.r), kit::linear_to_srgb(shown.g), kit::linear_to_srgb(shown.b)};
}

// Where the outlines differ, red is mesh without mask and blue is mask without mesh.
glm::vec3 difference(const Target& target, const glm::vec4& render, float gain) {
  const bool on_mask = target.silhouette >= 1, on_mesh = render.a > 0;
  if (target.in_frame > 0 && on_mask != on_mesh) return on_mesh ? glm::vec3(1, 0.2F, 0.2F) : glm::vec3(0.2F, 0.4F, 1);
  if (!on_mesh || target.weight == 0) return glm::vec3(0);
  return kDifferenceGain * glm::abs(encoded(gain * glm::vec3(render)) - encoded(gain * target.color));
}

void draw_match(Canvas& canvas, int top, const Match& match, int size, int zoom) {
  // A photo that fits the display's range is shown as it is, and a brighter one at a middling mean.
  const float gain = std::min(1 / match.scale, 0.7F);
  for (int pixel = 0; pixel < size * size; ++pixel) {
    const Target& target = match.targets[pixel];
    const glm::vec4& render = match.rendering.pixels[pixel];
    const std::array panels{encoded(gain * target.color), encoded(gain * glm::vec3(render)),
                            difference(target, render, gain)};
    for (int panel = 0; panel < 3; ++panel) {
      const glm::ivec2 corner(kGap + panel * (size * zoom + kGap), top);
      canvas.fill(corner + zoom * glm::ivec2(pixel % size, pixel / size), glm::ivec2(zoom), panels[panel]);
    }
  }
}

glm::vec3 stage_color(std::string_view name) {
  return name == "light"      ? glm::vec3(1, 0.8F, 0.3F)
         : name == "material" ? glm::vec3(0.5F, 0.9F, 0.5F)
                              : glm::vec3(0.45F, 0.7F, 1);
}

// On a logarithmic scale, with a line where each stage starts.
void draw_curve(Canvas& canvas, glm::ivec2 corner, int width, std::span<const StageReport> stages) {
  std::vector<float> levels;
  for (const StageReport& stage : stages) {
    for (const float loss : stage.losses) levels.push_back(std::log10(std::max(loss, 1e-4F)));
  }
  if (levels.empty()) return;
  const float low = std::floor(std::ranges::min(levels)), high = std::floor(std::ranges::max(levels)) + 1;
  const auto row = [&](float level) {
    return corner.y + static_cast<int>((high - level) / (high - low) * kCurveHeight);
  };
  const auto column = [&](size_t step) { return corner.x + static_cast<int>(step * width / levels.size()); };
  for (int decade = static_cast<int>(low); decade <= static_cast<int>(high); ++decade) {
    const int y = row(static_cast<float>(decade));
    canvas.fill({corner.x, y}, {width, 1}, kGrid);
    canvas.write({kGap, y - kLine / 3}, fmt::format("{:g}", std::pow(10.0, decade)));
  }
  size_t step = 0;
  std::string_view named;
  for (const StageReport& stage : stages) {
    canvas.fill({column(step), corner.y}, {1, kCurveHeight}, kGrid);
    if (stage.name != named)
      canvas.write({column(step), corner.y + kCurveHeight + kGap}, stage.name, stage_color(stage.name));
    named = stage.name;
    for (size_t within = 0; within < stage.losses.size(); ++within, ++step) {
      const int from = row(levels[within > 0 ? step - 1 : step]), to = row(levels[step]);
      canvas.fill({column(step), std::min(from, to)}, {1, std::abs(to - from) + 2}, stage_color(stage.name));
      canvas.fill({column(step), to}, {column(step + 1) - column(step), 2}, stage_color(stage.name));
    }
  }
  canvas.write({corner.x, corner.y - kLine}, fmt::format("loss over {} steps", levels.size()));
}

}  // namespace

kit::Image make_sheet(const Fit& fit) {
  const auto size = static_cast<int>(fit.size);
  const int zoom = (255 + size) / size, panel = size * zoom + kGap;
  const int width = 3 * panel + kGap, curve_top = 2 * kLine + kGap + static_cast<int>(fit.matches.size()) * panel;
  Canvas canvas({width, curve_top + kCurveHeight + kGap + kLine});
  const std::array<std::string, 3> titles{"photo", "render", fmt::format("difference x{}", kDifferenceGain)};
  for (int index = 0; index < 3; ++index) canvas.write({kGap + index * panel, kGap / 2}, titles[index]);
  for (int row = 0; row < std::ssize(fit.matches); ++row)
    draw_match(canvas, kLine + row * panel, fit.matches[row], size, zoom);
  draw_curve(canvas, {2 * kGap + kAxisWidth, curve_top}, width - 3 * kGap - kAxisWidth, fit.stages);
  return canvas.image();
}

}  // namespace studio
