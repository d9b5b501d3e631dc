#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace ml {

// Where a run stands at the end of a logging interval.
struct Progress {
  std::int64_t steps = 0;
  std::int64_t planned_steps = 0;
  double seconds = 0;                     // since the first step
  std::optional<double> best_validation;  // absent until one is known
};

// " 25%  1.00M of 4.00M steps  500k steps/s  6s left  best validation +0.01234"
std::string describe(const Progress& progress);

// `width` characters, filled from the left: "=====>    ".
std::string progress_bar(const Progress& progress, int width);

}  // namespace ml
