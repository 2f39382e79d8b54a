// tensorpass._native: what the Python package needs of the C++ side. _native.pyi describes it.
#include <nanobind/stl/string.h>

#include <algorithm>
#include <cstring>
#include <new>

#include "base/error.h"
#include "kit/files/error.h"
#include "kit/files/picture.h"
#include "python/native/device.h"
#include "python/native/passes.h"
#include "python/native/rendering.h"
#include "python/native/values.h"

namespace python {
namespace {

const char* exception_name(tensorpass::ErrorCode code) {
  using enum tensorpass::ErrorCode;
  switch (code) {
    case InvalidArgument:
    case InvalidInput: return "InputError";
    case Unsupported: return "UnsupportedError";
    case Unavailable: return "UnavailableError";
    case OutOfMemory: return "OutOfMemoryError";
    case DeviceFault: return "DeviceError";
    default: return "Error";
  }
}

void set_exception(const char* name, const char* message) {
  PyErr_SetObject(nb::module_::import_("tensorpass._errors").attr(name).ptr(), to_text(message).ptr());
}

void translate_exception(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const tensorpass::Error& error) {
    set_exception(exception_name(error.code()), error.what());
  } catch (const kit::InputError& error) {
    set_exception("InputError", error.what());
  } catch (const std::bad_alloc&) {
    set_exception("OutOfMemoryError", "out of memory\n  try a smaller size");
  } catch (const std::exception& error) {
    set_exception("Error", error.what());
  }
}

// Gives RGBA floats, and how many channels the file has.
nb::tuple read_pixels(const nb::bytes& path, int content) {
  kit::HostValue value;
  uint32_t channels = 0;
  without_gil({}, [&, file = to_path(path)] {
    const kit::Image image = kit::read_image(file);
    value = {.shape = {image.height, image.width, 4},
             .floats = kit::to_pixels(image, static_cast<tp_content>(content))};
    channels = image.channels;
  });
  return nb::make_tuple(to_array(std::move(value)), channels);
}

using Pixels = nb::ndarray<const float, nb::shape<-1, -1, 4>, nb::c_contig, nb::device::cpu>;

void write_pixels(const nb::bytes& path, const Pixels& rgba, uint32_t channels, int content, int bits) {
  without_gil({}, [&, file = to_path(path)] {
    using enum kit::SampleType;
    const kit::SampleType type =
        kit::is_float(kit::image_format(file)) ? (bits == 16 ? F16 : F32) : (bits == 16 ? U16 : U8);
    const kit::Image image =
        kit::to_image({rgba.data(), rgba.size()}, static_cast<uint32_t>(rgba.shape(1)),
                      static_cast<uint32_t>(rgba.shape(0)), type, static_cast<tp_content>(content));
    kit::write_image(file, kit::convert(image, channels, type));
  });
}

// What each sample of a file of 8 or 16 bits stands for.
nb::object decoding_table(int bits, int content) {
  const uint32_t count = bits == 8 ? 1U << 8 : 1U << 16;
  kit::Image ramp = kit::make_image(count, 1, 1, bits == 8 ? kit::SampleType::U8 : kit::SampleType::U16);
  for (uint32_t code = 0; code < count; ++code) {
    const auto wide = static_cast<uint16_t>(code);
    if (bits == 8) {
      ramp.data[code] = static_cast<std::byte>(code);
    } else {
      std::memcpy(&ramp.data[code * sizeof wide], &wide, sizeof wide);
    }
  }
  return to_array({.shape = {count, 4}, .floats = kit::to_pixels(ramp, static_cast<tp_content>(content))});
}

}  // namespace
}  // namespace python

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param): nanobind's signature
  using namespace python;
  nb::set_leak_warnings(false);  // the devices are kept for as long as the process lives
  nb::register_exception_translator(translate_exception);
  module.def("version", tp_version);
  module.def("read_pixels", read_pixels);
  module.def("write_pixels", write_pixels);
  module.def("decoding_table", decoding_table);
  bind_views(module);
  bind_device(module);
  bind_passes(module);
  bind_rendering(module);
}
