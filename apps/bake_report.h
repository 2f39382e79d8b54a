// What `bake` prints.
#pragma once

#include "studio/bake/bake.h"
#include "studio/bake/measure.h"

namespace app {

struct BakeReport {
  std::string scene, output, picture, device;  // the picture is empty if nothing was measured
  float error = 0;
  uint64_t bytes_before = 0, bytes_after = 0;  // of the files
  std::vector<studio::BakedMesh> meshes;
  std::vector<studio::BakedTexture> textures;
  std::optional<studio::Measurement> measured;
  std::vector<std::string> warnings;
  double seconds = 0;
};

// One that names the measured views whose FLIP is over the budget, if there are any.
std::vector<std::string> budget_warnings(const BakeReport& report);

std::string format_bake(const BakeReport& report, bool as_json);

}  // namespace app
