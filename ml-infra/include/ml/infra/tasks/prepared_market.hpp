#pragma once

#include <string>
#include <vector>

#include <ml/base/market/portfolio/panel.hpp>
#include <ml/infra/config/run_config.hpp>

namespace ml {

// Bars as a run would have them before it screens their features.
struct PreparedMarket {
  RunOptions options;  // with what the data has settled, such as the lot
  Panel panel;         // fitted on the training span
  Spans spans;
  std::string data_sha256;
  std::vector<std::string> warnings;
};

// Reads the data that the options name, or makes the synthetic market.
Result<PreparedMarket> prepare_market(RunOptions options);

}  // namespace ml
