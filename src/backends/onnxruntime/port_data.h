// Converts between Tensors and the memory of ports.
#pragma once

#include <cstdint>
#include <vector>

#include "model/tensor.h"

namespace tensorpass {

Tensor zeros(Type type, const std::vector<int64_t>& shape);

// Dense 32-bit elements. Ints that do not fit are clamped.
Tensor read_dense(Type type, std::vector<int64_t> shape, const void* data);
void write_dense(const Tensor& tensor, void* data);

// Rows of RGBA floats, as a tensor of [1, 4, height, width].
Tensor read_rgba(const float* rgba, int64_t width, int64_t height);
void write_rgba(const Tensor& tensor, float* rgba, int64_t row_pixels);

}  // namespace tensorpass
