// The C API's requirements and contexts.
#include "api/boundary.h"
#include "diagnosis/survey.h"
#include "pass/selection.h"

using namespace tensorpass;

struct tp_requirements {
  Requirements requirements;
};

namespace {

BoundMemory allocate_through(const tp_allocator& allocator, const MemoryRequest& request) {
  const tp_memory_request asked{.buffer = request.buffer,
                                .requirements = request.requirements,
                                .required_flags = request.required_flags,
                                .preferred_flags = request.preferred_flags};
  void* allocation = nullptr;
  void* mapped = nullptr;
  check_vulkan(allocator.allocate(allocator.user_data, &asked, &allocation, &mapped),
               fmt::format("allocate {} bytes through the host's allocator", request.requirements.size).c_str());
  return {{allocation, [allocator](void* given) { allocator.free(allocator.user_data, given); }}, mapped};
}

HostAllocators allocators_of(const tp_context_desc& desc) {
  HostAllocators allocators;
  if (desc.allocation_callbacks != nullptr) {
    allocators.host_memory = std::make_shared<const VkAllocationCallbacks>(*desc.allocation_callbacks);
  }
  if (desc.allocator == nullptr) return allocators;
  const tp_allocator allocator = read_sized(desc.allocator, "desc.allocator");
  if (allocator.allocate == nullptr || allocator.free == nullptr) {
    fail(ErrorCode::InvalidArgument, "`desc.allocator` needs both `allocate` and `free`");
  }
  allocators.device_memory = [allocator](const MemoryRequest& request) { return allocate_through(allocator, request); };
  return allocators;
}

// An entry that changes size between the two calls counts as missing.
std::optional<std::string> load_through(const tp_cache& cache, const std::string& name) {
  std::string bytes(cache.load(cache.user_data, name.c_str(), nullptr, 0), '\0');
  if (bytes.empty() || cache.load(cache.user_data, name.c_str(), bytes.data(), bytes.size()) != bytes.size()) {
    return std::nullopt;
  }
  return bytes;
}

CacheStorage cache_of(const tp_context_desc& desc, const LogSink& log) {
  if (desc.cache == nullptr) {
    return folder_storage(desc.cache_directory != nullptr ? desc.cache_directory : default_cache_directory(), log);
  }
  const tp_cache cache = read_sized(desc.cache, "desc.cache");
  if (cache.load == nullptr || cache.store == nullptr) {
    fail(ErrorCode::InvalidArgument, "`desc.cache` needs both `load` and `store`");
  }
  return {.place = "the cache entry ",
          .load = [cache](const std::string& name) { return load_through(cache, name); },
          .store =
              [cache](const std::string& name, std::string_view bytes) {
                cache.store(cache.user_data, name.c_str(), bytes.data(), bytes.size());
              }};
}

std::optional<VulkanDevice> borrow_device(const tp_context_desc& desc) {
  if (desc.device == VK_NULL_HANDLE) return std::nullopt;
  if (desc.submit == nullptr)
    fail(ErrorCode::InvalidArgument, "`desc.submit` is null, and weights are uploaded through it");
  return VulkanDevice(
      PhysicalDevice(desc.get_instance_proc_addr, desc.instance, desc.physical_device), desc.device,
      required(desc.device_info, "desc.device_info"), desc.queue_family_index,
      [submit = desc.submit, user = desc.user_data](const VkSubmitInfo& info, VkFence fence) {
        return submit(user, &info, fence);
      },
      desc.debug_labels != VK_FALSE, allocators_of(desc));
}

LogSink log_of(const tp_context_desc& desc) {
  static_assert(static_cast<int>(LogLevel::Warning) == TP_LOG_WARNING);
  return [log = desc.log, user = desc.user_data](LogLevel level, const std::string& message) {
    if (log != nullptr) log(user, static_cast<tp_log_level>(level), message.c_str());
  };
}

}  // namespace

tp_error* tp_requirements_merge(const tp_requirements_desc* desc, VkDeviceCreateInfo* device_info,
                                tp_requirements** requirements) {
  return guarded([&] {
    tp_requirements*& made = result(requirements, "requirements");
    const tp_requirements_desc& given = read_sized(desc, "desc");
    const PhysicalDevice device(given.get_instance_proc_addr, given.instance, given.physical_device);
    const std::vector<Capability> wanted =
        capabilities_for(parse_backends(text_or_empty(given.backends)).value_or(automatic_order(nullptr, false)));
    made = new tp_requirements{{device, wanted, required(device_info, "device_info")}};
  });
}

void tp_requirements_destroy(tp_requirements* requirements) { delete requirements; }

tp_error* tp_context_create(const tp_context_desc* desc, tp_context** context) {
  return guarded([&] {
    tp_context*& made = result(context, "context");
    const tp_context_desc& given = read_sized(desc, "desc");
    const LogSink log = log_of(given);
    made = new tp_context{std::make_shared<const Platform>(borrow_device(given), cache_of(given, log), log)};
  });
}

void tp_context_destroy(tp_context* context) { delete context; }

tp_error* tp_context_probe(tp_context* context, const char* backend) {
  return guarded([&] { probe_backend(*required(context, "context").platform, parse_backend(text_or_empty(backend))); });
}

tp_error* tp_context_describe(tp_context* context, char** json) {
  return guarded([&] {
    char*& text = result(json, "json");
    text = copy_string(survey_platform(*required(context, "context").platform));
  });
}
