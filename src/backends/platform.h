// What all passes of a context share: the device, the caches, and libraries that are opened when first needed.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/cache.h"
#include "base/lazy.h"
#include "base/log.h"
#include "base/shared_objects.h"
#include "codegen/program.h"
#include "gpu/cuda/nvrtc.h"
#include "gpu/vulkan/device.h"

namespace tensorpass {

class CudaContext;
class CudaDriver;
class Package;
class StreamPool;
struct CudaDevice;

// Thread-safe.
class Platform {
 public:
  Platform(std::optional<VulkanDevice> device, CacheStorage cache, LogSink log);
  Platform(const Platform&) = delete;
  Platform& operator=(const Platform&) = delete;
  ~Platform();

  void log(LogLevel level, const std::string& message) const { log_(level, message); }
  const Cache& cache() const { return cache_; }
  // Kernels and weights on the device, which all passes that need the same ones share.
  const SharedObjects& shared() const { return shared_; }
  bool has_device() const { return device_.has_value(); }

  // These fail with Unavailable, giving the reason.
  const VulkanDevice& device() const;
  const Nvrtc& nvrtc() const;
  const CudaDriver& cuda_driver() const;
  const CudaDevice& cuda_device() const;  // the one that is device()
  const CudaContext& cuda_context() const;
  const StreamPool& cuda_streams() const;
  // The device as a CUDA target, once VK_NVX_binary_import has passed its self-test. After the first time on a driver
  // this comes from the cache, and needs neither the CUDA driver nor NVRTC. Nor is NVRTC needed if `package` suits.
  const Target& binary_import_target(const Package* package = nullptr) const;

  // SPIR-V for each shader, and what Nvrtc::compile gives for each CUDA kernel: the kernel's own binary, or one from
  // the cache, or else compiled on all cores.
  std::vector<std::string> compile(std::span<const Kernel> kernels, const std::string& architecture) const;
  std::vector<std::string> compile(std::span<const Kernel> kernels, const Target& target) const;

 private:
  const std::string& nvrtc_identity() const;
  std::string cache_entry(const Kernel& kernel, const std::string& architecture) const;

  LogSink log_;
  Cache cache_;
  std::optional<VulkanDevice> device_;
  Lazy<Nvrtc> nvrtc_;
  Lazy<std::string> nvrtc_identity_;
  Lazy<CudaDriver> cuda_driver_;
  Lazy<CudaDevice> cuda_device_;
  Lazy<CudaContext> cuda_context_;
  Lazy<StreamPool> cuda_streams_;
  Lazy<Target> binary_import_target_;
  SharedObjects shared_;
};

}  // namespace tensorpass
