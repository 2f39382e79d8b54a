// The C API's requirements and contexts.
#include "api/boundary.h"
#include "pass/selection.h"

using namespace tensorpass;

struct tp_requirements {
  Requirements requirements;
};

namespace {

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
      desc.debug_labels != VK_FALSE);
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
    const std::string cache = given.cache_directory != nullptr ? given.cache_directory : default_cache_directory();
    made = new tp_context{std::make_shared<const Platform>(borrow_device(given), cache, log_of(given))};
  });
}

void tp_context_destroy(tp_context* context) { delete context; }

tp_error* tp_context_probe(tp_context* context, const char* backend) {
  return guarded([&] { probe_backend(*required(context, "context").platform, parse_backend(text_or_empty(backend))); });
}
