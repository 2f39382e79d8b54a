// Compiles CUDA kernels with NVRTC, which is opened at run time and needs no GPU.
#pragma once

#include <memory>
#include <string>

namespace tensorpass {

// Thread-safe.
class Nvrtc {
 public:
  // Names the settings, for cache keys. It leaves out NVRTC's version, so that a warm cache needs no NVRTC.
  static std::string identity(const std::string& architecture);

  // Fails with Unavailable if it cannot be found.
  Nvrtc();
  Nvrtc(const Nvrtc&) = delete;
  Nvrtc& operator=(const Nvrtc&) = delete;
  ~Nvrtc();

  // Gives a cubin for an `architecture` such as "sm_90a". Fails with Internal, quoting the compiler.
  std::string compile(const std::string& source, const std::string& name, const std::string& architecture) const;

 private:
  struct Api;
  std::unique_ptr<Api> api_;
  int version_ = 0;  // 1209 for 12.9
};

}  // namespace tensorpass
