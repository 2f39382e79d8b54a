// The back ends: what each needs, whether it works here, and choosing the first that can run a model.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backends/backend.h"
#include "backends/platform.h"
#include "pass/pass_model.h"

namespace tensorpass {

// Fails with InvalidInput on an unknown name.
BackendKind parse_backend(std::string_view name);
// Of a list such as "cuda, vulkan"; nothing for "auto".
std::optional<std::vector<BackendKind>> parse_backends(std::string_view list);
// What "auto" means: all back ends but tensorrt, fastest first. A null model counts as a light one.
std::vector<BackendKind> automatic_order(const PassModel* model, bool software_device);

std::vector<Capability> capabilities_for(std::span<const BackendKind> kinds);

// Fails with the reason if the back end could not compile and run a new model here.
void probe_backend(const Platform& platform, BackendKind kind);

struct Refusal {
  BackendKind kind;
  std::string reason;
};

struct Selection {
  BackendKind kind = BackendKind::Cpu;  // of the networks
  std::vector<BackendKind> stages;
  const Graph* graph = nullptr;      // the model's
  std::unique_ptr<Backend> backend;  // null if there is no device
  uint64_t weight_bytes = 0;
  std::vector<Refusal> refusals;
};

// Logs the choice and each refusal. If all refuse, fails with all their reasons.
Selection select_backend(const Platform& platform, const PassModel& model, std::string_view list,
                         const PassOptions& options);

}  // namespace tensorpass
