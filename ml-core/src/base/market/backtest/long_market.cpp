#include "base/market/backtest/long_market.hpp"

namespace ml {
namespace {

class ParityWeights {
 public:
  explicit ParityWeights(const Portfolio& portfolio) {
    for (const Holding& own : portfolio.holdings()) {
      if (!own.is_live) continue;
      ++count_;
      total_ += 1 / own.now.volatility;
    }
  }

  double count() const { return count_; }
  double of(const Holding& own) const { return 1 / own.now.volatility / total_; }

 private:
  double count_ = 0;
  double total_ = 0;
};

}  // namespace

MarketPeriod LongMarket::returns_of(const Portfolio& portfolio, std::span<const Arrival> arrivals) {
  holds_.resize(portfolio.holdings().size());
  const ParityWeights weights(portfolio);
  MarketPeriod period{.regime = portfolio.holdings().front().now.regime};
  for (const auto& [instrument, bar, is_warm, replayed] : arrivals) {
    const Holding& own = portfolio.holdings()[instrument];
    if (!own.is_live) continue;
    bool holds = holds_[instrument];
    double change = holds ? bar.close - carry_cost(1.0, 1.0, own.rules, bar)
                          : -carry_cost(0.0, 1.0, own.rules, bar);
    if (!holds && bar.session.takes_orders && bar.volume > 0) {
      change += bar.close - bar.open;
      holds = true;
    }
    if (holds) change -= bar.funding_within;
    holds_[instrument] = holds && bar.session.closing == Closing::kNone;
    period.risk_parity += weights.of(own) * change;
    period.equal_weight += change / weights.count();
  }
  return period;
}

double LongMarket::exposure_of(const Portfolio& portfolio) {
  const ParityWeights weights(portfolio);
  double exposure = 0;
  for (const Holding& own : portfolio.holdings()) {
    if (own.is_live)
      exposure += own.value() / portfolio.account().equity / weights.of(own) / weights.count();
  }
  return exposure;
}

}  // namespace ml
