// The strategy that knows the synthetic market's signal.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include <ml/base/market/backtest/detail/scores.hpp>

#include "base/market/synthetic/planted_signal.hpp"

namespace ml {
namespace {

// What a band would have done so far, if every return had been the expected one.
struct BandRecord {
  double band = 0;
  double held = 0;
  double gain = 0;
  double turnover = 0;
  double variance = 0;

  void update(double wanted, double expected_return, double volatility, double dead_band) {
    const double target = std::clamp(within_band(held, wanted, band), -1.0, 1.0);
    const double exposure = std::abs(target - held) > dead_band ? target : held;
    turnover += std::abs(exposure - held);
    gain += exposure * expected_return;
    variance += std::pow(exposure * volatility, 2);
    held = exposure;
  }

  double sharpe(double cost) const {
    return variance > 0 ? (gain - (cost * turnover)) / std::sqrt(variance) : 0;
  }
};

// The spread, the impact and the fee of a usual trade, as a share of its value.
double usual_cost(const Situation& situation) {
  const Rules<double>& rules = situation.rules;
  const MarketBar<double>& now = situation.now;
  const double units = units_for(0.25, rules, situation.account, now);
  const Fill<double> fill = cross_spread(units, 0.0, rules, now);
  return fill.price +
         (fee_for(fill, now.price, now.adjustment, rules) / (units * now.price * rules.multiplier));
}

class Oracle {
 public:
  explicit Oracle(const SyntheticOptions& options) : options_(options), signal_(options) {}

  Target operator()(const Situation& situation) {
    if (seen_ != situation.index) *this = Oracle(options_);  // a new backtest
    for (; seen_ <= situation.index; ++seen_)
      update(situation.history[seen_], situation.rules.dead_band);

    const auto sharpe = [cost = usual_cost(situation)](const BandRecord& record) {
      return record.sharpe(cost);
    };
    const BandRecord& best = *std::ranges::max_element(records_, {}, sharpe);
    if (sharpe(best) <= 0) return {};
    // Under a target volatility a full position already shrinks as the volatility grows.
    const double undone = situation.rules.target_volatility < Rules<double>::kNoLimit
                              ? signal_.volatility() * static_cast<double>(counted_) / volatilities_
                              : 1;
    return follow({static_cast<float>(best.band)}, static_cast<float>(wanted_ * undone), situation);
  }

 private:
  void update(const Bar& bar, double dead_band) {
    signal_.update(bar);
    if (seen_ < kWarmupBars / 2) return;  // the volatility is not known yet
    const double expected = signal_.expected_return() + (options_.drift_bps * kBasisPoint);
    const double ideal = expected / std::pow(signal_.volatility(), 2);
    squares_ += ideal * ideal;
    volatilities_ += signal_.volatility();
    const double usual = std::sqrt(squares_ / static_cast<double>(++counted_));
    wanted_ = usual > 0 ? ideal / (kDeviationsForFull * usual) : 0;
    for (BandRecord& record : records_)
      record.update(wanted_, expected, signal_.volatility(), dead_band);
  }

  SyntheticOptions options_;
  PlantedSignal signal_;
  std::array<BandRecord, 8> records_{{{0}, {0.05}, {0.1}, {0.15}, {0.2}, {0.3}, {0.4}, {0.55}}};
  std::int64_t seen_ = 0;
  std::int64_t counted_ = 0;
  double squares_ = 0;
  double volatilities_ = 0;
  double wanted_ = 0;
};

}  // namespace

Strategy synthetic_oracle(const SyntheticOptions& options) { return Oracle(options); }

}  // namespace ml
