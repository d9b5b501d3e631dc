#pragma once

#include <string>
#include <vector>

#include <ml/infra/backtests/backtest_exposures.hpp>
#include <ml/infra/data/read_exposures.hpp>
#include <ml/infra/tasks/prepared_market.hpp>

namespace ml {

// The bars, and a user's rows for each of their instruments.
struct ExposureInputs {
  PreparedMarket market;
  Span times;                          // at which they may be scored
  std::vector<ExposureSeries> series;  // in the order of the instruments
  bool is_trusted = false;             // data.trusted_features names the exposure
};

Result<ExposureInputs> load_exposures(RunOptions options, const Exposures& exposures);

}  // namespace ml
