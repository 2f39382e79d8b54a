// Opens a device, and collects its log.
#include "python/native/device.h"

#include <nanobind/stl/string.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "base/error.h"
#include "kit/runner.h"
#include "python/native/values.h"

namespace python {
namespace {

std::atomic<bool> forked = false;

// A driver's exit handlers would wait for the parent's threads, or free what the parent still uses. The latest handler
// runs first, once Python has finished, and this one ends the process there.
void note_fork() {
  forked = true;
#ifdef __GLIBC__
  on_exit(
      [](int status, void* /*argument*/) {
        static_cast<void>(std::fflush(nullptr));
        std::_Exit(status);
      },
      nullptr);
#endif
}

}  // namespace

bool is_forked() { return forked; }

Device::Device(const std::string& name)
    : host_({.name = name, .log = [this](tp_log_level level, const char* text) { log(level, text); }}) {
  if (host_.device() == nullptr) log(TP_LOG_WARNING, "running without Vulkan: " + host_.device_error());
}

const kit::Device& Device::vulkan() const {
  if (host_.device() != nullptr) return *host_.device();
  tensorpass::fail(tensorpass::ErrorCode::Unavailable, "this needs a Vulkan device: {}", host_.device_error());
}

void Device::log(tp_log_level level, std::string text) {
  const std::scoped_lock lock(mutex_);
  messages_.emplace_back(level, std::move(text));
}

std::vector<Device::Message> Device::take_log() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(messages_, {});
}

void Device::report_watch(tp::Pass& pass, const std::string& pass_name) {
  while (const std::optional<tp::WatchReport> report = pass.poll_watch())
    log(TP_LOG_WARNING, pass_name + ": " + kit::describe(*report));
}

void bind_device(nb::module_& module) {
  module.def("note_fork", note_fork);
  nb::class_<Held<Device>>(module, "Device")
      .def(
          "__init__", [](Held<Device>* self, const std::string& name) { new (self) Held<Device>(std::in_place, name); },
          nb::call_guard<nb::gil_scoped_release>())
      .def_prop_ro("name",
                   [](const Held<Device>& self) {
                     const kit::Device* vulkan = self->host().device();
                     return to_text(vulkan != nullptr ? vulkan->properties().deviceName : "no Vulkan device");
                   })
      .def_prop_ro("is_gpu",
                   [](const Held<Device>& self) {
                     const kit::Device* vulkan = self->host().device();
                     return vulkan != nullptr && !vulkan->is_software();
                   })
      .def("take_log", [](const Held<Device>& self) {
        nb::list messages;
        for (const auto& [level, text] : self->take_log()) messages.append(nb::make_tuple(level, to_text(text)));
        return messages;
      });
}

}  // namespace python
