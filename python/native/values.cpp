// Copies arrays in, and hands vectors out.
#include "python/native/values.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <memory>

namespace python {
namespace {

template <typename T>
void copy_if_of_type(const HostArray& array, std::vector<T>& elements) {
  if (array.dtype() != nb::dtype<T>()) return;
  const auto* first = static_cast<const T*>(array.data());
  elements.assign(first, first + array.size());
}

}  // namespace

nb::str to_text(std::string_view text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

std::vector<kit::HostValue> to_values(const nb::list& values) {
  std::vector<kit::HostValue> result;
  for (const nb::handle given : values) {
    kit::HostValue& value = result.emplace_back();
    value.name = nb::cast<std::string>(given[0]);
    value.shape = nb::cast<std::vector<int64_t>>(given[1]);
    if (given[2].is_none()) continue;
    const auto array = nb::cast<HostArray>(given[2]);
    const nb::gil_scoped_release released;
    copy_if_of_type(array, value.floats);
    copy_if_of_type(array, value.ints);
  }
  return result;
}

nb::object to_array(kit::HostValue value) {
  auto* kept = new kit::HostValue(std::move(value));
  const nb::capsule owner(kept, [](void* own) noexcept { delete static_cast<kit::HostValue*>(own); });
  const std::vector<size_t> shape(kept->shape.begin(), kept->shape.end());
  const bool has_ints = !kept->ints.empty();
  void* data = has_ints ? static_cast<void*>(kept->ints.data()) : kept->floats.data();
  const nb::dlpack::dtype type = has_ints ? nb::dtype<int32_t>() : nb::dtype<float>();
  return nb::ndarray<nb::numpy>(data, shape.size(), shape.data(), owner, nullptr, type).cast();
}

}  // namespace python
