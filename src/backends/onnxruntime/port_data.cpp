// Copies, widens and interleaves tensors' elements.
#include "backends/onnxruntime/port_data.h"

#include <algorithm>
#include <cstddef>

namespace tensorpass {

Tensor zeros(Type type, const std::vector<int64_t>& shape) {
  Tensor tensor{.type = type, .shape = shape};
  size_t count = 1;
  for (const int64_t extent : shape) count *= static_cast<size_t>(extent);
  tensor.floats.resize(type == Type::Float ? count : 0);
  tensor.ints.resize(type == Type::Float ? 0 : count);
  return tensor;
}

Tensor read_dense(Type type, std::vector<int64_t> shape, const void* data) {
  int64_t count = 1;
  for (const int64_t extent : shape) count *= extent;
  Tensor tensor{.type = type, .shape = std::move(shape)};
  if (type == Type::Float) {
    tensor.floats.assign(static_cast<const float*>(data), static_cast<const float*>(data) + count);
  } else {
    tensor.ints.assign(static_cast<const int32_t*>(data), static_cast<const int32_t*>(data) + count);
  }
  return tensor;
}

void write_dense(const Tensor& tensor, void* data) {
  if (tensor.type == Type::Float) {
    std::ranges::copy(tensor.floats, static_cast<float*>(data));
  } else {
    std::ranges::transform(tensor.ints, static_cast<int32_t*>(data), [](int64_t value) {
      return static_cast<int32_t>(std::clamp<int64_t>(value, INT32_MIN, INT32_MAX));
    });
  }
}

Tensor read_rgba(const float* rgba, int64_t width, int64_t height) {
  const auto pixels = static_cast<size_t>(width * height);
  Tensor tensor{.shape = {1, 4, height, width}, .floats = std::vector<float>(4 * pixels)};
  for (size_t pixel = 0; pixel < pixels; ++pixel) {
    for (size_t channel = 0; channel < 4; ++channel)
      tensor.floats[channel * pixels + pixel] = rgba[pixel * 4 + channel];
  }
  return tensor;
}

void write_rgba(const Tensor& tensor, float* rgba, int64_t row_pixels) {
  const float* value = tensor.floats.data();
  for (int64_t channel = 0; channel < 4; ++channel) {
    for (int64_t y = 0; y < tensor.shape[2]; ++y) {
      for (int64_t x = 0; x < tensor.shape[3]; ++x) rgba[(y * row_pixels + x) * 4 + channel] = *value++;
    }
  }
}

}  // namespace tensorpass
