// Work that the compiler cannot see into: a user's code, or a network that another runtime runs.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/dim.h"
#include "model/tensor.h"

namespace tensorpass {

enum class RoutineKind : uint8_t {
  GlslKernel,
  CudaKernel,
  Function,     // of single elements, in the subset that GLSL and CUDA share; it becomes part of a generated kernel
  Callback,     // of the host, on a CUDA stream
  CpuCallback,  // of the host, on host memory
  Cpu,          // a network, by `run`
  TensorRt,     // a network, on a CUDA stream
};

inline constexpr std::array kRoutineKindNames{"GLSL kernel", "CUDA kernel",  "function", "callback",
                                              "callback",    "ONNX Runtime", "TensorRT"};

// How a routine finds a tensor's elements in memory.
enum class Element : uint8_t { Float32, Int32, Bool32, Float16 };

constexpr Type type_of(Element element) {
  return element == Element::Int32 ? Type::Int : element == Element::Bool32 ? Type::Bool : Type::Float;
}
constexpr Element element_of(Type type) {
  return type == Type::Int ? Element::Int32 : type == Type::Bool ? Element::Bool32 : Element::Float32;
}

// A tensor's batch, channels, height and width. Axes that it lacks count as 1, and extra ones join the batch.
std::array<Dim, 4> picture_extents(const Shape& shape, bool channels_last);

// A routine's sizes are expressions over these symbols: the first input's picture_extents, then each input's axes.
inline constexpr int kMostRoutineAxes = 8;
inline Dim input_extent_symbol(int input, int axis) { return Dim::symbol(4 + input * kMostRoutineAxes + axis); }

// Dense and row-major.
struct RoutineTensor {
  std::string name;
  Element element = Element::Float32;
  bool channels_last = false;
  std::optional<Shape> shape;  // of an output; without one, it has the first input's
};

struct RoutineParameter {
  std::string name;
  std::vector<float> values;  // the default
};

// A user's file. Source text names it only by its mark, so no path ever becomes code.
struct SourceFile {
  std::string mark, path;
};

// Row-major floats or 32-bit integers.
struct DenseTensor {
  void* data = nullptr;
  std::vector<int64_t> shape;
};

struct Model;

struct Routine {
  RoutineKind kind = RoutineKind::Cpu;
  std::string name;  // the file's path, the callback's name or the model's
  std::vector<RoutineTensor> inputs, outputs;
  std::vector<RoutineParameter> parameters;
  Dim scratch_bytes;

  // Kernels and functions.
  std::string source;             // with its includes in place
  std::vector<SourceFile> files;  // the first is the main one

  // Kernels.
  std::optional<std::array<Dim, 3>> grid;  // in blocks; without one, a thread for each pixel of the first output
  std::array<int, 3> block{32, 4, 1};
  bool may_be_recorded = false;  // a CUDA kernel that has opted into the host's command buffer

  // Cpu and TensorRt.
  std::shared_ptr<const Model> network;

  // TensorRt.
  bool fp32 = false;
  std::vector<std::string> fp32_nodes;

  // Cpu. Thread-safe.
  std::function<void(std::span<const DenseTensor> inputs, std::span<const DenseTensor> outputs)> run_in_place;
  std::function<std::vector<Tensor>(std::span<const Tensor>)> run;

  bool is_callback() const { return kind == RoutineKind::Callback || kind == RoutineKind::CpuCallback; }
  bool is_on_cpu() const { return kind == RoutineKind::Cpu || kind == RoutineKind::CpuCallback; }
};

}  // namespace tensorpass
