// `tensorpass doctor`: says what this machine has, and tries each back end. Whatever touches a driver runs in a process
// of its own, so that one which crashes or hangs is a finding and not the end of the report.
#include <fmt/ranges.h>

#include <array>

#include "apps/json_report.h"
#include "apps/setup.h"
#include "apps/table.h"
#include "apps/trial_network.h"
#include "base/dynamic_library.h"
#include "base/error.h"
#include "base/vulkan_list.h"
#include "kit/files/process.h"
#include "kit/instance.h"

namespace app {
namespace {

constexpr int kDoctorVersion = 1;
constexpr std::array kBackends{"cuda", "cuda-interop", "vulkan", "tensorrt", "cpu"};
constexpr const char* kTensorRtNote = "the tensorpass project has never run this back end, so check its results";

struct DoctorOptions {
  std::string device;
  int timeout_seconds = 60;
  bool json = false;
  std::string part;  // "vulkan-devices", "libraries" or a back end: examine only this, in this process
};

Json describe_device(const kit::Instance& instance, const kit::VulkanFunctions& vk, VkPhysicalDevice device) {
  constexpr std::array kTypes{"other", "integrated", "discrete", "virtual", "software"};
  VkPhysicalDeviceVulkan11Properties ids{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES};
  VkPhysicalDeviceVulkan12Properties driver{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES,
                                            .pNext = &ids};
  VkPhysicalDeviceProperties2 all{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &driver};
  const VkPhysicalDeviceProperties& core = all.properties;
  vk.vkGetPhysicalDeviceProperties(device, &all.properties);
  if (core.apiVersion >= VK_API_VERSION_1_2) {
    reinterpret_cast<PFN_vkGetPhysicalDeviceProperties2>(
        vk.vkGetInstanceProcAddr(instance.handle(), "vkGetPhysicalDeviceProperties2"))(device, &all);
  }
  return {
      {"name", core.deviceName},
      {"type", kTypes[static_cast<size_t>(core.deviceType) % kTypes.size()]},
      {"version", fmt::format("{}.{}", VK_API_VERSION_MAJOR(core.apiVersion), VK_API_VERSION_MINOR(core.apiVersion))},
      {"driver", fmt::format("{} {}", +driver.driverName, +driver.driverInfo)},
      {"uuid", fmt::format("{:02x}", fmt::join(ids.deviceUUID, ""))}};
}

Json list_vulkan_devices() {
  kit::VulkanFunctions vk;
  const kit::Instance instance(vk, false);
  Json devices = Json::array();
  for (VkPhysicalDevice device :
       tensorpass::list_all<VkPhysicalDevice>(vk.vkEnumeratePhysicalDevices, instance.handle())) {
    devices.push_back(describe_device(instance, vk, device));
  }
  return {{"devices", std::move(devices)}};
}

Json describe_libraries(const DoctorOptions& options) {
  const kit::Host host({.name = options.device});
  return Json::parse(kit::take(host.context().describe()));
}

Json try_backend(const DoctorOptions& options) {
  const kit::Host host({.backends = options.part, .name = options.device});
  if (host.device() == nullptr && options.part != "cpu") throw std::runtime_error(host.device_error());
  kit::check(host.context().probe(options.part.c_str()));
  run_trial_network(host, options.part);
  return {{"device", device_name(host)}};
}

Json failure(const std::string& reason) { return {{"usable", false}, {"reason", reason}}; }

Json examine_here(const DoctorOptions& options) {
  try {
    Json found{{"usable", true}, {"reason", ""}};
    found.update(options.part == "vulkan-devices" ? list_vulkan_devices()
                 : options.part == "libraries"    ? describe_libraries(options)
                                                  : try_backend(options));
    return found;
  } catch (const std::exception& error) {
    return failure(error.what());
  }
}

// Drivers and layers print on stdout too, so the answer is the line that has this in front.
constexpr std::string_view kAnswerMark = "\ntensorpass doctor: ";

Json examine(const DoctorOptions& options, const char* part) {
  kit::Process child({tensorpass::program_path(), "doctor", "--part", part, "--device", options.device},
                     options.timeout_seconds * 1000);
  const std::string output = child.read_to_end();
  const int status = child.wait();
  if (const size_t mark = output.find(kAnswerMark); status == 0 && mark != std::string::npos) {
    const std::string rest = output.substr(mark + kAnswerMark.size());
    return Json::parse(rest.substr(0, rest.find('\n')));
  }
  const std::string said = child.errors();
  return failure(
      fmt::format("the test {}{}{}\n  reinstall the driver or library that it uses, or leave it out; "
                  "`tensorpass doctor --part {}` repeats the test, for a debugger",
                  status < 0 ? fmt::format("hung for {} s", options.timeout_seconds)
                             : fmt::format("crashed with status {}", status),
                  said.empty() ? "" : ": ", said.substr(0, said.find('\n')), part));
}

Json examine_machine(const DoctorOptions& options) {
  Json report{{"version", kDoctorVersion}, {"tensorpass", tp_version()}, {"backends", Json::array()}};
  report["vulkan"] = examine(options, "vulkan-devices");
  const Json libraries = examine(options, "libraries");
  for (const char* key : {"device", "cuda", "pairing", "nvrtc", "onnxruntime", "cache"}) {
    report[key] = libraries.value(key, libraries);
  }
  for (const char* backend : kBackends) {
    Json verdict{{"name", backend}};
    verdict.update(examine(options, backend));
    if (verdict["name"] == "tensorrt") verdict["note"] = kTensorRtNote;
    report["backends"].push_back(std::move(verdict));
  }
  return report;
}

std::string text_of(const Json& json) { return json.is_string() ? json.get<std::string>() : json.dump(); }

// A row for each line, with the title beside the first.
void add_rows(std::vector<Row>& rows, std::string title, std::string_view text) {
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find('\n', start), text.size());
    rows.push_back({std::exchange(title, ""), printable(std::string(text.substr(start, end - start)))});
  }
}

std::string list_features(const Json& device) {
  std::string text = text_of(device["name"]);
  for (const Json& feature : device["features"]) {
    const std::string reason = text_of(feature["reason"]);
    text += fmt::format("\n  {}: {}", text_of(feature["name"]), reason.empty() ? "yes" : "no: " + reason);
  }
  return text;
}

std::string list_vulkan(const Json& vulkan) {
  std::string text;
  for (const Json& device : vulkan["devices"]) {
    text += fmt::format("{} ({})\n  Vulkan {}, {}, UUID {}\n", text_of(device["name"]), text_of(device["type"]),
                        text_of(device["version"]), text_of(device["driver"]), text_of(device["uuid"]));
  }
  return text.empty() ? "no devices" : text;
}

std::string list_cuda(const Json& cuda) {
  std::string text = "for CUDA " + text_of(cuda["version"]);
  for (const Json& device : cuda["devices"]) {
    text += fmt::format("\n{}\n  compute capability {}, UUID {}", text_of(device["name"]),
                        text_of(device["compute_capability"]), text_of(device["uuid"]));
  }
  return text;
}

std::string format_report(const Json& report) {
  std::vector<Row> machine;
  const auto add = [&](const char* title, const char* key, const auto& describe) {
    const Json& part = report[key];
    add_rows(machine, title, part["usable"] == true ? describe(part) : "no: " + text_of(part["reason"]));
  };
  add("Vulkan", "vulkan", list_vulkan);
  add("chosen device", "device", list_features);
  add("CUDA driver", "cuda", list_cuda);
  add("pairing", "pairing", [](const Json& part) { return "by UUID, with " + text_of(part["name"]); });
  add("NVRTC", "nvrtc", [](const Json& part) { return text_of(part["version"]) + ", " + text_of(part["path"]); });
  add("ONNX Runtime", "onnxruntime", [](const Json& part) {
    return fmt::format("{}, with {}", text_of(part["version"]),
                       fmt::join(part["providers"].get<std::vector<std::string>>(), ", "));
  });
  add("cache", "cache", [](const Json& part) { return text_of(part["directory"]); });

  std::vector<Row> verdicts;
  for (const Json& backend : report["backends"]) {
    const std::string verdict = backend["usable"] == true ? "works" : "no: " + text_of(backend["reason"]);
    add_rows(verdicts, text_of(backend["name"]), verdict + "\n" + backend.value("note", ""));
  }
  return fmt::format("tensorpass {}\n{}\nback ends\n{}", tp_version(), format_table(machine, "<<"),
                     format_table(verdicts, "<<"));
}

void doctor_command(const DoctorOptions& options) {
  if (!options.part.empty()) {
    return fmt::print("{}{}\n", kAnswerMark,
                      examine_here(options).dump(-1, ' ', false, Json::error_handler_t::replace));
  }
  const Json report = examine_machine(options);
  fmt::print("{}", options.json ? dump(report) : format_report(report));
  if (std::ranges::none_of(report["backends"], [](const Json& backend) { return backend["usable"] == true; })) {
    tensorpass::fail(tensorpass::ErrorCode::Unavailable, "no back end works on this machine");
  }
}

}  // namespace

void add_doctor_command(CommandLine& program) {
  auto [command, options] = program.add("doctor", "Show what this machine has, and try each back end", doctor_command);
  std::vector<std::string> parts{"vulkan-devices", "libraries"};
  parts.insert(parts.end(), kBackends.begin(), kBackends.end());
  command.flag("--json", options.json, "Print the result as JSON");
  command.option("--device", options.device, "Part of the Vulkan device's name").value_name("NAME");
  command.option("--timeout", options.timeout_seconds, "After this long, a test counts as hung")
      .value_name("SECONDS")
      .range(1, 86400);
  command.option("--part", options.part, "Run one test, in this process, for a debugger").one_of(parts);
}

}  // namespace app
