// One sweep over the elements for each measure.
#include "diagnosis/measures.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "model/bindings/color.h"
#include "model/interpreter.h"

namespace tensorpass {
namespace {

void note(Occurrences& occurrences, int64_t index) {
  if (occurrences.count++ == 0) occurrences.first = index;
}

Tensor code_values(const Tensor& light, Transfer transfer) {
  GraphBuilder builder;
  const Value input = builder.input("light", PortKind::Buffer, {light.shape.begin(), light.shape.end()});
  builder.output("code", PortKind::Buffer, apply_transfer(input, transfer));
  return std::move(interpret(builder.finish(), {&light, 1})[0]);
}

}  // namespace

Spread measure_spread(const Tensor& tensor) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  Spread range{.least = kInfinity, .most = -kInfinity};
  int64_t index = -1;
  for (const float value : tensor.floats) {
    ++index;
    if (value >= range.least && value <= range.most) continue;
    if (!std::isfinite(value)) {
      note(std::isnan(value) ? range.nans : range.infinities, index);
      continue;
    }
    if (value < range.least) std::tie(range.least, range.least_at) = std::pair(value, index);
    if (value > range.most) std::tie(range.most, range.most_at) = std::pair(value, index);
  }
  if (range.least > range.most) range.least = range.most = 0;
  return range;
}

Difference measure_difference(const Tensor& actual, const Tensor& expected) {
  Difference difference;
  double peak = 1;
  double largest = -1;
  double squares = 0;
  const float* given = actual.floats.data();
  const float* wanted = expected.floats.data();
  const int64_t count = std::ssize(expected.floats);
  for (int64_t index = 0; index < count; ++index) {
    if (!std::isfinite(wanted[index])) continue;
    peak = std::max<double>(peak, std::abs(wanted[index]));
    if (!std::isfinite(given[index])) {
      note(difference.non_finite, index);
      continue;
    }
    const double error = std::abs(double{given[index]} - wanted[index]);
    squares += error * error;
    if (error > largest) std::tie(largest, difference.at) = std::pair(error, index);
  }
  if (largest >= 0) {
    difference.share = largest / peak;
    difference.actual = given[difference.at];
    difference.expected = wanted[difference.at];
  }
  difference.psnr =
      squares > 0 ? 10 * std::log10(peak * peak * count / squares) : std::numeric_limits<double>::infinity();
  return difference;
}

Difference measure_difference(const Tensor& actual, const Tensor& expected, Transfer transfer) {
  const Difference plain = measure_difference(actual, expected);
  if (transfer == Transfer::Linear || expected.floats.empty()) return plain;
  Difference coded = measure_difference(code_values(actual, transfer), code_values(expected, transfer));
  coded.non_finite = plain.non_finite;  // some curves hide them
  return coded;
}

}  // namespace tensorpass
