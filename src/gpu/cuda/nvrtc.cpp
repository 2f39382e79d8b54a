// Finds NVRTC in the places where toolkits, conda and pip put it, and calls it.
#include "gpu/cuda/nvrtc.h"

#include <nvrtc.h>

#include <array>
#include <vector>

#include "base/dynamic_library.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/file.h"
#include "base/path.h"

// clang-format off
#define TP_NVRTC_FUNCTIONS(X) \
  X(nvrtcCompileProgram) X(nvrtcCreateProgram) X(nvrtcDestroyProgram) X(nvrtcGetCUBIN) X(nvrtcGetCUBINSize) \
  X(nvrtcGetErrorString) X(nvrtcGetProgramLog) X(nvrtcGetProgramLogSize) X(nvrtcVersion) X(nvrtcGetPTX) \
  X(nvrtcGetPTXSize)
// clang-format on

namespace tensorpass {
namespace {

namespace fs = std::filesystem;

#ifdef _WIN32
constexpr std::array kFileNames{"nvrtc64_130_0.dll", "nvrtc64_120_0.dll"};
constexpr char kPathSeparator = ';';
#else
constexpr std::array kFileNames{"libnvrtc.so.13", "libnvrtc.so.12"};
constexpr char kPathSeparator = ':';
#endif

constexpr const char* kStandard = "--std=c++17";
constexpr const char* kDeviceByDefault = "--device-as-default-execution-space";  // so a user's code can be GLSL too

// Folders that may hold a toolkit or a Python installation.
std::vector<fs::path> installation_prefixes() {
  std::vector<fs::path> prefixes;
  for (const char* variable : {"CUDA_PATH", "CUDA_HOME", "VIRTUAL_ENV", "CONDA_PREFIX"}) {
    if (const auto value = environment_variable(variable)) prefixes.push_back(native_path(*value));
  }
  prefixes.emplace_back("/usr/local/cuda");
  prefixes.emplace_back("/opt/cuda");
  if (const auto home = environment_variable("HOME")) prefixes.push_back(native_path(*home) / ".local");
  const std::string path = environment_variable("PATH").value_or("") + kPathSeparator;
  for (size_t start = 0, end = 0; start < path.size(); start = end + 1) {
    end = path.find(kPathSeparator, start);
    prefixes.push_back(native_path(path.substr(start, end - start)).parent_path());
  }
  // A relative entry would load code from wherever the program was started.
  std::erase_if(prefixes, [](const fs::path& prefix) { return !prefix.is_absolute(); });
  return prefixes;
}

void add_pip_folders(const fs::path& prefix, std::vector<fs::path>& folders) {
  for (const std::string& name : list_folder(utf8_path(prefix / "lib"))) {
    if (!name.starts_with("python3")) continue;
    for (const char* packages : {"site-packages", "dist-packages"}) {
      for (const char* wheel : {"cu13", "cuda_nvrtc"})
        folders.push_back(prefix / "lib" / native_path(name) / packages / "nvidia" / wheel / "lib");
    }
  }
}

std::vector<std::string> candidate_paths() {
  std::vector<fs::path> folders;
  if (const std::string own = module_directory(); !own.empty()) folders.push_back(native_path(own));
  for (const fs::path& prefix : installation_prefixes()) {
    for (const char* folder : {"lib64", "lib", "bin", "bin/x64"}) folders.push_back(prefix / folder);
    add_pip_folders(prefix, folders);
  }
  std::vector<std::string> candidates(kFileNames.begin(), kFileNames.end());
  for (const fs::path& folder : folders) {
    for (const char* name : kFileNames) {
      if (std::string path = utf8_path(folder / name); file_exists(path)) candidates.push_back(std::move(path));
    }
  }
  return candidates;
}

}  // namespace

struct Nvrtc::Api {
#define TP_DECLARE(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses): it is a name
  TP_NVRTC_FUNCTIONS(TP_DECLARE)
#undef TP_DECLARE

  void check(nvrtcResult result) const {
    if (result == NVRTC_ERROR_OUT_OF_MEMORY) fail(ErrorCode::OutOfMemory, "NVRTC ran out of memory");
    if (result != NVRTC_SUCCESS) fail(ErrorCode::Internal, "NVRTC failed: {}", nvrtcGetErrorString(result));
  }

  std::string log_of(nvrtcProgram program) const {
    size_t size = 0;
    check(nvrtcGetProgramLogSize(program, &size));
    std::string log(size, '\0');
    check(nvrtcGetProgramLog(program, log.data()));
    log.resize(log.find('\0'));
    return log;
  }
};

std::string Nvrtc::identity() const { return fmt::format("nvrtc {} {} {}", version_, kStandard, kDeviceByDefault); }

Nvrtc::Nvrtc() : api_(std::make_unique<Api>()) {
  const DynamicLibrary library("NVRTC", "TENSORPASS_NVRTC_LIBRARY", candidate_paths());
#define TP_LOAD(name) library.load(api_->name, #name);
  TP_NVRTC_FUNCTIONS(TP_LOAD)
#undef TP_LOAD
  path_ = library.path();
  int major = 0;
  int minor = 0;
  api_->check(api_->nvrtcVersion(&major, &minor));
  version_ = major * 100 + minor;
}

Nvrtc::~Nvrtc() = default;

std::string Nvrtc::compile(const std::string& source, const std::string& name, const std::string& architecture) const {
  nvrtcProgram program = nullptr;
  api_->check(api_->nvrtcCreateProgram(&program, source.c_str(), (name + ".cu").c_str(), 0, nullptr, nullptr));
  const auto destroy = [&](nvrtcProgram* made) { api_->nvrtcDestroyProgram(made); };
  const std::unique_ptr<nvrtcProgram, decltype(destroy)> owner(&program, destroy);

  const std::string target = "--gpu-architecture=" + architecture;
  std::vector<const char*> options{target.c_str(), kStandard, kDeviceByDefault};
  // Only a user's code has line marks, and compute-sanitizer and Nsight Compute can then name its lines.
  if (source.find("\n#line ") != std::string::npos) options.push_back("--generate-line-info");
  if (version_ >= 1209) options.push_back("--no-cache");  // its own would duplicate ours, and start the CUDA driver
  const nvrtcResult result = api_->nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data());
  if (result == NVRTC_ERROR_OUT_OF_MEMORY) api_->check(result);
  if (result == NVRTC_ERROR_INVALID_OPTION || result == NVRTC_ERROR_BUILTIN_OPERATION_FAILURE) {
    fail(ErrorCode::Unavailable, "NVRTC {}.{} cannot compile for {}: {}", version_ / 100, version_ % 100, architecture,
         api_->log_of(program));
  }
  if (result != NVRTC_SUCCESS) {
    fail(ErrorCode::Internal, "kernel {} does not compile for {}:\n{}", name, architecture, api_->log_of(program));
  }
  const bool ptx = architecture.starts_with("compute_");
  size_t size = 0;
  api_->check((ptx ? api_->nvrtcGetPTXSize : api_->nvrtcGetCUBINSize)(program, &size));
  std::string binary(size, '\0');
  api_->check((ptx ? api_->nvrtcGetPTX : api_->nvrtcGetCUBIN)(program, binary.data()));
  return binary;
}

}  // namespace tensorpass
