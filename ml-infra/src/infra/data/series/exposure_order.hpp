#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>

#include <ml/base/status.hpp>

namespace ml::data {

// A rolling window or a shift over rows that go back in time reads later bars. With a long window
// that shows in no test of the values, so exposures are refused unless nearly all their rows go on.
template <class Row>
Status check_exposures_run_forward(std::span<const Row> rows, std::string_view name) {
  constexpr std::int64_t kMaxStepsBack = 2;
  std::int64_t back = 0;
  std::int64_t forth = 0;
  for (std::size_t at = 1; at < rows.size(); ++at) {
    back += rows[at].time_ns < rows[at - 1].time_ns ? 1 : 0;
    forth += rows[at].time_ns > rows[at - 1].time_ns ? 1 : 0;
  }
  if (back <= std::min(forth, kMaxStepsBack)) return ok();
  return error(ErrorKind::kData, name, ": the rows of the exposures go back in time ", back,
               " times, and a rolling window or a shift over such rows reads the future. Sort the",
               " bars oldest first, as with sort_index(), and then compute the exposures again");
}

}  // namespace ml::data
