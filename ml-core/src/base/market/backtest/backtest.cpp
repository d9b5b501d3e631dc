#include <ml/base/market/backtest/backtest.hpp>

#include <cmath>
#include <functional>
#include <utility>

#include <ml/base/market/backtest/strategies.hpp>

#include "base/market/backtest/simulation.hpp"

namespace ml {

Result<Backtest> backtest_at_costs(const Market& market, Span span, const Strategy& strategy,
                                   double multiple, std::uint64_t seed) {
  if (!std::isfinite(multiple) || multiple < 0) {
    return error(ErrorKind::kConfiguration, "a multiple of the costs must be at least 0, not ",
                 multiple);
  }
  const TradedSpan traded{market, span, same_object(strategy)};
  return simulate({&traded, 1}, seed, cost_multiple(multiple));
}

Result<Backtest> backtest(const Market& market, Span span, const Strategy& strategy,
                          std::uint64_t seed) {
  const TradedSpan traded{market, span, same_object(strategy)};
  return simulate({&traded, 1}, seed);
}

Result<Backtest> backtest(const Market& market, Span span, Policy policy, std::uint64_t seed) {
  const TradedSpan traded{market, span, policy_strategy(std::move(policy))};
  return simulate({&traded, 1}, seed);
}

}  // namespace ml
