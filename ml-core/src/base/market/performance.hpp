#pragma once

#include <span>

#include <ml/base/market/backtest.hpp>

namespace ml {

// `counts` with the ratios and the drawdown of `returns`.
Performance with_ratios(Performance counts, std::span<const double> returns,
                        double periods_per_year);

}  // namespace ml
