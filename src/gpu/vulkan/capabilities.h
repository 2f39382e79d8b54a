// The groups of extensions and features that back ends use: asking the host for them, and seeing which it enabled.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <vector>

#include "gpu/vulkan/physical_device.h"

namespace tensorpass {

enum class Capability : uint8_t { Shaders, Timelines, CooperativeMatrix, BinaryImport, Export };
inline constexpr size_t kCapabilityCount = 5;

// Why a device made with `info` lacks the capability, with the remedy; empty if it has it.
std::string why_missing(Capability capability, const PhysicalDevice& device, const VkDeviceCreateInfo& info);

// Adds to a VkDeviceCreateInfo each capability that the device has in full, and owns what it then points to.
class Requirements {
 public:
  Requirements(const PhysicalDevice& device, std::span<const Capability> wanted, VkDeviceCreateInfo& info);
  Requirements(const Requirements&) = delete;
  Requirements& operator=(const Requirements&) = delete;
  ~Requirements() = default;

  // Room for any one struct of features.
  struct FeatureStruct {
    VkStructureType type{};
    const void* next = nullptr;
    std::array<VkBool32, sizeof(VkPhysicalDeviceFeatures) / sizeof(VkBool32)> features{};
  };

 private:
  std::vector<const char*> extensions_;
  std::deque<FeatureStruct> structs_;
  VkPhysicalDeviceFeatures core_features_{};
};

}  // namespace tensorpass
