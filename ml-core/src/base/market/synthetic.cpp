#include <ml/base/market/synthetic.hpp>

#include <algorithm>
#include <array>
#include <cmath>

#include <ml/base/market/indicators.hpp>
#include <ml/base/options.hpp>
#include <ml/base/random.hpp>

namespace ml {
namespace {

constexpr std::int64_t kFirstTimeNs = 1'577'836'800 * kNanosPerSecond;  // 2020-01-01
constexpr std::int64_t kIntervalNs = 300 * kNanosPerSecond;
constexpr double kFirstPrice = 100;
constexpr int kMovesPerBar = 8;
constexpr double kGapShare = 0.05;  // of a bar's volatility, from one close to the next open

// The oracle multiplies its account by thousands over a test span. Trade is deep enough that even
// then it pays about what a new account pays, which is all that training shows an agent.
constexpr double kValueTradedPerBar = 1e12;

// The expected return of the next bar, from past closes alone: a fast average of standardised
// returns less a slow one, saturated. The slow one ends each trend, which keeps the price in range.
//
// Its size is at most sqrt(share) times the recent root mean square return, so it explains at most
// `share` of the variance.
class PlantedSignal {
 public:
  explicit PlantedSignal(double share) : strength_(std::sqrt(share)) {}

  void update(double close) {
    closes_.push(close);
    const double log_return = std::log(close / closes_.ago(1));
    const double standardised = log_return / volatility_.update(log_return);
    fast_.update(standardised);
    slow_.update(standardised);
  }

  double amplitude() const { return strength_ * volatility_.value(); }
  double expected_return() const {
    return amplitude() * std::tanh(kGain * (fast_.value() - slow_.value()));
  }

 private:
  static constexpr double kGain = 12;

  double strength_;
  Window<2> closes_;
  Volatility volatility_{48};
  Average fast_ = Average::exponential(16);
  Average slow_ = Average::exponential(64);
};

// Calm, ordinary and stormy stretches of some 750 bars, with shorter clusters inside them.
class HiddenVolatility {
 public:
  explicit HiddenVolatility(Random random) : random_(random) {}

  double next(std::int64_t bar) {
    if (random_.uniform(bar, 0) < 0.002) level_ = kLevels.at(random_.below(kLevels.size(), bar, 1));
    cluster_ = (0.97 * cluster_) + (0.04 * random_.normal(bar, 2));
    return level_ * std::exp(cluster_);
  }

 private:
  static constexpr std::array kLevels = {8e-4, 11e-4, 16e-4};

  Random random_;
  double level_ = kLevels[1];
  double cluster_ = 0;
};

}  // namespace

void declare(OptionSet& set, SyntheticOptions& options) {
  set.add("synthetic.bars", options.bars, "The length of the synthetic market.")
      .between(1, 10'000'000);
  set.add("synthetic.signal", options.signal,
          "The most of the next return's variance that past bars explain; 0 leaves only noise.")
      .between(0, 0.25);
  set.add("synthetic.seed", options.seed, "Which synthetic market to make.");
}

Result<Bars> synthetic_bars(const SyntheticOptions& options) {
  ML_RETURN_IF_ERROR(validate(options));
  const Random random(options.seed, Stream::kSyntheticMarket);
  HiddenVolatility hidden(random.fork(0));
  PlantedSignal signal(options.signal);
  Bars bars;
  bars.reserve(options.bars);
  double price = kFirstPrice;
  for (std::int64_t index = 0; index < options.bars; ++index) {
    const double volatility = hidden.next(index);
    const double drift = signal.expected_return() / kMovesPerBar;
    const double move = volatility / std::sqrt(kMovesPerBar);
    price *= 1 + (kGapShare * volatility * random.normal(index, kMovesPerBar + 1));
    Bar bar{kFirstTimeNs + (index * kIntervalNs), price, price, price};
    for (int lane = 0; lane < kMovesPerBar; ++lane) {
      price *= 1 + drift + (move * random.normal(index, lane));
      bar.high = std::max(bar.high, price);
      bar.low = std::min(bar.low, price);
    }
    bar.close = price;
    // Volume rises with the bar's range.
    const double activity = 0.5 + (std::log(bar.high / bar.low) / (2.5 * volatility));
    const double luck = std::exp(0.3 * random.normal(index, kMovesPerBar));
    bar.volume = std::round(kValueTradedPerBar * activity * luck / bar.open);
    signal.update(price);
    bars.push_back(bar);
  }
  return bars;
}

// With costs in proportion to size and a limit on the position, the best rule is to hold the limit
// and to change sides when the expected return passes a threshold. The signal lasts for many bars,
// so the best threshold is about half the cost. Where costs dwarf the signal, it grows only as
// their cube root, the width of a no-trade band.
Strategy synthetic_oracle(const SyntheticOptions& options) {
  return [share = options.signal, signal = PlantedSignal(options.signal),
          seen = std::int64_t{0}](const Situation& situation) mutable {
    if (seen != situation.index) {  // a new backtest
      signal = PlantedSignal(share);
      seen = 0;
    }
    for (; seen <= situation.index; ++seen) signal.update(situation.history[seen].close);

    const double full = units_for(Exposure::kLong, situation.rules, situation.book, situation.now);
    const Fill<double> flip = take(2 * full, 0.0, situation.rules, situation.now);
    const double cost = flip.price + flip.fee;
    const double band = std::cbrt(cost * signal.amplitude() * signal.amplitude()) / 2;
    const double threshold = std::min(cost / 2, band);

    const double expected = signal.expected_return();
    const double side = std::abs(expected) > threshold ? expected : situation.book.position;
    if (side == 0) return FactoredAction{};
    return FactoredAction{.exposure = side > 0 ? Exposure::kLong : Exposure::kShort};
  };
}

}  // namespace ml
