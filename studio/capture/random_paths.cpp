// Finds a viewpoint by a random walk along lines of sight from the scene's own camera, so that in a room it stays
// inside, and round an object it reaches every side.
#include "studio/capture/random_paths.h"

#include <glm/ext/matrix_transform.hpp>
#include <glm/gtc/constants.hpp>

#include <algorithm>
#include <cmath>

#include "render/scene/camera.h"
#include "render/scene/procedural.h"
#include "studio/capture/ray_caster.h"

namespace studio {
namespace {

using glm::vec3;
using render::Random;

struct Sight {
  vec3 eye, target;

  float distance() const { return glm::distance(eye, target); }
};

class Scout {
 public:
  Scout(const RayCaster& rays, Random& random) : rays_(rays), random_(random) {}

  // The first surface on the way to a random triangle. Detail draws the eye, since it has more of them.
  std::optional<Sight> look_from(const vec3& eye) {
    for (int attempt = 0; attempt < kAttempts && !rays_.triangles().empty(); ++attempt) {
      const RayCaster::Triangle& corners = rays_.triangles()[random_.below(rays_.triangles().size())];
      const vec3 direction = glm::normalize((corners[0] + corners[1] + corners[2]) / 3.0F - eye);
      const float distance = rays_.distance(eye, direction);
      if (std::isfinite(distance)) return Sight{eye, eye + direction * distance};
    }
    return std::nullopt;
  }

  // Another place from which the target can be seen, at `wanted` from it or not far short of that.
  std::optional<Sight> step_aside(const Sight& sight, float wanted) {
    constexpr float kLowestLook = -0.25F;  // the sine of the angle from below
    const vec3 back = glm::normalize(sight.eye - sight.target);
    const vec3 start = sight.target + back * (0.01F * std::min(wanted, sight.distance()));
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const vec3 direction = glm::normalize(back + 1.1F * random_.direction());
      const float distance = std::min(wanted, 0.8F * rays_.distance(start, direction));
      const vec3 eye = start + direction * distance;
      const bool is_steep = direction.y < kLowestLook || direction.y > 0.9F;
      if (!is_steep && distance > 0.3F * wanted && room_at(eye) > 0.04F * distance) return Sight{eye, sight.target};
    }
    return std::nullopt;
  }

  // How much of the view is filled by surfaces that face other surfaces. The bare outside of a wall gets little.
  int richness(const Sight& sight, float slope) {
    const vec3 ahead = glm::normalize(sight.target - sight.eye);
    int score = 0;
    for (int ray = 0; ray < 64; ++ray) {
      const vec3 direction = glm::normalize(ahead + slope * random_.direction());
      const float distance = rays_.distance(sight.eye, direction);
      if (!std::isfinite(distance)) continue;
      const vec3 bounce = glm::normalize(random_.direction() - 0.5F * direction);
      const float next = rays_.distance(sight.eye + direction * (0.999F * distance), bounce);
      score += std::isfinite(next) && next > 0.02F * distance ? 4 : 1;
    }
    return score;
  }

  // Roughly the distance to the nearest surface.
  float room_at(const vec3& point) {
    float room = std::numeric_limits<float>::infinity();
    for (int ray = 0; ray < 128; ++ray) room = std::min(room, rays_.distance(point, random_.direction()));
    return room;
  }

 private:
  static constexpr int kAttempts = 32;

  const RayCaster& rays_;
  Random& random_;
};

// The median of a few looks from there.
Sight typical_sight(Scout& scout, const vec3& eye) {
  std::vector<Sight> sights;
  for (int look = 0; look < 9; ++look) {
    if (const std::optional<Sight> sight = scout.look_from(eye)) sights.push_back(*sight);
  }
  if (sights.empty()) kit::refuse("the scene has no surface for a camera to look at");
  std::ranges::stable_sort(sights, {}, &Sight::distance);
  return sights[sights.size() / 2];
}

Sight best_of_walk(Scout& scout, Sight sight, float distance, float slope) {
  Sight best = sight;
  int best_score = -1;
  for (int step = 0; step < 8; ++step) {
    sight = scout.step_aside(scout.look_from(sight.eye).value_or(sight), distance).value_or(sight);
    const int score = step % 2 == 1 ? scout.richness(sight, slope) : -1;
    if (score > best_score) std::tie(best, best_score) = std::pair(sight, score);
  }
  return best;
}

// At about `speed`, in the units of `reach` a second.
Sway random_sway(Random& random, float reach, float speed) {
  constexpr float kQuickest = 4;
  Sway sway;
  for (int axis = 0; axis < 3; ++axis) {
    sway.reach[axis] = reach * random.between(0.3F, 1);
    sway.radians_a_second[axis] = reach > 0 ? std::min(speed / reach, kQuickest) * random.between(0.5F, 1.2F) : 0;
    sway.phase[axis] = random.between(0, glm::two_pi<float>());
  }
  return sway;
}

}  // namespace

vec3 Sway::at(double seconds) const {
  return reach * vec3(glm::sin(glm::dvec3(radians_a_second) * seconds + glm::dvec3(phase)));
}

RandomPath::RandomPath(const render::Scene& scene, std::vector<uint32_t> animations, uint32_t seed)
    : scene_(scene), animations_(std::move(animations)) {
  Random random(seed);
  start_seconds_ = random.between(0, 60);
  const RayCaster rays(scene, render::pose_at(scene, animations_, start_seconds_));
  Scout scout(rays, random);

  const render::Camera home = render::choose_camera(scene, 1);
  const Sight first = typical_sight(scout, render::position(home));
  vertical_fov_ = random.log_between(0.25F, 1);
  const float slope = std::tan(vertical_fov_ / 2);
  const float wanted = first.distance() * std::tan(home.vertical_fov / 2) / slope * random.between(0.3F, 1);
  const Sight sight = best_of_walk(scout, first, wanted, slope);
  eye_ = sight.eye;
  target_ = sight.target;

  // Speeds are in heights of the picture a second. One camera in eight stands still.
  const float height = 2 * slope * sight.distance();
  const float speed = random.chance(0.125F) ? 0 : random.log_between(0.03F, 1);
  const float room = std::min(0.3F * scout.room_at(eye_), 0.2F * sight.distance());
  eye_sway_ = random_sway(random, room, speed * height * random.between(0, 2));
  target_sway_ = random_sway(random, 0.2F * height, speed * height * random.between(0, 1));
  roll_sway_ = random_sway(random, 0.1F, speed * 0.1F);

  const float light_speed = random.chance(0.5F) ? 0 : random.log_between(0.03F, 0.5F);
  lamp_sway_ = random_sway(random, 0.03F * height, light_speed * 0.2F * height);
  gain_sway_ = random_sway(random, 0.7F, light_speed);
  sky_start_ = random.between(0, glm::two_pi<float>());
  sky_speed_ = light_speed * random.between(-1, 1);
}

Moment RandomPath::at(double seconds) const {
  Moment moment{.shot = {.pose = render::pose_at(scene_, animations_, start_seconds_ + seconds)},
                .environment_rotation = static_cast<float>(sky_start_ + sky_speed_ * seconds),
                .environment_gain = std::exp2(gain_sway_.at(seconds).x)};
  render::Camera& camera = moment.shot.camera;
  camera = render::look_at(eye_ + eye_sway_.at(seconds), target_ + target_sway_.at(seconds));
  camera.world_from_camera = glm::rotate(camera.world_from_camera, roll_sway_.at(seconds).x, {0, 0, 1});
  camera.vertical_fov = vertical_fov_;
  camera.near_plane = glm::distance(eye_, target_) / 100;

  // A light that is part of a mesh stays with it.
  const glm::mat4 turn = glm::rotate(glm::mat4(1), moment.environment_rotation, {0, 1, 0});
  const glm::mat4 shift = glm::translate(glm::mat4(1), lamp_sway_.at(seconds));
  for (const render::Light& light : scene_.lights) {
    glm::mat4& place = moment.shot.pose.world_from_node[light.node];
    if (!scene_.nodes[light.node].primitives.empty()) continue;
    place = (light.type == render::LightType::Directional ? turn : shift) * place;
  }
  return moment;
}

}  // namespace studio
