// Turns options into the library's descriptions.
#include "apps/setup.h"

#include <fmt/format.h>

#include <algorithm>

#include "apps/table.h"
#include "kit/runner.h"

namespace app {

kit::DeviceOptions device_options(const PassOptions& options) {
  const tp_log_level least = options.verbose ? TP_LOG_DEBUG : options.quiet ? TP_LOG_WARNING : TP_LOG_INFO;
  const auto log = [least](tp_log_level level, const char* text) {
    if (level >= least) fmt::print(stderr, "{}{}\n", level == TP_LOG_WARNING ? "warning: " : "", text);
  };
  return {.backends = options.backends, .name = options.device, .log = log};
}

tp::PassDesc pass_desc(const PassOptions& options) {
  tp::PassDesc desc{.backends = options.backends.c_str(),
                    .precision = precision(options),
                    .memory_budget_bytes = options.memory_budget_bytes};
  if (options.tune) desc.flags |= TP_PASS_TUNE;
  if (options.no_wgmma) desc.flags |= TP_PASS_NO_WGMMA;
  return desc;
}

tp_precision precision(const PassOptions& options) {
  if (options.precision.empty()) return TP_PRECISION_DEFAULT;
  return options.precision == "fp32" ? TP_PRECISION_FP32 : TP_PRECISION_FP16;
}

tp::Model load_model(const std::string& path, std::span<const tp::RawTensor> raw_tensors) {
  return kit::take(tp::Model::load({.path = path.c_str(),
                                    .raw_tensors = raw_tensors.data(),
                                    .raw_tensor_count = static_cast<uint32_t>(raw_tensors.size())}));
}

std::string device_name(const kit::Host& host) {
  return host.device() != nullptr ? host.device()->properties().deviceName : "no Vulkan device";
}

void require_device(const kit::Host& host, const std::string& job) {
  if (host.device() == nullptr) throw std::runtime_error(job + " needs a Vulkan device: " + host.device_error());
}

void announce_device(const kit::Host& host, const PassOptions& options) {
  if (host.device() == nullptr) {
    fmt::print(stderr, "warning: running without Vulkan: {}\n", host.device_error());
  } else if (!options.quiet) {
    fmt::print(stderr, "device: {}\n", device_name(host));
  }
}

std::vector<tp::WatchReport> report_watch(tp::Pass& pass, const std::string& prefix) {
  std::vector<tp::WatchReport> reports;
  while (const std::optional<tp::WatchReport> report = pass.poll_watch()) {
    fmt::print(stderr, "warning: {}\n", printable(prefix + kit::describe(*report)));
    reports.push_back(*report);
  }
  if (std::ranges::count(reports, TP_OUTPUT, &tp::WatchReport::direction) > 0) {
    fmt::print(stderr, "  `tensorpass check` names the node where they start\n");
  }
  return reports;
}

}  // namespace app
