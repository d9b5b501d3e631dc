#include "base/market/performance.hpp"

#include <ml/base/statistics/returns.hpp>

namespace ml {

Performance with_ratios(Performance counts, std::span<const double> returns,
                        double periods_per_year) {
  const ReturnStatistics statistics = summarize_returns(returns, periods_per_year);
  counts.sharpe = statistics.sharpe;
  counts.sortino = statistics.sortino;
  counts.calmar = statistics.calmar;
  counts.max_drawdown = statistics.max_drawdown;
  return counts;
}

}  // namespace ml
