#pragma once

#include <algorithm>
#include <vector>

namespace wildsplat {

// `values` must not be empty.
inline float quantile(std::vector<float> values, float share) {
  const auto chosen = values.begin() + size_t(share * float(values.size() - 1));
  std::nth_element(values.begin(), chosen, values.end());
  return *chosen;
}

// Of an even count, the mean of the middle two. Sorts `values`, which must not be empty.
template <typename T>
T median(std::vector<T>& values) {
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

}  // namespace wildsplat
