// dlopen and LoadLibrary behind one interface.
#include "base/dynamic_library.h"

#include <filesystem>

#include "base/environment.h"
#include "base/error.h"
#include "base/path.h"

#ifdef _WIN32
#include <windows.h>
#else
#include <dlfcn.h>
#endif

namespace tensorpass {
namespace {

#ifdef _WIN32
// A library that is named by its path finds its own dependencies beside it, as NVRTC and ONNX Runtime must.
void* open_library(const std::string& path) {
  const std::filesystem::path file = native_path(path).make_preferred();
  return LoadLibraryExW(file.c_str(), nullptr, file.is_absolute() ? LOAD_WITH_ALTERED_SEARCH_PATH : 0);
}
auto find_symbol(void* library, const char* name) { return GetProcAddress(static_cast<HMODULE>(library), name); }
std::string loader_error() { return std::system_category().message(static_cast<int>(GetLastError())); }

std::filesystem::path path_of(HMODULE module) {
  std::wstring name(32768, L'\0');
  name.resize(GetModuleFileNameW(module, name.data(), static_cast<DWORD>(name.size())));
  return name;
}

std::filesystem::path executable_path() { return path_of(nullptr); }

std::filesystem::path module_path() {
  HMODULE module = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                     reinterpret_cast<LPCWSTR>(&module_path), &module);
  return path_of(module);
}
#else
void* open_library(const std::string& path) { return dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL); }
void* find_symbol(void* library, const char* name) { return dlsym(library, name); }
std::string loader_error() {
  const char* message = dlerror();  // NOLINT(concurrency-mt-unsafe): it is per thread in every C library in use
  return message != nullptr ? message : "unknown error";
}

std::filesystem::path executable_path() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored);
}

std::filesystem::path module_path() {
  Dl_info info{};
  if (dladdr(reinterpret_cast<void*>(&module_path), &info) == 0) return {};
  std::error_code ignored;
  return std::filesystem::canonical(info.dli_fname, ignored);
}
#endif

}  // namespace

DynamicLibrary::DynamicLibrary(std::string description, const char* variable, std::span<const std::string> candidates)
    : description_(std::move(description)) {
  if (const auto chosen = environment_variable(variable)) {
    path_ = *chosen;
    handle_ = open_library(path_);
    if (handle_ != nullptr) return;
    fail(ErrorCode::Unavailable, "{} could not be loaded: {}\n  {} names that file", description_, loader_error(),
         variable);
  }
  std::string first_error;
  for (const std::string& candidate : candidates) {
    handle_ = open_library(candidate);
    if (handle_ != nullptr) {
      path_ = candidate;
      return;
    }
    if (first_error.empty()) first_error = loader_error();
  }
  fail(ErrorCode::Unavailable, "{} could not be loaded: {}\n  install it, or set {} to its path", description_,
       first_error, variable);
}

DynamicLibrary::Function DynamicLibrary::symbol(const char* name) const {
  const auto address = find_symbol(handle_, name);
  if (address == nullptr) {
    fail(ErrorCode::Unavailable, "{} ({}) has no function {}\n  install a newer version", description_, path_, name);
  }
  return reinterpret_cast<Function>(address);
}

std::string module_directory() { return utf8_path(module_path().parent_path()); }

std::string program_path() { return utf8_path(executable_path()); }

}  // namespace tensorpass
