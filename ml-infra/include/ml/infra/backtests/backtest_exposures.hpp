#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include <ml/base/market/backtest/strategy.hpp>
#include <ml/infra/config/run_config.hpp>
#include <ml/infra/evaluation/summary.hpp>
#include <ml/infra/storage/destination.hpp>

namespace ml {

// Where the exposures come from: a column of the data, a file, or a strategy. Each exposure is the
// position that was decided at a bar's close, as a share of equity.
struct Exposures {
  std::string column;  // of `file`, or else of the data
  std::filesystem::path file;
  // It trades the bars once, and its targets are then judged like any others.
  std::function<Strategy(const Panel&)> strategy;
  std::string from;  // a date or time at which scoring starts at the earliest
};

// Trades a user's exposures, gives them a model's baselines and verdict, and
// writes a run folder. docs/backtest.md has the rules for times, gaps and limits.
//
//   ML_ASSIGN_OR_RETURN(auto summary, backtest_exposures({.data_file = "es.csv"}, {.column =
//   "signal"}));
Result<RunSummary> backtest_exposures(RunOptions options, const Exposures& exposures,
                                      const Destination& destination = {});

// The same with the settings of a run or of a study, of which those of training have no effect.
Result<RunSummary> backtest_exposures(const Settings& settings, const Catalog& catalog,
                                      const Exposures& exposures,
                                      const Destination& destination = {});

}  // namespace ml
