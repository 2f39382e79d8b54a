// Keeps, for each thread, the Python functions of the call that is under way and the exception that one has raised.
#include "python/native/calls.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/vector.h>

#include <exception>
#include <span>
#include <utility>

namespace python {
namespace {

// Calls nest when a live pass runs another pass.
class Call {
 public:
  explicit Call(nb::handle given) : functions(given), outer_(std::exchange(innermost, this)) {}
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() { innermost = outer_; }

  static inline thread_local Call* innermost = nullptr;
  nb::handle functions;
  std::exception_ptr raised;

 private:
  Call* outer_;
};

std::vector<View> views_of(std::span<const tp_stream_tensor> tensors) {
  std::vector<View> views;
  for (const auto& [name, data, type, shape] : tensors) {
    const Scalar scalar = type == TP_ELEMENT_FLOAT32   ? Scalar::Float32
                          : type == TP_ELEMENT_FLOAT16 ? Scalar::Float16
                                                       : Scalar::Int32;
    views.push_back({data, scalar, {shape.extents, shape.extents + shape.rank}});
  }
  return views;
}

nb::dlpack::dtype dtype_of(Scalar scalar) {
  switch (scalar) {
    case Scalar::Uint8: return nb::dtype<uint8_t>();
    case Scalar::Int32: return nb::dtype<int32_t>();
    case Scalar::Float16: return {static_cast<uint8_t>(nb::dlpack::dtype_code::Float), 16, 1};
    default: return nb::dtype<float>();
  }
}

template <typename Array>
Array array_of(const View& view, int device_type, int device_index) {
  const std::vector<size_t> shape(view.shape.begin(), view.shape.end());
  return Array(view.data, shape.size(), shape.data(), {}, nullptr, dtype_of(view.scalar), device_type, device_index);
}

}  // namespace

void without_gil(nb::handle functions, const std::function<void()>& work) {
  Call call(functions);
  try {
    const nb::gil_scoped_release released;
    work();
  } catch (...) {
    if (call.raised) std::rethrow_exception(call.raised);
    throw;
  }
}

const char* call_python(const char* name, void* stream, const std::vector<View>& inputs,
                        const std::vector<View>& outputs) noexcept {
  Call* call = Call::innermost;
  if (call == nullptr) return "it was called from outside Python";
  const nb::gil_scoped_acquire acquired;
  try {
    constexpr auto kCopy = nb::rv_policy::copy;
    call->functions[name](reinterpret_cast<uintptr_t>(stream), nb::cast(inputs, kCopy), nb::cast(outputs, kCopy));
    return nullptr;
  } catch (...) {
    call->raised = std::current_exception();
    return "it raised an exception";
  }
}

tp_callback live_callback(const std::string& name) {
  const auto function = [](void* user_data, const tp_stream_call* call) {
    return call_python(static_cast<const char*>(user_data), call->stream, views_of({call->inputs, call->input_count}),
                       views_of({call->outputs, call->output_count}));
  };
  return {.name = "python", .function = function, .user_data = const_cast<char*>(name.c_str())};
}

void check_signals() {
  const nb::gil_scoped_acquire acquired;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void bind_views(nb::module_& module) {
  nb::class_<View>(module, "View")
      .def_ro("shape", &View::shape)
      .def(
          "numpy", [](const View& view) { return array_of<nb::ndarray<nb::numpy>>(view, nb::device::cpu::value, 0); },
          nb::rv_policy::reference)
      .def(
          "cuda_capsule",
          [](const View& view, int device) { return array_of<nb::ndarray<>>(view, nb::device::cuda::value, device); },
          nb::rv_policy::reference);
}

}  // namespace python
