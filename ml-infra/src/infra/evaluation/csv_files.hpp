#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <ml/base/market/backtest/backtest.hpp>
#include <ml/core/models/detail/forecasts.hpp>

namespace ml {

// Writes equity.csv and orders.csv, and for a portfolio positions.csv. Every number reads back
// exactly.
Status write_backtest(const Backtest& backtest, const std::filesystem::path& folder,
                      const std::string& prefix = "");

// A line for each scored origin and step ahead. Adds a warning where it left some out.
Status write_predictions(const Forecasts& forecasts, const std::filesystem::path& file,
                         std::vector<std::string>& warnings);

}  // namespace ml
