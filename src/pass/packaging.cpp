// Packs a pass's files, and compiles what each back end would make of them.
#include "pass/packaging.h"

#include <set>

#include "backends/package/packaged_kernels.h"
#include "base/spelling.h"
#include "codegen/user_code.h"
#include "pass/placement.h"
#include "pass/selection.h"

namespace tensorpass {
namespace {

void add_graph(PackageEntries& entries, const Platform& platform, const Graph& graph, bool fp32,
               std::span<const int> architectures) {
  try {
    add_kernels(entries, platform, architectures,
                [&](const Target& target) { return generate_program(graph, target, {.fp32 = fp32}); });
  } catch (const Error& error) {
    compiler::rethrow_for_user(graph, error);
  }
}

// Gives the reason if the back end cannot have the pass, whatever the machine.
std::optional<Error> try_placing(const PassModel& model, BackendKind kind, Placement& placement) {
  try {
    placement = place_stages(model, kind, automatic_order(&model, false));
    model.graph(placement.externals);
    return std::nullopt;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::Unsupported && error.code() != ErrorCode::Unavailable) throw;
    return error;
  }
}

void add_all_kernels(PackageEntries& entries, const Platform& platform, const PassModel& model,
                     std::span<const int> architectures) {
  std::set<Externals> done;
  std::optional<Error> refusal;
  // `cuda` has the same graph as `cuda-interop`.
  for (const BackendKind kind : {BackendKind::CudaInterop, BackendKind::Vulkan, BackendKind::Cpu}) {
    Placement placement;
    const std::optional<Error> reason = try_placing(model, kind, placement);
    if (!refusal) refusal = reason;
    if (reason || !done.insert(placement.externals).second) continue;
    const bool on_cpu = kind == BackendKind::Cpu;
    if (on_cpu && done.size() == 1) {
      platform.log(LogLevel::Warning, fmt::format("the package will run only on cpu: {}", refusal->what()));
    }
    add_graph(entries, platform, model.graph(placement.externals), on_cpu || model.description().fp32,
              on_cpu && !placement.has_cuda_code ? std::span<const int>() : architectures);
  }
  if (done.empty()) throw Error(*refusal);
}

}  // namespace

std::string make_package(const Platform& platform, const PassDescription& pass, std::string_view architectures,
                         std::optional<bool> fp32) {
  const bool has_kernels = ascii_lowercase(architectures) != "none";
  const std::vector<int> listed = has_kernels ? parse_architectures(architectures) : std::vector<int>();
  if (has_kernels && listed.empty() && needs_cuda(pass)) {
    fail(ErrorCode::InvalidInput,
         "{}: it has CUDA code, so its package needs architectures\n  list some, such as sm_86", pass.path);
  }
  if (!pass.raw_inputs.empty() || !pass.raw_outputs.empty()) {
    fail(ErrorCode::InvalidArgument, "a package cannot hold raw tensors\n  make them buffers in the pass file");
  }
  PackageEntries entries = pack_pass(pass, fp32.value_or(pass.fp32));
  read_pass(pass.path, {.contents = encode_package(entries)});  // fails if a file could not be found again
  if (!has_kernels) return encode_package(entries);
  PassDescription own = pass;
  own.fp32 = fp32.value_or(pass.fp32);
  add_architectures(entries, platform, listed);
  add_all_kernels(entries, platform, PassModel(std::move(own)), listed);
  return encode_package(entries);
}

}  // namespace tensorpass
