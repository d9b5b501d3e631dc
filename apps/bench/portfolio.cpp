// The workload of a portfolio: from the bars of many instruments to the backtest of a linear model.
#include <chrono>
#include <utility>
#include <vector>

#include <ml/base/market/signal/linear.hpp>
#include <ml/base/market/synthetic/synthetic.hpp>

#include "bench.hpp"

namespace ml::bench {

Result<Json> time_portfolio(const Arguments& arguments) {
  SyntheticOptions market{.bars = 5000, .seed = arguments.seed, .instruments = 500};
  OptionSet keys;
  declare(keys, market);
  ML_RETURN_IF_ERROR(apply_all(arguments.settings, keys));
  const Span all{0, market.bars};

  SyntheticOptions few = market;
  few.instruments = 20;
  ML_ASSIGN_OR_RETURN(std::vector<InstrumentBars> seen, synthetic_panel(few));
  ML_ASSIGN_OR_RETURN(const Panel trained, Panel::create(std::move(seen), {}, all));
  const Policy policy = fit_linear(trained, all).policy();

  ML_ASSIGN_OR_RETURN(std::vector<InstrumentBars> instruments, synthetic_panel(market));
  const auto start = Clock::now();
  ML_ASSIGN_OR_RETURN(const Panel panel,
                      Panel::create(std::move(instruments), {}, trained.fit(), trained.fits()));
  const auto built = Clock::now();
  ML_ASSIGN_OR_RETURN(const Backtest traded, backtest(panel, all, policy));
  const auto end = Clock::now();

  Json result = heading_of(arguments, at::kCPU);
  result["instruments"] = market.instruments;
  result["bars"] = market.bars;
  result["trades"] = traded.performance.trades;
  result["feature_seconds"] = std::chrono::duration<double>(built - start).count();
  result["backtest_seconds"] = std::chrono::duration<double>(end - built).count();
  return result;
}

}  // namespace ml::bench
