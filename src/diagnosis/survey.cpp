// Asks each driver and library about itself.
#include "diagnosis/survey.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <chrono>

#include "backends/onnxruntime/session.h"
#include "gpu/cuda/driver.h"

namespace tensorpass {
namespace {

using Json = nlohmann::ordered_json;

Json attempt(Json (*describe)(const Platform&), const Platform& platform) {
  Json found{{"usable", true}, {"reason", ""}};
  try {
    found.update(describe(platform));
    return found;
  } catch (const Error& error) {
    return {{"usable", false}, {"reason", error.what()}};
  }
}

Json vulkan_device(const Platform& platform) {
  constexpr std::array<const char*, kCapabilityCount> kNames{
      "buffer addresses and storage images", "timeline semaphores", "cooperative matrices",
      "CUDA kernels in command buffers", "exported memory and semaphores"};
  const VulkanDevice& device = platform.device();
  Json features = Json::array();
  for (const char* name : kNames) {
    const std::string& reason = device.why_missing(static_cast<Capability>(features.size()));
    features.push_back({{"name", name}, {"usable", reason.empty()}, {"reason", reason}});
  }
  return {{"name", device.physical().name()}, {"features", std::move(features)}};
}

Json cuda_device(const CudaDevice& device) {
  return {{"name", device.name},
          {"compute_capability", fmt::format("{}.{}", device.compute_capability / 10, device.compute_capability % 10)},
          {"uuid", fmt::format("{:02x}", fmt::join(device.uuid, ""))}};
}

Json cuda_driver(const Platform& platform) {
  const std::vector<CudaDevice> devices = list_devices(platform.cuda_driver());
  if (devices.empty()) fail(ErrorCode::Unavailable, "the CUDA driver has no devices\n  check CUDA_VISIBLE_DEVICES");
  const int version = devices[0].driver_version;
  Json found{{"version", fmt::format("{}.{}", version / 1000, version % 1000 / 10)}};
  for (const CudaDevice& device : devices) found["devices"].push_back(cuda_device(device));
  return found;
}

Json pairing(const Platform& platform) { return cuda_device(platform.cuda_device()); }

Json nvrtc(const Platform& platform) {
  const Nvrtc& compiler = platform.nvrtc();
  return {{"version", fmt::format("{}.{}", compiler.version() / 100, compiler.version() % 100)},
          {"path", compiler.path()}};
}

Json onnx_runtime(const Platform& /*platform*/) {
  const OnnxRuntime runtime;
  return {{"version", runtime.version()}, {"providers", runtime.providers()}};
}

// The entry must change, since an old one says nothing of a folder that has filled up since.
Json cache(const Platform& platform) {
  const Cache& store = platform.cache();
  if (store.place().empty()) fail(ErrorCode::Unavailable, "there is no cache folder\n  set TENSORPASS_CACHE_DIR");
  const std::string name = digest({"survey"}) + ".probe";
  const std::string stamp = std::to_string(std::chrono::system_clock::now().time_since_epoch().count());
  const std::optional<std::string> before = store.load(name);
  store.store(name, stamp);
  if (store.load(name) == before) {
    fail(
        ErrorCode::Unavailable,
        "{} cannot be written, so kernels are compiled at every start\n  set TENSORPASS_CACHE_DIR to a writable folder",
        store.place());
  }
  return {{"directory", store.place()}};
}

}  // namespace

std::string survey_platform(const Platform& platform) {
  const Json report{{"device", attempt(vulkan_device, platform)},     {"cuda", attempt(cuda_driver, platform)},
                    {"pairing", attempt(pairing, platform)},          {"nvrtc", attempt(nvrtc, platform)},
                    {"onnxruntime", attempt(onnx_runtime, platform)}, {"cache", attempt(cache, platform)}};
  return report.dump(2, ' ', false, Json::error_handler_t::replace);
}

}  // namespace tensorpass
