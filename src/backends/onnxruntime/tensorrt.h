// The `tensorrt` back end: a network in ONNX Runtime's TensorRT provider, on the library's CUDA stream and arena.
// The project has never run it on TensorRT itself.
#pragma once

#include "backends/onnxruntime/session.h"
#include "backends/platform.h"
#include "backends/run.h"

namespace tensorpass {

// Fails with Unavailable, giving the reason, unless ONNX Runtime has the provider and can load it.
void require_tensorrt(const Platform& platform);

// Of a network's inputs.
struct ShapeRange {
  TensorShapes smallest, largest;
};

// From the smallest square frame that the graph's requirements allow, up to `largest`.
ShapeRange shape_range(const op::Call& call, std::span<const Requirement> requirements, Symbols largest);

// Builds the engine of a RoutineKind::TensorRt routine, which can take minutes, or finds it in the cache.
StreamFunction make_tensorrt_function(const Platform& platform, const Routine& routine, bool fp32, void* stream,
                                      ShapeRange range);

}  // namespace tensorpass
