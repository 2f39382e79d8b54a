// Opens libraries on demand, and compiles kernels through the cache.
#include "backends/platform.h"

#include "backends/cuda/self_test.h"
#include "backends/targets.h"
#include "base/parallel.h"
#include "base/stopwatch.h"
#include "gpu/cuda/driver.h"
#include "gpu/vulkan/glsl.h"

namespace tensorpass {

Platform::Platform(std::optional<VulkanDevice> device, CacheStorage cache, LogSink log)
    : log_(std::move(log)), cache_(std::move(cache), log_), device_(std::move(device)) {}

Platform::~Platform() = default;

const VulkanDevice& Platform::device() const {
  if (!device_) fail(ErrorCode::Unavailable, "there is no Vulkan device");
  return *device_;
}

const Nvrtc& Platform::nvrtc() const {
  return nvrtc_.get([] { return Nvrtc(); });
}

// A warm cache needs no NVRTC: without one, the kernels are those of the last that used the cache.
const std::string& Platform::nvrtc_identity() const {
  return nvrtc_identity_.get([&] {
    const std::string entry = digest({"the last NVRTC"}) + ".compiler";
    const std::optional<std::string> last = cache_.load(entry);
    try {
      std::string identity = nvrtc().identity();
      if (identity != last) cache_.store(entry, identity);
      return identity;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::Unavailable || !last) throw;
      return std::string(*last);
    }
  });
}

const CudaDriver& Platform::cuda_driver() const {
  return cuda_driver_.get([] { return CudaDriver(); });
}

const CudaDevice& Platform::cuda_device() const {
  return cuda_device_.get([&] {
    const PhysicalDevice& physical = device().physical();
    return pair_device(list_devices(cuda_driver()), physical.uuid, physical.name());
  });
}

const CudaContext& Platform::cuda_context() const {
  return cuda_context_.get([&] { return CudaContext(cuda_driver(), cuda_device().handle); });
}

const Target& Platform::binary_import_target() const {
  return binary_import_target_.get([&] { return test_binary_import(*this); });
}

std::vector<std::string> Platform::compile(std::span<const Kernel> kernels, const Target& target) const {
  const Stopwatch stopwatch;
  const std::string architecture = cuda_architecture(target);
  std::vector<std::string> binaries(kernels.size());
  std::vector<std::string> names;
  std::vector<size_t> missing;
  for (const Kernel& kernel : kernels) {
    const bool cuda = kernel.language == Language::Cuda;
    names.push_back(cuda ? digest({nvrtc_identity(), architecture, kernel.source})
                         : digest({glsl_compiler_identity(), kernel.source}));
    if (auto binary = cache_.load(names.back() + (cuda ? ".cubin" : ".spv"))) {
      binaries[names.size() - 1] = std::move(*binary);
    } else {
      missing.push_back(names.size() - 1);
      cache_.store_note(names.back() + (cuda ? ".cu" : ".comp"), kernel.source);
    }
  }
  std::vector<double> milliseconds(kernels.size());
  parallel_for(missing.size(), [&](size_t job) {
    const Stopwatch own;
    const size_t index = missing[job];
    const Kernel& kernel = kernels[index];
    const std::string name = fmt::format("{} ({})", kernel.name, names[index]);
    binaries[index] = kernel.language == Language::Cuda ? nvrtc().compile(kernel.source, name, architecture)
                                                        : compile_glsl(kernel.source, name);
    milliseconds[index] = own.milliseconds();
  });
  for (const size_t index : missing) {
    cache_.store(names[index] + (kernels[index].language == Language::Cuda ? ".cubin" : ".spv"), binaries[index]);
    log(LogLevel::Debug,
        fmt::format("{} ({}) took {:.0f} ms to compile", kernels[index].name, names[index], milliseconds[index]));
  }
  log(LogLevel::Debug, fmt::format("compiled {} of {} kernels in {:.0f} ms; the rest were cached", missing.size(),
                                   kernels.size(), stopwatch.milliseconds()));
  return binaries;
}

}  // namespace tensorpass
