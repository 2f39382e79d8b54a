// What `fit` and `composite` print: lines for people, or JSON. docs/lighting.md lists the fields.
#pragma once

#include "studio/fit/fit.h"

namespace app {

struct FitReport {
  std::string device;
  std::vector<std::string> photos, outputs;
  std::vector<std::string> lens_sources;  // of each photo
  double seconds = 0;                     // without reading the inputs, making the device or writing the outputs
  studio::Fit fit;
};

struct CompositeReport {
  std::string device;
  std::vector<std::string> outputs;
  glm::vec3 position{0};
  float height = 0;
  std::vector<studio::Light> lights;                  // of each frame
  std::vector<std::pair<std::string, double>> times;  // of each pass: the median of its milliseconds on the GPU
};

std::string format_fit(const FitReport& report, bool json);
std::string format_composite(const CompositeReport& report, bool json);

}  // namespace app
