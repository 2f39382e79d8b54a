// The middle of several numbers.
#pragma once

#include <algorithm>
#include <vector>

namespace tensorpass {

// The upper one of an even count; 0 of none.
template <typename Number = double>
Number median(std::vector<Number> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + static_cast<std::ptrdiff_t>(values.size() / 2);
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

}  // namespace tensorpass
