// Chooses a scene's animations and camera, and moves them through time.
#include "render/director.h"

#include <glm/trigonometric.hpp>

#include <algorithm>
#include <cmath>

#include "base/spelling.h"
#include "kit/files/error.h"
#include "render/scene/camera.h"

namespace render {
namespace {

// `kind` is what the list holds, for the error.
template <typename Named>
uint32_t find_by_name_or_index(const std::string& given, const std::vector<Named>& list, const char* kind) {
  std::vector<std::string_view> names;
  for (const Named& each : list) names.push_back(each.name);
  auto found = std::ranges::find(names, given);
  if (found == names.end())
    found = std::ranges::find(names, tensorpass::ascii_lowercase(given), tensorpass::ascii_lowercase);
  if (found != names.end()) return static_cast<uint32_t>(found - names.begin());
  for (uint32_t index = 0; index < names.size(); ++index) {
    if (given == std::to_string(index)) return index;
  }
  if (names.empty()) kit::refuse("the scene has no {}s", kind);
  kit::refuse("the scene has no {} '{}'; their indices are 0 to {}{}", kind, given, names.size() - 1,
              tensorpass::suggest(given, names));
}

}  // namespace

std::vector<uint32_t> choose_animations(const Scene& scene, std::span<const std::string> wanted) {
  if (wanted.empty()) return default_animations(scene);
  std::vector<uint32_t> chosen;
  for (const std::string& given : wanted) {
    if (given != "none") chosen.push_back(find_by_name_or_index(given, scene.animations, "animation"));
  }
  return chosen;
}

Director::Director(const Scene& scene, DirectorDesc desc, float aspect)
    : scene_(scene),
      desc_(std::move(desc)),
      animations_(choose_animations(scene, desc_.animations)),
      fixed_(choose_camera(scene, aspect)) {
  if (!desc_.camera_path.empty()) path_ = read_camera_path(desc_.camera_path);
  if (!scene.cameras.empty() || !desc_.camera.empty()) {
    carried_ = &scene.cameras[desc_.camera.empty() ? 0 : find_by_name_or_index(desc_.camera, scene.cameras, "camera")];
  }
  const bool moves = path_ || !animations_.empty();
  orbit_degrees_ = desc_.orbit_degrees.value_or(moves ? 0 : 1);
}

Shot Director::shot(int64_t frame) const {
  Shot shot{.pose = pose_at(scene_, animations_, time(frame)),
            .seconds = static_cast<float>(1 / desc_.frames_per_second)};
  shot.camera = path_ ? path_->at(time(frame)) : carried_ != nullptr ? place(*carried_, shot.pose) : fixed_;
  const auto degrees = static_cast<float>(std::fmod(orbit_degrees_ * static_cast<double>(frame), 360));
  if (degrees != 0) shot.camera = orbit(shot.camera, glm::radians(degrees));
  return shot;
}

bool Director::is_cut(int64_t frame) const { return path_ && path_->cuts(time(frame - 1), time(frame)); }

double Director::path_frames() const {
  if (!path_) return 1;
  const double steps = (path_->keys.back().time - desc_.start_seconds) * desc_.frames_per_second;
  return std::floor(std::max(steps + 1e-6, 0.0)) + 1;
}

double Director::time(int64_t frame) const {
  return desc_.start_seconds + static_cast<double>(frame) / desc_.frames_per_second;
}

}  // namespace render
