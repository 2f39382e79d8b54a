// What `fit` is asked to do, and the photos and cameras that follow from it.
#pragma once

#include <algorithm>

#include "apps/photo_options.h"
#include "studio/fit/fit.h"

namespace app {

struct FitArguments {
  std::string scene, start;
  std::vector<std::string> photos, masks, outputs;
  std::vector<glm::mat4> cameras;
  std::optional<studio::Unknowns> unknowns;
  LensOptions lens;
  DepthOptions depth;
  uint32_t steps = 600, size = 0;
  PassOptions pass;
};

// From a list such as "pose,light".
studio::Unknowns parse_unknowns(const std::string& text);

struct FitInputs {
  std::vector<studio::Observation> observations;
  std::vector<std::string> lens_sources;  // of each photo's intrinsics: flags, start, exif or assumed

  bool has_lens_from(std::string_view source) const { return std::ranges::count(lens_sources, source) > 0; }
};

// Without a scene, the cameras are at the origin.
FitInputs read_fit_inputs(const FitArguments& arguments, const render::Scene* scene, const studio::LightFile* start);

}  // namespace app
