// The device that passes and renderers share, and what keeps a forked child from destroying its parent's.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "kit/device.h"
#include "python/native/calls.h"

namespace python {

// Whether this process was forked from one that had opened a device.
bool is_forked();

// What a Python object holds. Destroying a T in a forked child would wait for threads that the child lacks, and so it
// is left alone there.
template <typename T>
class Held {
 public:
  template <typename... Arguments>
  explicit Held(std::in_place_t /*tag*/, Arguments&&... arguments)
      : object_(new T(std::forward<Arguments>(arguments)...), [](const T* object) {
          if (!is_forked()) delete object;
        }) {}

  T& operator*() const { return *object_; }
  T* operator->() const { return object_.get(); }

 private:
  std::shared_ptr<T> object_;
};

class Device {
 public:
  using Message = std::pair<int, std::string>;  // a tp_log_level and its text

  explicit Device(const std::string& name);

  const kit::Host& host() const { return host_; }
  // Fails with Unavailable if there is none.
  const kit::Device& vulkan() const;

  // Messages wait to be taken, so that no thread needs the GIL to leave one.
  std::vector<Message> take_log();
  // Logs what the pass's watch has seen.
  void report_watch(tp::Pass& pass, const std::string& pass_name);
  void log(tp_log_level level, std::string text);

 private:
  std::mutex mutex_;
  std::vector<Message> messages_;
  kit::Host host_;
};

void bind_device(nb::module_& module);

}  // namespace python
