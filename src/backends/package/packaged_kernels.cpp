// Compiles a program for the devices that players have, and chooses among the results on one of them.
#include "backends/package/packaged_kernels.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "backends/cuda/self_test.h"
#include "backends/targets.h"
#include "base/parallel.h"
#include "base/spelling.h"
#include "gpu/cuda/driver.h"

namespace tensorpass {
namespace {

constexpr const char* kArchitecturesEntry = "architectures";
constexpr const char* kCudaVersionEntry = "cuda";  // of the NVRTC that made the kernels, as "13.0"
constexpr const char* kSpirv = "spirv";
constexpr const char* kStale = "its kernels were made for other settings, or by another release of tensorpass";
// Between them, their cubins run on every desktop and server card from Turing to Blackwell.
constexpr std::array kAllArchitectures{75, 80, 86, 90, 100, 120};

// `kind` is kSpirv, or an architecture as NVRTC names it.
std::string entry_of(std::string_view kind, const Kernel& kernel) {
  return fmt::format("{}/{}", kind, digest({kernel.source}));
}

std::string ptx_architecture(int compute_capability) { return fmt::format("compute_{}", compute_capability); }

std::optional<int> leading_number(std::string_view text) {
  int number = 0;
  return std::from_chars(text.data(), text.data() + text.size(), number).ec == std::errc() ? std::optional(number)
                                                                                           : std::nullopt;
}

int parse_architecture(const std::string& given) {
  std::string digits = given.starts_with("sm_") ? given.substr(3) : given;
  std::erase(digits, '.');
  if (digits == "90a") digits.pop_back();
  const int number = leading_number(digits).value_or(0);
  if (std::to_string(number) != digits || number < kOldestComputeCapability || number > 999) {
    fail(ErrorCode::InvalidInput,
         "there is no architecture '{}'\n  list some from sm_75 on, such as sm_86,sm_120; or say all, or vulkan for "
         "SPIR-V alone",
         given);
  }
  return number;
}

void add_binaries(PackageEntries& entries, const Platform& platform, const Program& program, Language language,
                  const std::string& kind) {
  std::vector<Kernel> kernels;
  for (const Kernel& kernel : program.kernels) {
    if (kernel.language == language && !entries.contains(entry_of(kind, kernel))) kernels.push_back(kernel);
  }
  std::vector<std::string> binaries = platform.compile(kernels, kind);
  for (size_t index = 0; index < kernels.size(); ++index)
    entries[entry_of(kind, kernels[index])] = std::move(binaries[index]);
  if (language == Language::Glsl || kernels.empty()) return;
  const int version = platform.nvrtc().version();
  entries[kCudaVersionEntry] = fmt::format("{}.{}", version / 100, version % 100);
}

void add_cuda(PackageEntries& entries, const Platform& platform, Target target, const GenerateProgram& generate) {
  Program program = generate(target);
  add_binaries(entries, platform, program, Language::Glsl, kSpirv);
  add_binaries(entries, platform, program, Language::Cuda, cuda_architecture(target));
  if (std::exchange(target.wgmma, false)) {  // later cards lack it
    program = generate(target);
    add_binaries(entries, platform, program, Language::Glsl, kSpirv);
  }
  add_binaries(entries, platform, program, Language::Cuda, ptx_architecture(target.compute_capability));
}

// Its CUDA kernels are a user's, and those between them.
void add_shaders(PackageEntries& entries, const Platform& platform, const Program& program,
                 std::span<const int> architectures) {
  add_binaries(entries, platform, program, Language::Glsl, kSpirv);
  for (const int architecture : architectures) {
    add_binaries(entries, platform, program, Language::Cuda, cuda_architecture(typical_cuda_targets(architecture)[0]));
    add_binaries(entries, platform, program, Language::Cuda, ptx_architecture(architecture));
  }
}

bool has_shape(const Target& device, const MatrixShape& shape) {
  return std::ranges::any_of(device.matrix_shapes, [&](const MatrixShape& other) {
    return other.m == shape.m && other.n == shape.n && other.k == shape.k;
  });
}

// A GPU with tensor cores would lose more by plain shaders, every frame, than by compiling its own once.
bool suits(const Target& typical, const Target& device) {
  if (typical.shared_bytes > device.shared_bytes || typical.max_threads > device.max_threads ||
      typical.push_constant_bytes > device.push_constant_bytes || typical.software != device.software) {
    return false;
  }
  if (typical.matrix_shapes.empty()) return device.matrix_shapes.empty() || device.software;
  return typical.subgroup_size == device.subgroup_size &&
         typical.multiprocessor_shared_bytes == device.multiprocessor_shared_bytes &&
         std::ranges::all_of(typical.matrix_shapes, [&](const MatrixShape& shape) { return has_shape(device, shape); });
}

// A cubin also runs on later cards of its generation, but for Hopper's and the embedded ones.
bool runs_cubin(const Target& device, const Target& planned) {
  const auto stands_alone = [](int capability) { return capability == 87 || capability == 88 || capability == 101; };
  return device.compute_capability == planned.compute_capability ||
         (device.compute_capability / 10 == planned.compute_capability / 10 && !planned.wgmma &&
          !stands_alone(device.compute_capability) && !stands_alone(planned.compute_capability));
}

class KernelFinder {
 public:
  KernelFinder(const Platform& platform, const Package& package, const Target& device)
      : platform_(platform), package_(package), device_(device) {}

  // Fails with Unavailable, giving the reason.
  Program find(const GenerateProgram& generate) const {
    const std::vector<int> listed = parse_architectures(package_.find(kArchitecturesEntry).value_or("vulkan"));
    const auto later = std::ranges::upper_bound(listed, device_.compute_capability);
    const bool is_listed = later != listed.begin();
    const Target planned = cuda_target_for(is_listed ? later[-1] : device_.compute_capability);
    Program program = generate(device_.language == Language::Cuda ? planned : shader_target());
    std::vector<Kernel*> for_cuda;
    for (Kernel& kernel : program.kernels) {
      if (kernel.language == Language::Cuda) for_cuda.push_back(&kernel);
      if (kernel.language == Language::Glsl) kernel.binary = package_.find(entry_of(kSpirv, kernel)).value_or("");
    }
    if (for_cuda.empty()) return report_missing(std::move(program));
    if (!is_listed) {
      fail(ErrorCode::Unavailable, "it was compiled for {}, and this card is sm_{}",
           package_.require(kArchitecturesEntry), device_.compute_capability);
    }
    check_driver();
    find_cubins(for_cuda, planned);
    return report_missing(std::move(program));
  }

 private:
  Target cuda_target_for(int compute_capability) const {
    const std::vector<Target> typical = typical_cuda_targets(compute_capability);
    Target planned = device_.multiprocessor_shared_bytes != 0 ? typical.front() : typical.back();
    planned.multiprocessors = device_.multiprocessors;
    planned.wgmma = device_.wgmma && compute_capability == device_.compute_capability;
    return planned;
  }

  Target shader_target() const {
    for (const Target& typical : typical_shader_targets()) {
      if (suits(typical, device_)) return typical;
    }
    fail(ErrorCode::Unavailable, "it has no shaders for a device with these limits and matrix shapes");
  }

  // Shaders can always be compiled.
  Program report_missing(Program program) const {
    if (std::ranges::count(program.kernels, "", &Kernel::binary) > 0) {
      platform_.log(LogLevel::Info, fmt::format("{}: {}, so shaders are compiled here", package_.name(), kStale));
    }
    return program;
  }

  void check_driver() const {
    const std::string_view made_with = package_.find(kCudaVersionEntry).value_or("");
    const int driver = platform_.cuda_device().driver_version;
    if (leading_number(made_with).value_or(0) <= driver / 1000) return;
    fail(ErrorCode::Unavailable, "it was compiled with CUDA {}, and this driver runs only CUDA {}.{}", made_with,
         driver / 1000, driver % 1000 / 10);
  }

  void find_cubins(std::span<Kernel* const> kernels, const Target& planned) const {
    std::vector<Kernel*> from_ptx;
    for (Kernel* kernel : kernels) {
      if (runs_cubin(device_, planned))
        kernel->binary = package_.find(entry_of(cuda_architecture(planned), *kernel)).value_or("");
      if (!kernel->binary.empty()) continue;
      const auto ptx = package_.find(entry_of(ptx_architecture(planned.compute_capability), *kernel));
      if (!ptx) fail(ErrorCode::Unavailable, "{}", kStale);
      kernel->binary = *ptx;
      from_ptx.push_back(kernel);
    }
    if (from_ptx.empty()) return;
    compile_on_driver(from_ptx);
    platform_.log(LogLevel::Info, fmt::format("{} has no cubins for sm_{}, and so runs from its PTX for sm_{}",
                                              package_.name(), device_.compute_capability, planned.compute_capability));
  }

  // Replaces each kernel's PTX with a cubin.
  void compile_on_driver(std::span<Kernel* const> kernels) const {
    std::vector<std::pair<Kernel*, std::string>> missing;
    for (Kernel* kernel : kernels) {
      std::string name = digest({platform_.device().physical().identity(), kernel->binary}) + ".cubin";
      if (std::optional<std::string> cubin = platform_.cache().load(name)) {
        kernel->binary = std::move(*cubin);
      } else {
        missing.emplace_back(kernel, std::move(name));
      }
    }
    parallel_for(missing.size(), [&](size_t index) {
      std::string& binary = missing[index].first->binary;
      binary = compile_ptx(platform_.cuda_context(), binary);
    });
    for (const auto& [kernel, name] : missing) platform_.cache().store(name, kernel->binary);
  }

  const Platform& platform_;
  const Package& package_;
  const Target& device_;
};

}  // namespace

std::vector<int> parse_architectures(std::string_view list) {
  std::vector<int> architectures;
  const std::string text = ascii_lowercase(list);
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find_first_of(",; ", start), text.size());
    const std::string name = text.substr(start, end - start);
    if (name == "all") {
      architectures.insert(architectures.end(), kAllArchitectures.begin(), kAllArchitectures.end());
    } else if (!name.empty() && name != "vulkan") {
      architectures.push_back(parse_architecture(name));
    }
  }
  std::ranges::sort(architectures);
  architectures.erase(std::ranges::unique(architectures).begin(), architectures.end());
  return architectures;
}

void add_architectures(PackageEntries& entries, const Platform& platform, std::span<const int> architectures) {
  entries[kArchitecturesEntry] =
      architectures.empty() ? "vulkan" : fmt::format("sm_{}", fmt::join(architectures, ",sm_"));
  add_shaders(entries, platform, self_test_program(), architectures);
}

void add_kernels(PackageEntries& entries, const Platform& platform, std::span<const int> architectures,
                 const GenerateProgram& generate) {
  for (const Target& target : typical_shader_targets()) {
    try {
      add_shaders(entries, platform, generate(target), architectures);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::Unsupported) throw;  // otherwise, such a device gives the reason itself
    }
  }
  for (const int architecture : architectures) {
    platform.log(LogLevel::Info, fmt::format("compiling for sm_{}", architecture));
    for (const Target& target : typical_cuda_targets(architecture)) add_cuda(entries, platform, target, generate);
  }
}

std::optional<Program> program_from_package(const Platform& platform, const Package& package, const Target& device,
                                            const GenerateProgram& generate) {
  if (!package.find(kArchitecturesEntry)) return std::nullopt;  // it holds files alone
  std::string reason;
  try {
    return KernelFinder(platform, package, device).find(generate);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::Unavailable && error.code() != ErrorCode::Unsupported) throw;
    reason = fmt::format("{}: {}", package.name(), error.what());
  }
  try {
    if (device.compute_capability != 0) platform.nvrtc();
  } catch (const Error& error) {
    fail(error.code(), "{}\n  nor can kernels be compiled here: {}", reason, error.what());
  }
  platform.log(LogLevel::Warning, reason + "\n  so kernels are compiled here, and then cached");
  return std::nullopt;
}

}  // namespace tensorpass
