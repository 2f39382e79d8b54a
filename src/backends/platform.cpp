// Opens libraries on demand, and compiles kernels through the cache.
#include "backends/platform.h"

#include "backends/cuda/self_test.h"
#include "backends/targets.h"
#include "base/parallel.h"
#include "base/stopwatch.h"
#include "gpu/cuda/stream_pool.h"
#include "gpu/vulkan/glsl.h"
#include "gpu/vulkan/spirv.h"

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

const StreamPool& Platform::cuda_streams() const {
  return cuda_streams_.get([&] { return StreamPool(cuda_context()); });
}

// The lack of a compiler is not kept, since a later pass may bring a package.
const Target& Platform::binary_import_target(const Package* package) const {
  const SelfTest test = binary_import_target_.is_settled() ? SelfTest() : prepare_self_test(*this, package);
  return binary_import_target_.get([&] { return run_self_test(*this, test); });
}

std::string Platform::cache_entry(const Kernel& kernel, const std::string& architecture) const {
  if (kernel.language == Language::Glsl) return digest({glsl_compiler_identity(), kernel.source}) + ".spv";
  return digest({nvrtc_identity(), architecture, kernel.source}) +
         (architecture.starts_with("sm_") ? ".cubin" : ".ptx");
}

std::vector<std::string> Platform::compile(std::span<const Kernel> kernels, const Target& target) const {
  return compile(kernels, cuda_architecture(target));
}

std::vector<std::string> Platform::compile(std::span<const Kernel> kernels, const std::string& architecture) const {
  struct Job {
    size_t index = 0;
    std::string entry, label;
    double milliseconds = 0;
  };
  const Stopwatch stopwatch;
  std::vector<std::string> binaries;
  std::vector<Job> jobs;
  for (const Kernel& kernel : kernels) {
    if (!binaries.emplace_back(kernel.binary).empty()) continue;
    const std::string entry = cache_entry(kernel, architecture);
    binaries.back() = cache_.load(entry).value_or("");
    if (!binaries.back().empty()) continue;
    const std::string stem = entry.substr(0, kDigestLength);
    jobs.push_back({binaries.size() - 1, entry, fmt::format("{} ({})", kernel.name, stem)});
    cache_.store_note(stem + (kernel.language == Language::Cuda ? ".cu" : ".comp"), kernel.source);
  }
  parallel_for(jobs.size(), [&](size_t number) {
    const Stopwatch own;
    Job& job = jobs[number];
    const Kernel& kernel = kernels[job.index];
    binaries[job.index] = kernel.language == Language::Cuda ? nvrtc().compile(kernel.source, job.label, architecture)
                                                            : compile_glsl(kernel.source, job.label);
    job.milliseconds = own.milliseconds();
  });
  for (size_t index = 0; index < kernels.size(); ++index) {
    const Kernel& kernel = kernels[index];
    if (!kernel.is_users || kernel.language != Language::Glsl || !has_descriptors(binaries[index])) continue;
    fail(ErrorCode::InvalidInput,
         "kernel {} declares a uniform, a sampler, an image or a buffer, and nothing would be bound to it\n"
         "  list images and tables under 'inputs', and numbers under 'parameters'",
         kernel.name);
  }
  for (const Job& job : jobs) {
    cache_.store(job.entry, binaries[job.index]);
    log(LogLevel::Debug, fmt::format("{} took {:.0f} ms to compile", job.label, job.milliseconds));
  }
  log(LogLevel::Debug, fmt::format("compiled {} of {} kernels in {:.0f} ms; the rest were cached or packaged",
                                   jobs.size(), kernels.size(), stopwatch.milliseconds()));
  return binaries;
}

}  // namespace tensorpass
