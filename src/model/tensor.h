// Tensors in host memory.
#pragma once

#include <cstdint>
#include <vector>

namespace tensorpass {

// On a GPU, Int is 32 bits wide, and Bool is an Int that holds 0 or 1.
enum class Type : uint8_t { Float, Int, Bool };

// Dense and row-major.
struct Tensor {
  Type type = Type::Float;
  std::vector<int64_t> shape;
  std::vector<float> floats;  // for Float
  std::vector<int64_t> ints;  // for Int and Bool
};

}  // namespace tensorpass
