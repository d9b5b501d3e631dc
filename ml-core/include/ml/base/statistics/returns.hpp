#pragma once

#include <optional>
#include <span>

namespace ml {

// By empyrical's conventions. A ratio that is undefined is empty.
struct ReturnStatistics {
  double mean = 0;
  double deviation = 0;           // of the sample
  double downside_deviation = 0;  // the root mean square of min(r, 0) over all periods
  double max_drawdown = 0;        // 0 or negative, counted from the first equity on
  std::optional<double> sharpe;   // yearly, like the next two
  std::optional<double> sortino;
  std::optional<double> calmar;
};

// `returns` are simple ones: 0.01 is a gain of 1%.
ReturnStatistics summarize_returns(std::span<const double> returns, double periods_per_year);

}  // namespace ml
