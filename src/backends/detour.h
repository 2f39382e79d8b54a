// Launches that run outside the host's command buffer, and so split the frame.
#pragma once

#include "backends/guards.h"
#include "backends/vulkan/loaded_program.h"
#include "gpu/vulkan/timelines.h"

namespace tensorpass {

struct LaunchRange {
  size_t first = 0, end = 0;
};

// What a workspace lends its detours. It outlives them.
struct DetourContext {
  const Platform& platform;
  const LoadedProgram& loaded;
  const PassOptions& options;
  const Timelines& timelines;
  const DeviceBuffer& arena;
  std::span<const uint64_t> tensor_byte_offsets;
  Symbols largest;                 // valid only while a detour is being made
  const Guards* guards = nullptr;  // in debug mode
};

// One split. Its record functions allocate nothing.
class Detour {
 public:
  Detour() = default;
  Detour(const Detour&) = delete;
  Detour& operator=(const Detour&) = delete;
  virtual ~Detour() = default;

  virtual void record_departure(VkCommandBuffer commands, const Run& run) = 0;
  // Once `ready` reaches `value`, runs the launches and takes `done` there.
  virtual void launch(const Run& run, uint64_t value) = 0;
  virtual void record_return(VkCommandBuffer commands, const Run& run) = 0;

  // Fails if earlier work has faulted.
  virtual void check_health() const {}
  // Runs those of its launches that the run includes, outside any frame, and waits.
  virtual void run_now(const Run& run) = 0;
  // Once the latest run has finished, fills in its own among all the launches' times.
  virtual void report_times(std::span<double> milliseconds) const = 0;
};

}  // namespace tensorpass
