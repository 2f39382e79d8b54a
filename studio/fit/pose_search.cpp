// Tries many orientations at once, each placed by the moments of its silhouette.
#include "studio/fit/pose_search.h"

#include <glm/gtc/quaternion.hpp>

#include <algorithm>

namespace studio {
namespace {

constexpr uint32_t kViewpoints = 96;
constexpr size_t kKept = 8;
constexpr float kNudge = 0.25F;  // radians

glm::mat3 turn(float radians, const glm::vec3& axis) { return glm::mat3_cast(glm::angleAxis(radians, axis)); }

glm::vec3 ray_through(const View& view, glm::vec2 place) { return {(place - view.principal) / view.focal, 1}; }

// Upright, from `eye`, with the mesh along `ray`.
glm::mat3 rotation_from(const glm::vec3& eye, const glm::vec3& ray) {
  const glm::vec3 right = glm::normalize(glm::cross(glm::vec3(0, 1, 0), eye));
  return glm::mat3_cast(glm::quat(glm::vec3(0, 0, 1), glm::normalize(ray))) *
         glm::transpose(glm::mat3(right, glm::cross(right, eye), -eye));
}

// Most photos are upright, and taken from above the ground.
float handicap_of(const glm::mat3& rotation) {
  const glm::vec3 up = rotation[1];
  return 1 + 0.15F * (std::abs(up.x) + std::max(up.z, 0.0F) + 2 * std::max(up.y, 0.0F));
}

}  // namespace

PoseSearch::PoseSearch(Problem& problem, const Estimate& estimate, uint32_t size, std::span<const Target> targets)
    : problem_(problem), estimate_(estimate), size_(size), targets_(targets) {
  // The silhouette is still 0.95 at 0.4 pixels outside, which would make the mask too large.
  mask_ = moments([&](size_t pixel) { return targets[pixel].silhouette > 0.99F ? 1.0F : 0.0F; });
}

Estimate PoseSearch::with_views(std::span<const Candidate> candidates) {
  Estimate estimate{estimate_.light, {}, estimate_.materials};
  std::vector<Target> copies;
  for (const Candidate& candidate : candidates) {
    estimate.views.push_back(candidate.view);
    copies.insert(copies.end(), targets_.begin(), targets_.end());
  }
  problem_.set_targets(size_, copies);
  return estimate;
}

PoseSearch::Moments PoseSearch::moments(const std::function<float(size_t)>& coverage) const {
  Moments result;
  glm::vec3 squares(0);
  for (size_t pixel = 0; pixel < targets_.size(); ++pixel) {
    const float weight = coverage(pixel) * targets_[pixel].in_frame;
    if (weight == 0) continue;
    const glm::vec2 place = (glm::vec2(pixel % size_, pixel / size_) + 0.5F) / static_cast<float>(size_);
    result.area += weight;
    result.center += weight * place;
    squares += weight * glm::vec3(place * place, place.x * place.y);
  }
  if (result.area == 0) return result;
  result.center /= result.area;
  squares = squares / result.area - glm::vec3(result.center * result.center, result.center.x * result.center.y);
  result.axis = std::atan2(2 * squares.z, squares.x - squares.y) / 2;
  return result;
}

std::vector<PoseSearch::Moments> PoseSearch::measure(std::span<const Candidate> candidates) {
  const std::vector<bool> covered = problem_.coverage(with_views(candidates));
  std::vector<Moments> measured;
  for (size_t first = 0; first < covered.size(); first += targets_.size()) {
    measured.push_back(moments([&](size_t pixel) { return covered[first + pixel] ? 1.0F : 0.0F; }));
  }
  return measured;
}

// Gives the moments from before the move.
std::vector<PoseSearch::Moments> PoseSearch::move_onto_mask(std::span<Candidate> candidates) {
  const std::vector<Moments> measured = measure(candidates);
  for (size_t index = 0; index < candidates.size(); ++index) {
    View& view = candidates[index].view;
    if (measured[index].area == 0 || view.center.z <= 0) continue;
    const float growth = std::clamp(std::sqrt(mask_.area / measured[index].area), 0.33F, 3.0F);
    const glm::vec2 center = glm::vec2(view.center) / view.center.z * view.focal + view.principal;
    view.center = ray_through(view, mask_.center + growth * (center - measured[index].center)) * view.center.z / growth;
  }
  return measured;
}

std::vector<Candidate> PoseSearch::around(const View& start) {
  std::vector<Candidate> candidates{{start}, {start}};
  for (const glm::vec3 axis : {glm::vec3(1, 0, 0), glm::vec3(-1, 0, 0), glm::vec3(0, 1, 0), glm::vec3(0, -1, 0)}) {
    candidates.push_back({start, 1.2F});
    candidates.back().view.rotation = turn(kNudge, axis) * start.rotation;
  }
  for (int round = 0; round < 2; ++round) move_onto_mask(std::span(candidates).subspan(1));
  return candidates;
}

std::vector<Candidate> PoseSearch::anywhere(const View& lens) {
  const glm::vec3 ray = ray_through(lens, mask_.center);
  const glm::vec3 center = ray * std::max(2 * lens.focal.y, 1.5F);
  std::vector<Candidate> candidates;
  for (const glm::vec3& eye : sphere_directions(kViewpoints)) {
    candidates.push_back({{rotation_from(eye, ray), center, lens.focal, lens.principal}});
  }
  const std::vector<Moments> upright = move_onto_mask(candidates);
  for (size_t index = 0; index < kViewpoints; ++index) {
    for (const float half_turn : {0.0F, kPi}) {
      Candidate rolled = candidates[index];
      rolled.view.rotation =
          turn(mask_.axis - upright[index].axis + half_turn, glm::normalize(ray)) * rolled.view.rotation;
      candidates.push_back(rolled);
    }
  }
  move_onto_mask(candidates);

  const Evaluation evaluation = problem_.evaluate(with_views(candidates), {.mask = 1});
  std::vector<std::pair<double, size_t>> ranking;
  for (size_t index = 0; index < candidates.size(); ++index) {
    candidates[index].handicap = handicap_of(candidates[index].view.rotation);
    ranking.emplace_back(evaluation.views[index].mask * candidates[index].handicap, index);
  }
  std::ranges::sort(ranking);
  std::vector<Candidate> kept;
  for (const auto& [error, index] : ranking) {
    const glm::quat orientation = glm::quat_cast(candidates[index].view.rotation);
    const auto is_alike = [&](const Candidate& other) {
      return std::abs(glm::dot(orientation, glm::quat_cast(other.view.rotation))) > std::cos(kNudge);
    };
    if (kept.size() < kKept && std::ranges::none_of(kept, is_alike)) kept.push_back(candidates[index]);
  }
  return kept;
}

}  // namespace studio
