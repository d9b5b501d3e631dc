#include <ml/base/market/synthetic/synthetic.hpp>

#include <algorithm>
#include <array>
#include <cmath>

#include <absl/strings/str_format.h>

#include <ml/base/detail/parallel.hpp>
#include <ml/base/options.hpp>
#include <ml/base/random.hpp>

#include "base/market/synthetic/planted_signal.hpp"

namespace ml {
namespace {

constexpr std::int64_t kFirstTimeNs = 1'577'836'800 * kNanosPerSecond;  // 2020-01-01
constexpr std::int64_t kMaxSeconds = 240LL * 365 * 86'400;  // nanoseconds run out in 2262
constexpr int kHalfDayS = 43'200;
constexpr int kMovesPerBar = 8;
constexpr double kGapShare = 0.05;  // of a bar's volatility, from one close to the next open

// Calm, ordinary and stormy stretches of some 750 bars, with shorter clusters inside them.
class HiddenVolatility {
 public:
  HiddenVolatility(Random random, double ordinary_bps)
      : random_(random), scale_(ordinary_bps / 11) {}

  double next(std::int64_t bar) {
    if (random_.uniform(bar, 0) < 0.002) level_ = kLevels.at(random_.below(kLevels.size(), bar, 1));
    cluster_ = (0.97 * cluster_) + (0.04 * random_.normal(bar, 2));
    return scale_ * level_ * std::exp(cluster_);
  }

 private:
  static constexpr std::array kLevels = {8e-4, 11e-4, 16e-4};

  Random random_;
  double scale_;
  double level_ = kLevels[1];
  double cluster_ = 0;
};

Status check(const SyntheticOptions& options) {
  ML_RETURN_IF_ERROR(validate(options));
  if (options.bars * options.interval_s > kMaxSeconds) {
    return error(ErrorKind::kConfiguration, "bars of ", options.interval_s,
                 " s run past the year 2260; lower synthetic.bars to at most ",
                 kMaxSeconds / options.interval_s);
  }
  if (options.signal_kind == SignalKind::kTimeOfDay && options.interval_s >= kHalfDayS) {
    return error(ErrorKind::kConfiguration, "bars of ", options.interval_s,
                 " s show no time of day; set synthetic.interval_s below ", kHalfDayS);
  }
  return ok();
}

// `shock` gives the standard normal noise of a bar's moves.
Bars make_bars(const SyntheticOptions& options, Random random, const auto& shock) {
  HiddenVolatility hidden(random.fork(0), options.volatility_bps);
  PlantedSignal signal(options);
  Bars bars;
  bars.reserve(options.bars);
  double price = options.first_price;
  for (std::int64_t index = 0; index < options.bars; ++index) {
    const double volatility = hidden.next(index);
    const double drift =
        (signal.expected_return() + (options.drift_bps * kBasisPoint)) / kMovesPerBar;
    const double move = volatility / std::sqrt(kMovesPerBar);
    price *= 1 + (kGapShare * volatility * shock(index, kMovesPerBar + 1));
    Bar bar{kFirstTimeNs + (index * options.interval_s * kNanosPerSecond), price, price, price};
    for (int lane = 0; lane < kMovesPerBar; ++lane) {
      price *= 1 + drift + (move * shock(index, lane));
      bar.high = std::max(bar.high, price);
      bar.low = std::min(bar.low, price);
    }
    bar.close = price;
    // Volume rises with the bar's range.
    const double activity = 0.5 + (std::log(bar.high / bar.low) / (2.5 * volatility));
    const double noise = std::exp(0.3 * random.normal(index, kMovesPerBar));
    bar.volume = std::round(options.value_traded * activity * noise / bar.open);
    signal.update(bar);
    bars.push_back(bar);
  }
  return bars;
}

}  // namespace

void declare(OptionSet& set, SyntheticOptions& options) {
  set.add("synthetic.bars", options.bars, "The length of the synthetic market.")
      .between(1, 10'000'000);
  set.add("synthetic.signal", options.signal,
          "The maximum share of the next return's variance that past bars explain; 0 leaves only "
          "noise.")
      .between(0, 0.25);
  set.add("synthetic.signal_kind", options.signal_kind,
          {"trend", "momentum", "reversal", "time_of_day", "regime_flip"},
          "Which signal is planted.");
  set.add("synthetic.first_price", options.first_price, "The price at which the market starts.")
      .between(1e-6, 1e6);
  set.add("synthetic.volatility_bps", options.volatility_bps,
          "The noise of a bar in an ordinary stretch, in basis points.")
      .between(0.1, 500);
  set.add("synthetic.interval_s", options.interval_s, "The length of a bar, in seconds.")
      .between(1, 604'800);
  set.add("synthetic.value_traded", options.value_traded,
          "The money traded in a usual bar; 0 gives no volume, and so no cap and no impact.")
      .between(0, 1e18);
  set.add("synthetic.drift_bps", options.drift_bps,
          "What every bar is expected to return besides the signal, in basis points.")
      .between(-100, 100);
  set.add("synthetic.seed", options.seed, "Which synthetic market to make.");
  set.add("synthetic.instruments", options.instruments,
          "More than one make a panel, which is traded as a portfolio.")
      .between(1, kMaxInstruments);
  set.add("synthetic.correlation", options.correlation,
          "The correlation of the noise of any two instruments.")
      .between(0, 1);
}

Result<Bars> synthetic_bars(const SyntheticOptions& options) {
  ML_RETURN_IF_ERROR(check(options));
  const Random random(options.seed, Stream::kSyntheticMarket);
  return make_bars(options, random,
                   [random](std::int64_t bar, int lane) { return random.normal(bar, lane); });
}

Result<std::vector<InstrumentBars>> synthetic_panel(const SyntheticOptions& options) {
  constexpr std::int64_t kMaxPanelBars = 50'000'000;
  ML_RETURN_IF_ERROR(check(options));
  if (options.bars * options.instruments > kMaxPanelBars) {
    return error(ErrorKind::kConfiguration, "a synthetic panel has at most ", kMaxPanelBars,
                 " bars in all; lower synthetic.bars or synthetic.instruments");
  }
  const Random common(options.seed, Stream::kSyntheticMarket);
  const double loading = std::sqrt(options.correlation);
  const double own_share = std::sqrt(1 - options.correlation);
  std::vector<InstrumentBars> instruments(options.instruments);
  ML_RETURN_IF_ERROR(run_in_parallel(instruments.size(), [&](std::size_t at) {
    const Random own = common.fork(at + 1);
    SyntheticOptions scaled = options;
    scaled.volatility_bps *= std::exp2((2 * own.fork(1).uniform(0, 0)) - 1);
    instruments[at] = {absl::StrFormat("S%0*d", options.instruments < 1000 ? 3 : 5, at + 1),
                       make_bars(scaled, own, [&](std::int64_t bar, int lane) {
                         return (loading * common.normal(bar, lane)) +
                                (own_share * own.normal(bar, lane));
                       })};
    return ok();
  }));
  return instruments;
}

}  // namespace ml
