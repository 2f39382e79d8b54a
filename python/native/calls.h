// Leaves Python for slow work, and comes back to it from the library's callbacks.
#pragma once

#include <nanobind/nanobind.h>
#include <tensorpass/tensorpass.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace python {

namespace nb = nanobind;

enum class Scalar : uint8_t { Uint8, Int32, Float16, Float32 };

// Dense memory that Python may use until the callback returns.
struct View {
  void* data = nullptr;
  Scalar scalar = Scalar::Float32;
  std::vector<int64_t> shape;
};

// Runs `work` with the GIL released. `functions` is a dict of what call_python may call meanwhile on this thread. If
// one of those raises, that exception comes out of here, in place of the library's report of it.
void without_gil(nb::handle functions, const std::function<void()>& work);

// Calls functions[name](stream, inputs, outputs), where the stream is 0 for host memory. Returns what a
// tp_stream_callback does.
const char* call_python(const char* name, void* stream, const std::vector<View>& inputs,
                        const std::vector<View>& outputs) noexcept;

// The callback of a live pass, which calls the function `name`. That must outlive the pass.
tp_callback live_callback(const std::string& name);

// Throws KeyboardInterrupt, or whatever else a pending signal's handler raises. For use inside without_gil.
void check_signals();

void bind_views(nb::module_& module);

}  // namespace python
