// What a tensor of floats holds, and how far it is from another. Elements are named by their row-major index.
#pragma once

#include <cstdint>

#include "model/bindings.h"

namespace tensorpass {

inline constexpr float kLargestHalf = 65504;

struct Occurrences {
  int64_t count = 0, first = 0;
};

struct Spread {
  float least = 0, most = 0;  // of the finite elements
  int64_t least_at = 0, most_at = 0;
  Occurrences nans, infinities;

  float peak() const { return most > -least ? most : -least; }
  bool is_finite() const { return nans.count == 0 && infinities.count == 0; }
};

Spread measure_spread(const Tensor& tensor);

// Over the elements where the expected value is finite.
struct Difference {
  // The largest error, as a share of the expected tensor's largest magnitude or of 1, whichever is more.
  double share = 0;
  double psnr = 0;  // with the same peak; infinite if there is no error
  int64_t at = 0;
  float actual = 0, expected = 0;  // there
  Occurrences non_finite;          // of the actual elements, which `share` and `psnr` leave out
};

Difference measure_difference(const Tensor& actual, const Tensor& expected);
// Between the code values of two images. A curve's inverse magnifies errors where the eye does not see them.
Difference measure_difference(const Tensor& actual, const Tensor& expected, Transfer transfer);

}  // namespace tensorpass
