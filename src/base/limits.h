// The limits on what is read, which bound the time, memory and stack that any file can take. docs/limits.md lists them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tensorpass::limits {

// File sizes, which are checked before a file is read.
inline constexpr uint64_t kModelBytes = uint64_t{1} << 30;  // also packages and cache entries
inline constexpr uint64_t kTextBytes = uint64_t{16} << 20;  // pass files, kernels, camera paths and light files
inline constexpr uint64_t kDataBytes = uint64_t{4} << 30;   // images, arrays, scenes and their buffers

// Nesting.
inline constexpr int kGraphDepth = 16;  // of subgraphs in a model
inline constexpr int kCallDepth = 32;   // of a model's functions
inline constexpr int kTextDepth = 64;   // of lists and tables in JSON and TOML

// Counts.
inline constexpr int64_t kModelNodes = 250'000;         // in the file, and once its functions are inlined
inline constexpr int64_t kModelFields = 4'000'000;      // names, attributes and the like
inline constexpr int64_t kWeights = int64_t{1} << 28;   // of a model, with its external files
inline constexpr size_t kGraphNodes = 1'000'000;        // once operators are spelled out in primitives
inline constexpr int64_t kGraphPorts = 1024;            // inputs, and outputs
inline constexpr size_t kSizeConditions = 1000;         // independent ones, that a network puts on its input's size
inline constexpr size_t kTextValues = size_t{1} << 21;  // in a camera path or a light file
inline constexpr size_t kStages = 64;                   // of a pass
inline constexpr size_t kKernelFiles = 1024;            // that a user's kernel includes
inline constexpr int kPastFrames = 64;                  // in a window

// Of one scene.
inline constexpr size_t kSceneElements = size_t{1} << 26;      // vertices, triangles, or elements of one accessor
inline constexpr size_t kSceneInstances = size_t{1} << 20;     // nodes, primitives, or placed primitives
inline constexpr size_t kNodeLevels = 32;                      // of detail
inline constexpr size_t kLevelInstances = size_t{1} << 24;     // placed levels of detail, and their primitives
inline constexpr size_t kImpostorViews = 64;                   // across its grid
inline constexpr size_t kSceneDeformations = size_t{1} << 28;  // joint weights, or morph deltas
inline constexpr size_t kSceneTexels = size_t{1} << 30;        // in all its images
inline constexpr size_t kSceneNumbers = size_t{1} << 24;       // that a glTF file may expand to, and for each byte:
inline constexpr size_t kSceneNumbersPerByte = 64;
inline constexpr size_t kVertexJoints = 64;
inline constexpr size_t kConcaveCorners = 2048;  // of one polygon
inline constexpr size_t kMaterialLibraries = 1024;

// Extents.
inline constexpr size_t kRank = 12;
inline constexpr int64_t kWindow = 1 << 15;                   // a kernel's side, stride, dilation or padding
inline constexpr int64_t kTensorElements = int64_t{1} << 40;  // of any shape in a graph
inline constexpr int64_t kTensorBytes = int64_t{1} << 32;     // of a tensor that a kernel reads or writes
inline constexpr uint32_t kImageSide = 1U << 20;              // of a frame: sums of coordinates fit in 32 bits
inline constexpr uint64_t kImagePixels = uint64_t{1} << 28;   // of an image file

}  // namespace tensorpass::limits
