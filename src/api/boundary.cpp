// Errors, strings and sized structs.
#include "api/boundary.h"

#include <algorithm>
#include <cstring>
#include <new>

struct tp_error {
  tp_error_code code;
  std::string message;
};

namespace tensorpass {
namespace {

// For when there is no memory to make an error with.
const tp_error kOutOfMemory{TP_ERROR_OUT_OF_MEMORY, "out of memory"};

static_assert(static_cast<int>(ErrorCode::InvalidArgument) + 1 == TP_ERROR_INVALID_ARGUMENT &&
              static_cast<int>(ErrorCode::Internal) + 1 == TP_ERROR_INTERNAL);

}  // namespace

tp_error* current_error() noexcept {
  try {
    try {
      throw;
    } catch (const Error& error) {
      return new tp_error{static_cast<tp_error_code>(static_cast<int>(error.code()) + 1), error.what()};
    } catch (const std::bad_alloc&) {
      return const_cast<tp_error*>(&kOutOfMemory);
    } catch (const std::exception& error) {
      return new tp_error{TP_ERROR_INTERNAL, std::string("internal error: ") + error.what()};
    } catch (...) {
      return new tp_error{TP_ERROR_INTERNAL, "a callback threw an exception"};
    }
  } catch (...) {
    return const_cast<tp_error*>(&kOutOfMemory);
  }
}

char* copy_string(const std::string& text) {
  char* copy = new char[text.size() + 1];
  std::memcpy(copy, text.c_str(), text.size() + 1);
  return copy;
}

void check_struct_size(uint32_t struct_size, size_t known_size, const char* name) {
  if (struct_size >= known_size && struct_size <= 4096) return;
  fail(ErrorCode::InvalidArgument, "`{}` has a struct_size of {}\n  set it to the struct's sizeof, {}", name,
       struct_size, known_size);
}

const void* sized_element(const void* array, size_t index, size_t known_size, const char* name) {
  const uint32_t size = *static_cast<const uint32_t*>(array);
  check_struct_size(size, known_size, name);
  const char* element = static_cast<const char*>(array) + index * size;
  if (std::any_of(element + known_size, element + size, [](char byte) { return byte != 0; })) {
    fail(ErrorCode::InvalidArgument, "`{}` sets a field that tensorpass {} does not know", name, tp_version());
  }
  return element;
}

}  // namespace tensorpass

const char* tp_version() { return TENSORPASS_VERSION; }

tp_error_code tp_error_get_code(const tp_error* error) {
  return error != nullptr ? error->code : TP_ERROR_INVALID_ARGUMENT;
}

const char* tp_error_get_message(const tp_error* error) { return error != nullptr ? error->message.c_str() : ""; }

void tp_error_destroy(tp_error* error) {
  if (error != &tensorpass::kOutOfMemory) delete error;
}

void tp_string_destroy(char* string) { delete[] string; }
