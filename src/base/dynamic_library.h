// Shared libraries opened at run time, so that their absence is an error and not a failure to start.
#pragma once

#include <span>
#include <string>

namespace tensorpass {

// Stays loaded until the process ends: drivers start threads and register exit handlers that cannot be taken back.
class DynamicLibrary {
 public:
  // Opens the first of `candidates`, file names or paths, that loads. If the environment variable `variable` is set,
  // its value is the only candidate. Fails with Unavailable, naming `description`.
  DynamicLibrary(std::string description, const char* variable, std::span<const std::string> candidates);

  // The candidate that loaded.
  const std::string& path() const { return path_; }

  // Fails with Unavailable if the library lacks the function.
  template <typename Pointer>
  void load(Pointer& function, const char* name) const {
    function = reinterpret_cast<Pointer>(symbol(name));
  }

 private:
  using Function = void (*)();
  Function symbol(const char* name) const;

  std::string description_, path_;
  void* handle_ = nullptr;
};

// The folder of the program or shared library that this code is linked into; empty if it cannot be found.
std::string module_directory();
// The file of the running program; empty if it cannot be found.
std::string program_path();

}  // namespace tensorpass
