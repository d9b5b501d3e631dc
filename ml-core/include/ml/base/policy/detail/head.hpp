#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <numeric>
#include <vector>

#include <ml/base/policy.hpp>

namespace ml {

inline constexpr float kInt8Steps = 127;
inline constexpr float kMinInt8Range = 1e-20F;  // a row of zeros needs a step too

inline std::int8_t steps_in(float weight, float step) {
  return static_cast<std::int8_t>(
      std::clamp(std::nearbyint(weight / step), -kInt8Steps, kInt8Steps));
}

inline std::size_t row_length(const PolicyHead& head) {
  return std::max<std::size_t>(head.support.size(), 1);
}

// How many action rows are compared with one another: those of each branch, or all.
inline std::vector<int> row_groups(const PolicyHead& head) {
  if (!head.joint) return head.branches;
  return {std::accumulate(head.branches.begin(), head.branches.end(), 1, std::multiplies())};
}

inline std::int64_t action_rows(const PolicyHead& head) {
  const std::vector<int>& branches = head.branches;
  return head.joint
             ? std::accumulate(branches.begin(), branches.end(), std::int64_t{1}, std::multiplies())
             : std::accumulate(branches.begin(), branches.end(), std::int64_t{0});
}

inline int last_outputs(const Policy& policy) {
  int count = 0;
  for (const PolicyLayer& layer : policy.stages.back())
    count += static_cast<int>(layer.bias.size());
  return count;
}

}  // namespace ml
