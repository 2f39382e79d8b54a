// What every function of the C API shares: handles, sized structs, and turning exceptions into errors.
#pragma once

#include <tensorpass/tensorpass.h>

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "base/error.h"

namespace tensorpass {

class PassModel;
class Platform;

// Call it inside a catch block.
tp_error* current_error() noexcept;

template <typename Body>
tp_error* guarded(const Body& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (...) {
    return current_error();
  }
}

template <typename T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) fail(ErrorCode::InvalidArgument, "`{}` is null", name);
  return *pointer;
}

// Checks an out-parameter, and clears it so that it is null after a failure.
template <typename T>
T*& result(T** pointer, const char* name) {
  return required(pointer, name) = nullptr;
}

inline std::string_view text_or_empty(const char* text) { return text != nullptr ? text : ""; }

// For tp_string_destroy.
char* copy_string(const std::string& text);

// Element `index` of an array of sized structs. A newer header's struct is accepted if its new fields are zero.
const void* sized_element(const void* array, size_t index, size_t known_size, const char* name);

template <typename T>
const T& read_sized(const T* array, const char* name, size_t index = 0) {
  return *static_cast<const T*>(sized_element(&required(array, name), index, sizeof(T), name));
}

void check_struct_size(uint32_t struct_size, size_t known_size, const char* name);

// Fills in the fields that this version knows.
template <typename T>
void write_sized(T* destination, T value, const char* name) {
  check_struct_size(required(destination, name).struct_size, sizeof(T), name);
  value.struct_size = destination->struct_size;
  *destination = value;
}

}  // namespace tensorpass

struct tp_context {
  std::shared_ptr<const tensorpass::Platform> platform;
};

struct tp_model {
  std::shared_ptr<const tensorpass::PassModel> model;
};
