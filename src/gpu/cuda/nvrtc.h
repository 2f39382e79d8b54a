// Compiles CUDA kernels with NVRTC, which is opened at run time and needs no GPU.
#pragma once

#include <memory>
#include <string>

namespace tensorpass {

// Thread-safe.
class Nvrtc {
 public:
  // Fails with Unavailable if it cannot be found.
  Nvrtc();
  Nvrtc(const Nvrtc&) = delete;
  Nvrtc& operator=(const Nvrtc&) = delete;
  ~Nvrtc();

  int version() const { return version_; }  // 1209 for 12.9
  const std::string& path() const { return path_; }
  // Names the version and the settings, for cache keys.
  std::string identity() const;

  // Gives a cubin for an `architecture` such as "sm_90a", or PTX for one such as "compute_90". Fails with Internal,
  // quoting the compiler.
  std::string compile(const std::string& source, const std::string& name, const std::string& architecture) const;

 private:
  struct Api;
  std::unique_ptr<Api> api_;
  std::string path_;
  int version_ = 0;
};

}  // namespace tensorpass
