// Chooses among a scene's levels of detail, by how large their errors look. Needs no GPU.
#pragma once

#include "render/scene/pose.h"

namespace render {

// A level begins to fade in where its error meets the limit, and has taken over when it looks this much smaller.
inline constexpr float kFadeRatio = 1.2F;

// The length of the transform's longest axis.
float stretch(const glm::mat4& transform);

// 0 unless the level is an impostor.
uint32_t impostor_views(const Scene& scene, const Level& level);

// Without those that only levels use, which come last.
std::span<const Material> full_detail_materials(const Scene& scene);

bool has_levels(const Scene& scene);
bool has_impostors(const Scene& scene);

// From how far a length in the world looks like so many pixels, to a perspective camera whose image has that height.
float distance_for_pixels(float length, float pixels, const Camera& camera, uint32_t height);

// One copy of a node that has levels, or that is in a proxy.
struct Chain {
  struct Step {
    std::vector<uint32_t> instances;
    float error = 0;
    bool impostor = false;
  };

  Instance place;               // its primitive means nothing
  std::vector<Step> steps;      // full detail first, which in a proxy is empty
  std::optional<size_t> proxy;  // a later chain
};

struct LevelTable {
  std::vector<Instance> instances;  // those of list_instances, and then those of the levels
  std::vector<Chain> chains;
};

LevelTable list_levels(const Scene& scene);

// By how much the pose enlarges the chain, at most.
float stretch(const Scene& scene, const Chain& chain, const Pose& pose);

// How much of an instance is drawn: the pixels whose dither value, from 0 to 1, is from `low` up to `high`. The shares
// of a chain's levels and of its proxies never overlap, and leave no gap.
struct Share {
  float low = 0, high = 1;
  float sink = 0;  // how far from a light to draw it in a shadow map, so that it does not shade the other level

  bool drawn() const { return low < high; }
  bool whole() const { return low == 0 && high == 1; }
  bool operator==(const Share&) const = default;
};

struct LevelView {
  Camera camera;
  uint32_t height = 1;  // of the image
  float error = 1;      // the limit, in pixels
  bool fade = true;
};

// For each of the table's instances. `bounds` has each chain's, in the world.
std::vector<Share> choose_levels(const Scene& scene, const LevelTable& table, const Pose& pose,
                                 std::span<const Bounds> bounds, const LevelView& view);

}  // namespace render
