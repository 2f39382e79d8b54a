// Compares a composite's depth with the ground, and its matte with what was drawn.
#include "apps/composite_checks.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/median.h"
#include "studio/fit/depth_probe.h"

namespace app {
namespace {

constexpr float kGrossDepthRatio = 2;
// Depth agrees with the ground if this share of it is this near, whatever stands on the ground's point.
constexpr float kLeastOnGround = 0.1F, kOnGroundTolerance = 0.1F;

bool has_red_above(const kit::Device& device, const render::FrameImage& image, float least) {
  const std::vector<float> rgba = kit::download_rgba(device, *image.image);
  for (size_t at = 0; at < rgba.size(); at += 4) {
    if (rgba[at] > least) return true;
  }
  return false;
}

}  // namespace

void warn_of_depth_off_the_ground(const FootageOptions& options, const Footage& footage) {
  const studio::LightFile& file = footage.light_file();
  if (!footage.backdrop().depth || !file.ground) return;
  const studio::Pinhole& camera = footage.backdrop().camera;
  const studio::DepthMap depth = footage.registered_depth();
  const studio::DepthMap ground = studio::depth_of_ground(camera, file.ground->point.y, 64);
  const glm::vec3 seen = glm::inverse(camera.world_from_camera) * glm::vec4(file.ground->point, 1);
  const glm::vec2 spot = camera.intrinsics.pixel_of(seen) / glm::vec2(camera.intrinsics.size);

  std::vector<float> ratios, at_spot;
  for (uint32_t index = 0; index < ground.metres.size(); ++index) {
    const glm::vec2 uv = (glm::vec2(index % ground.size.x, index / ground.size.x) + 0.5F) / glm::vec2(ground.size);
    const float ratio = depth.at(uv * glm::vec2(depth.size)) / ground.metres[index];
    if (!std::isnormal(ratio)) continue;
    ratios.push_back(ratio);
    if (seen.z < 0 && glm::distance(uv, spot) < 0.05F) at_spot.push_back(ratio);
  }
  const auto on_ground =
      std::ranges::count_if(ratios, [](float ratio) { return std::abs(ratio - 1) < kOnGroundTolerance; });
  if (static_cast<float>(on_ground) >= kLeastOnGround * static_cast<float>(ratios.size())) return;
  const float ratio = tensorpass::median(at_spot.empty() ? ratios : at_spot);
  if (std::max(ratio, 1 / ratio) < kGrossDepthRatio) return;
  fmt::print(stderr,
             "warning: {}: the depth is {:.3g} times that of the ground in {}\n"
             "  check --depth-scale, and the file's metres_per_unit\n",
             options.depth.path, ratio, options.light);
}

void HiddenWatch::look(const kit::Device& device, const render::FrameImages& images) {
  was_seen_ = was_seen_ || has_red_above(device, images.at("matte"), 0.01F);
  if (!was_seen_) was_drawn_ = was_drawn_ || has_red_above(device, images.at("depth"), 0);
}

void HiddenWatch::warn(const std::string& depth_path) const {
  if (!was_drawn_ || was_seen_) return;
  fmt::print(stderr,
             "warning: {}: the depth hides the character entirely\n  check --depth-scale, or move it with --at\n",
             depth_path);
}

}  // namespace app
