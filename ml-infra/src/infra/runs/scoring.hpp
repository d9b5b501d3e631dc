#pragma once

#include <string>
#include <vector>

#include <ml/base/market/backtest.hpp>
#include <ml/infra/config/run_config.hpp>
#include <ml/infra/runs/summary.hpp>

// What train() and evaluate() share, so that they give the same numbers.
namespace ml {

// The file's bars, or the synthetic market's.
Result<BarFile> load_bars(const RunOptions& options);

// An error of the data gets the data's name in front. Any other is returned as it is.
Status name_data(const Status& status, const RunOptions& options);

// Sets `agent`, a backtest of `span`, beside the baselines.
Result<Scorecard> make_scorecard(const Backtest& agent, const Market& market, Span span,
                                 const RunOptions& options);

// Reasons to read a backtest's result with care.
std::vector<std::string> score_warnings(const Backtest& agent);

}  // namespace ml
