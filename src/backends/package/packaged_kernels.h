// A package's kernels. They are kept by the digest of their source, which is generated again when the package is used.
// So a release whose generator has changed finds no kernel that no longer suits it, and can still run the pass.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "backends/package/package.h"
#include "backends/platform.h"

namespace tensorpass {

using GenerateProgram = std::function<Program(const Target&)>;

// Compute capabilities in rising order, from a list such as "sm_86,sm_120". Fails with InvalidInput.
std::vector<int> parse_architectures(std::string_view list);

// Lists them, and adds what the `cuda` back end needs on each besides a pass's kernels.
void add_architectures(PackageEntries& entries, const Platform& platform, std::span<const int> architectures);

// Adds the program's SPIR-V for typical devices, and its cubins and PTX for each architecture. Needs no device.
void add_kernels(PackageEntries& entries, const Platform& platform, std::span<const int> architectures,
                 const GenerateProgram& generate);

// The program for the packaged target that is nearest to `device`, with each Kernel::binary that the package has.
// Nothing if kernels must be made for `device` after all: it then logs why, or fails with Unavailable if they cannot
// be.
std::optional<Program> program_from_package(const Platform& platform, const Package& package, const Target& device,
                                            const GenerateProgram& generate);

}  // namespace tensorpass
