// What the planner and the code generator know about a device.
#pragma once

#include <cstdint>
#include <vector>

namespace tensorpass {

enum class Language : uint8_t { Glsl, Cuda };

// A subgroup-scope cooperative matrix product with fp16 operands and an fp32 accumulator.
struct MatrixShape {
  int m = 0, n = 0, k = 0;
};

struct Target {
  Language language = Language::Glsl;  // of the network's kernels; those that touch ports are always GLSL
  int shared_bytes = 16384;            // that one workgroup may use
  int max_threads = 128;               // in one workgroup
  int push_constant_bytes = 128;
  int multiprocessor_shared_bytes = 0;  // that resident workgroups may use together; 0 for the architecture's all
  int multiprocessors = 0;              // 0 when unknown
  bool for_any_card = false;            // that count then sizes the grids, but changes no kernel

  // GLSL. With no shapes, convolutions use plain arithmetic, and the kernels need only Vulkan's bufferDeviceAddress
  // and shaderStorageImageWriteWithoutFormat. With some, they also need cooperativeMatrix, vulkanMemoryModel,
  // shaderFloat16, storageBuffer16BitAccess, subgroupSizeControl and computeFullSubgroups.
  std::vector<MatrixShape> matrix_shapes;
  int subgroup_size = 32;
  bool software = false;  // a CPU driver, whose compiler takes minutes over a kernel that suits a GPU

  // CUDA.
  int compute_capability = 0;  // 86 for sm_86; at least 75
  bool wgmma = false;          // only at 90, whose kernels are then compiled for sm_90a
};

}  // namespace tensorpass
