// A table of extensions and features, and its use on a host's pNext chain.
#include "gpu/vulkan/capabilities.h"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>

#include "gpu/vulkan/external_handles.h"

namespace tensorpass {
namespace {

struct Place {
  VkStructureType type{};
  size_t byte_offset = 0;
};

// Most features can be given in a struct of their own or in that of a Vulkan version, but a chain may not have both.
struct Feature {
  const char* name = nullptr;
  Place own, versioned;
  bool optional = false;
};

struct Needs {
  std::vector<const char*> extensions;
  std::vector<Feature> features;
};

#define TP_PLACE(Struct, TYPE, field) \
  Place { VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##TYPE, offsetof(VkPhysicalDevice##Struct, field) }
#define TP_FEATURE(field, Struct, TYPE, minor)                                 \
  Feature {                                                                    \
    #field, TP_PLACE(Struct##Features, TYPE##_FEATURES, field),                \
        TP_PLACE(Vulkan1##minor##Features, VULKAN_1_##minor##_FEATURES, field) \
  }

Needs cooperative_matrix_needs() {
  const Place matrix = TP_PLACE(CooperativeMatrixFeaturesKHR, COOPERATIVE_MATRIX_FEATURES_KHR, cooperativeMatrix);
  // Once vulkanMemoryModel is on, the host's own shaders need this one for their atomics.
  Feature device_scope = TP_FEATURE(vulkanMemoryModelDeviceScope, VulkanMemoryModel, VULKAN_MEMORY_MODEL, 2);
  device_scope.optional = true;
  return {{VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME},
          {{"cooperativeMatrix", matrix, matrix},
           TP_FEATURE(vulkanMemoryModel, VulkanMemoryModel, VULKAN_MEMORY_MODEL, 2),
           device_scope,
           TP_FEATURE(shaderFloat16, ShaderFloat16Int8, SHADER_FLOAT16_INT8, 2),
           TP_FEATURE(storageBuffer16BitAccess, 16BitStorage, 16BIT_STORAGE, 1),
           TP_FEATURE(subgroupSizeControl, SubgroupSizeControl, SUBGROUP_SIZE_CONTROL, 3),
           TP_FEATURE(computeFullSubgroups, SubgroupSizeControl, SUBGROUP_SIZE_CONTROL, 3)}};
}

Needs needs_of(Capability capability) {
  switch (capability) {
    case Capability::Shaders: {
      const Place writes = TP_PLACE(Features2, FEATURES_2, features.shaderStorageImageWriteWithoutFormat);
      return {{},
              {TP_FEATURE(bufferDeviceAddress, BufferDeviceAddress, BUFFER_DEVICE_ADDRESS, 2),
               {"shaderStorageImageWriteWithoutFormat", writes, writes}}};
    }
    case Capability::Timelines: return {{}, {TP_FEATURE(timelineSemaphore, TimelineSemaphore, TIMELINE_SEMAPHORE, 2)}};
    case Capability::CooperativeMatrix: return cooperative_matrix_needs();
    case Capability::BinaryImport: return {{VK_NVX_BINARY_IMPORT_EXTENSION_NAME}, {}};
    case Capability::Export: return {{kExternalMemoryExtension, kExternalSemaphoreExtension}, {}};
  }
  return {};
}

#undef TP_FEATURE
#undef TP_PLACE

const VkBool32* flag_at(const void* features, size_t byte_offset) {
  return reinterpret_cast<const VkBool32*>(static_cast<const std::byte*>(features) + byte_offset);
}

// Null if `info` has no struct that holds the feature.
const VkBool32* find_flag(const VkDeviceCreateInfo& info, const Feature& feature) {
  if (feature.own.type == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2 && info.pEnabledFeatures != nullptr) {
    return flag_at(info.pEnabledFeatures, feature.own.byte_offset - offsetof(VkPhysicalDeviceFeatures2, features));
  }
  for (const auto* link = static_cast<const VkBaseInStructure*>(info.pNext); link != nullptr; link = link->pNext) {
    for (const Place& place : {feature.own, feature.versioned}) {
      if (link->sType == place.type) return flag_at(link, place.byte_offset);
    }
  }
  return nullptr;
}

bool supports(const PhysicalDevice& device, const Feature& feature) {
  Requirements::FeatureStruct own{.type = feature.own.type};
  VkPhysicalDeviceFeatures2 all{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  const bool is_core = own.type == all.sType;
  all.pNext = is_core ? nullptr : &own;
  device.vk.vkGetPhysicalDeviceFeatures2(device.handle, &all);
  return *flag_at(is_core ? static_cast<void*>(&all) : &own, feature.own.byte_offset) == VK_TRUE;
}

// Null if the device has them all.
const char* first_unsupported(const PhysicalDevice& device, const Needs& needs) {
  for (const char* extension : needs.extensions) {
    if (!device.has_extension(extension)) return extension;
  }
  for (const Feature& feature : needs.features) {
    if (!feature.optional && !supports(device, feature)) return feature.name;
  }
  return nullptr;
}

bool lists(std::span<const char* const> extensions, std::string_view name) {
  return std::ranges::any_of(extensions, [&](const char* extension) { return name == extension; });
}

const char* first_disabled(const VkDeviceCreateInfo& info, const Needs& needs) {
  for (const char* extension : needs.extensions) {
    if (!lists({info.ppEnabledExtensionNames, info.enabledExtensionCount}, extension)) return extension;
  }
  for (const Feature& feature : needs.features) {
    const VkBool32* flag = find_flag(info, feature);
    if (!feature.optional && (flag == nullptr || *flag == VK_FALSE)) return feature.name;
  }
  return nullptr;
}

}  // namespace

std::string why_missing(Capability capability, const PhysicalDevice& device, const VkDeviceCreateInfo& info) {
  const Needs needs = needs_of(capability);
  if (const char* name = first_unsupported(device, needs)) return fmt::format("{} lacks {}", device.name(), name);
  if (const char* name = first_disabled(info, needs)) {
    return fmt::format("{} was not enabled on the VkDevice\n  tp_requirements_merge adds it", name);
  }
  return {};
}

Requirements::Requirements(const PhysicalDevice& device, std::span<const Capability> wanted, VkDeviceCreateInfo& info)
    : extensions_(info.ppEnabledExtensionNames, info.ppEnabledExtensionNames + info.enabledExtensionCount) {
  if (info.pEnabledFeatures != nullptr) {
    core_features_ = *info.pEnabledFeatures;
    info.pEnabledFeatures = &core_features_;
  }
  for (const Capability capability : wanted) {
    const Needs needs = needs_of(capability);
    if (first_unsupported(device, needs) != nullptr) continue;
    for (const char* extension : needs.extensions) {
      if (!lists(extensions_, extension)) extensions_.push_back(extension);
    }
    for (const Feature& feature : needs.features) {
      if (feature.optional && !supports(device, feature)) continue;
      if (find_flag(info, feature) == nullptr) {
        info.pNext = &structs_.emplace_back(FeatureStruct{.type = feature.own.type, .next = info.pNext});
      }
      *const_cast<VkBool32*>(find_flag(info, feature)) = VK_TRUE;  // the API asks for a writable chain
    }
  }
  info.enabledExtensionCount = static_cast<uint32_t>(extensions_.size());
  info.ppEnabledExtensionNames = extensions_.data();
}

}  // namespace tensorpass
