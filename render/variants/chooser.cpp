// The rules that docs/simplify.md gives for --variant-distance and --variant-budget.
#include "render/variants/chooser.h"

#include <algorithm>
#include <limits>

namespace render {
namespace {

constexpr float kEveryDistance = std::numeric_limits<float>::infinity();

// The error that is allowed doubles with the distance.
std::vector<VariantBand> bands_by_distance(std::span<const Variant> variants, size_t nearest, float distance) {
  constexpr std::array kAllowedFlips{0.025, 0.05, 0.1};
  std::vector<VariantBand> bands{{nearest, 0, kEveryDistance}};
  if (distance <= 0) return bands;
  for (const double allowed : kAllowedFlips) {
    size_t fastest = variants.size() - 1;
    while (fastest > 0 && variants[fastest].flip > allowed) --fastest;
    if (fastest > bands.back().variant) {
      bands.back().to = distance;
      bands.push_back({fastest, distance, kEveryDistance});
    }
    distance *= 2;
  }
  return bands;
}

}  // namespace

bool has_float16(const kit::Device& device) {
  VkPhysicalDeviceVulkan12Features vulkan12{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceFeatures2 features{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, .pNext = &vulkan12};
  device.vk().vkGetPhysicalDeviceFeatures2(device.physical(), &features);
  return vulkan12.shaderFloat16 == VK_TRUE;
}

VariantSet usable_variants(VariantSet set, const kit::Device& device) {
  const std::string first = set.variants.front().path;
  if (!has_float16(device)) std::erase_if(set.variants, [](const Variant& each) { return each.needs_float16; });
  if (set.variants.empty()) kit::refuse("{}: it needs half precision, which this device does not have", first);
  return set;
}

void VariantChooser::add(const std::string& name, VariantSet set, VkExtent2D extent, bool banded) {
  const double pixels = static_cast<double>(extent.width) * extent.height;
  shaders_[name] = {.variants = std::move(set.variants), .banded = banded, .scale = pixels / set.pixels};
}

double VariantChooser::predict(const Plan& plan) const {
  double sum = 0;
  for (const auto& [name, index] : plan) {
    const Shader& shader = shaders_.at(name);
    sum += shader.scale * shader.variants[index].milliseconds;
  }
  return sum;
}

// Takes one step at a time, wherever a millisecond costs the least error.
VariantChooser::Plan VariantChooser::plan_for(double budget) const {
  Plan plan;
  for (const auto& [name, shader] : shaders_) {
    if (shader.variants.size() > 1) plan[name] = 0;
  }
  while (predict(plan) > budget) {
    size_t* cheapest = nullptr;
    double least = std::numeric_limits<double>::infinity();
    for (auto& [name, index] : plan) {
      const Shader& shader = shaders_.at(name);
      if (index + 1 == shader.variants.size()) continue;
      const Variant &now = shader.variants[index], &next = shader.variants[index + 1];
      const double price = (next.flip - now.flip) / (shader.scale * (now.milliseconds - next.milliseconds) + 1e-12);
      if (price < least) std::tie(least, cheapest) = std::pair(price, &index);
    }
    if (cheapest == nullptr) break;
    ++*cheapest;
  }
  return plan;
}

// A dearer plan must leave room to spare, or noise in the times would switch back and forth.
void VariantChooser::meet_budget(double budget) {
  constexpr double kRoomToSpare = 0.9;
  Plan current = plan_for(budget);
  const Plan fitting = current, cautious = plan_for(budget * kRoomToSpare);
  for (auto& [name, index] : current) index = shaders_.at(name).best;
  const double time = predict(current);
  const Plan& next = time > budget ? fitting : predict(cautious) > time ? cautious : current;
  for (const auto& [name, index] : next) shaders_.at(name).best = index;
}

void VariantChooser::choose(const Settings& settings, float distance) {
  meet_budget(settings.variant_budget > 0 ? settings.variant_budget : kEveryDistance);
  for (auto& [name, shader] : shaders_) {
    const size_t nearest = std::clamp<size_t>(settings.first_variant, shader.best, shader.variants.size() - 1);
    shader.bands = bands_by_distance(shader.variants, nearest, settings.variant_distance);
    if (shader.banded) continue;
    while (shader.bands.size() > 1 && shader.bands.back().from > distance) shader.bands.pop_back();
    shader.bands = {{shader.bands.back().variant, 0, kEveryDistance}};
  }
}

void VariantChooser::note_time(const std::string& name, double milliseconds) {
  constexpr double kShareOfLatest = 0.25;
  const auto found = shaders_.find(name);
  if (found == shaders_.end() || found->second.bands.empty() || !(milliseconds > 0)) return;
  Shader& shader = found->second;
  const double scale = milliseconds / shader.variants[shader.bands.front().variant].milliseconds;
  shader.scale += (scale - shader.scale) * (std::exchange(shader.measured, true) ? kShareOfLatest : 1);
}

std::map<std::string, std::vector<std::string>> VariantChooser::in_use() const {
  std::map<std::string, std::vector<std::string>> names;
  for (const auto& [name, shader] : shaders_) {
    if (shader.variants.size() == 1) continue;
    for (const VariantBand& band : shader.bands) names[name].push_back(shader.variants[band.variant].name);
  }
  return names;
}

}  // namespace render
