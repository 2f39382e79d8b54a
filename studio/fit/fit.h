// Recovers cameras, a light and materials from photos of a known mesh. docs/lighting.md describes the method.
#pragma once

#include "studio/fit/photo.h"

namespace studio {

struct Unknowns {
  bool pose = false, focal = false, light = false;
  bool albedo = false, roughness = false, metalness = false;
};

struct Observation {
  Photo photo;
  Pinhole camera;
  bool is_guess = false;  // of the camera's pose; then every other orientation is tried too, if there is a mask
};

struct FitOptions {
  Unknowns unknowns;
  uint32_t steps = 600;
  uint32_t size = 256;         // of the finest images
  std::optional<Light> light;  // to start from; needed unless the light is unknown
  float stiffness = 1;         // scales the priors on the light's shape and colour, for an albedo that is a guess
  std::function<void()> on_step;
};

struct StageReport {
  std::string name;  // silhouette, light or material
  uint32_t size = 0;
  std::vector<float> losses;  // for each step
  double seconds = 0;
};

// One photo's window beside the fit's render of it, both FitOptions::size wide.
struct Match {
  Window window;
  std::vector<Target> targets;
  Rendering rendering;
  float scale = 1;    // from the first photo's values to these
  float error = 0;    // the mean absolute difference, as a share of the mean
  float overlap = 0;  // the intersection of mask and mesh over their union; 0 with no mask
};

struct Fit {
  LightFile file;
  uint32_t size = 0;
  std::vector<StageReport> stages;
  std::vector<Match> matches;
};

// The widest window that the photos need, up to `most`.
uint32_t natural_size(std::span<const Observation> observations, uint32_t most);

// Throws kit::InputError for a photo or a start that nothing can be fitted to.
Fit fit(const kit::Device& device, const Mesh& mesh, std::span<const Observation> observations,
        const FitOptions& options);

}  // namespace studio
