// Chooses among the variants of a frame's shaders, by distance and by a budget of time.
#pragma once

#include <map>
#include <memory>

#include "kit/device.h"
#include "render/settings.h"
#include "render/variants/manifest.h"

namespace render {

bool has_float16(const kit::Device& device);
// Without those that the device cannot run.
VariantSet usable_variants(VariantSet set, const kit::Device& device);

// The distances from `from` up to `to`, at which one variant is used.
struct VariantBand {
  size_t variant = 0;
  float from = 0, to = 0;
};

class VariantChooser {
 public:
  // `name` is that of the shader's time in a frame. A shader with no variants is outside the budget. Unless it is
  // `banded`, the whole frame takes one variant.
  void add(const std::string& name, VariantSet set, VkExtent2D extent, bool banded);

  // Before each frame. `distance` is the camera's from the scene.
  void choose(const Settings& settings, float distance);
  // What the shader took in the frame that was last chosen for. Other names are ignored.
  void note_time(const std::string& name, double milliseconds);

  // From near to far. Together they cover all distances.
  const std::vector<VariantBand>& bands(const std::string& name) const { return shaders_.at(name).bands; }
  // The names of the variants in those bands, for each shader that has several.
  std::map<std::string, std::vector<std::string>> in_use() const;

 private:
  struct Shader {
    std::vector<Variant> variants;
    bool banded = false;
    double scale = 1;  // of the manifest's times, to this frame's
    bool measured = false;
    size_t best = 0;  // variant that the budget allows
    std::vector<VariantBand> bands;
  };
  using Plan = std::map<std::string, size_t>;

  double predict(const Plan& plan) const;
  Plan plan_for(double budget) const;
  void meet_budget(double budget);

  std::map<std::string, Shader> shaders_;
};

}  // namespace render
