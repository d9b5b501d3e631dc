#include <ml/base/market/features/features.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

#include <ml/base/market/data/detail/calendar.hpp>

namespace ml {
namespace {

// In the order in which update() writes them.
constexpr auto kNames = std::to_array<std::string_view>({
    // clang-format off
    "return_lag_0", "return_lag_1", "return_lag_2", "return_lag_3", "return_lag_4", "return_lag_5",
    "return_over_3", "return_over_5", "return_over_10", "return_over_20", "return_over_40",
    "return_over_60",
    "log_volatility", "fast_volatility", "slow_volatility", "range_volatility",
    "downside_volatility", "skew", "autocorrelation",
    "body", "upper_wick", "lower_wick", "close_location", "range", "gap",
    "rsi", "macd", "macd_histogram", "bollinger_position", "bollinger_width", "atr",
    "trend_distance", "direction",
    "volume_surprise", "volume_trend", "signed_volume",
    "day_sin", "day_cos", "week_sin", "week_cos",
    "adx", "cusum",
    // clang-format on
});
static_assert(kNames[kLogVolatilityFeature] == "log_volatility");
static_assert(kNames[kAdxFeature] == "adx" && kNames[kCusumFeature] == "cusum");

double ratio_or_zero(double part, double whole) { return whole > 0 ? part / whole : 0; }

double angle_within(std::int64_t period_ns, std::int64_t time_ns) {
  return 2 * std::numbers::pi * static_cast<double>(time_ns % period_ns) /
         static_cast<double>(period_ns);
}

Result<FeatureTable> with_extra_features(FeatureTable market, std::span<const Bar> bars,
                                         const BarColumns& extra, int spare) {
  if (extra.empty() && spare == 0) return market;
  FeatureTable table{.width = market.width + static_cast<int>(extra.size()) + spare};
  for (const auto& [name, values] : extra) {
    if (values.size() != bars.size()) {
      return error(ErrorKind::kShape, "the feature '", name, "' has ", values.size(),
                   " values for ", bars.size(), " bars");
    }
    table.extra_names.push_back(name);
  }
  table.values.resize(bars.size() * table.width);
  for (std::int64_t bar = 0; bar < std::ssize(bars); ++bar) {
    auto place = std::ranges::copy(market.row(bar), table.values.begin() + (bar * table.width)).out;
    for (const auto& [name, values] : extra) {
      if (std::abs(values[bar]) > std::numeric_limits<float>::max()) {
        return error(ErrorKind::kData, "the feature '", name, "' is ", values[bar], " at ",
                     format_time(bars[bar].time_ns), ", too large for fp32; rescale it");
      }
      *place++ = static_cast<float>(values[bar]);
    }
  }
  table.regimes = std::move(market.regimes);
  return table;
}

}  // namespace

class FeatureStream::Writer {
 public:
  void add(double value) {
    features_.at(written_++) = static_cast<float>(std::clamp(value, -kMaxFeature, kMaxFeature));
  }
  const Features& features() const { return features_; }

 private:
  Features features_{};
  int written_ = 0;
};

std::span<const std::string_view, kMarketFeatures> feature_names() { return kNames; }

Regime regime_of(const Features& raw) {
  if (raw[kCusumFeature] > Cusum::kThreshold) return Regime::kVolatile;
  return raw[kAdxFeature] > kTrendingAdx ? Regime::kTrending : Regime::kRanging;
}

Features FeatureStream::update(const Bar& bar) {
  log_closes_.push(std::log(bar.close));
  // A surprise is judged by the volatility that was known before it.
  const double cusum = cusum_.update(log_return(0) / volatility_.value());
  const double adx = adx_.update(bar);
  volatility_.update(log_return(0));

  Writer out;
  write_returns(out);
  write_volatility(bar, out);
  write_shape(bar, out);
  write_indicators(bar, out);
  write_volume(bar, out);
  for (const std::int64_t period_ns : {kNanosPerDay, 7 * kNanosPerDay}) {
    const double angle = angle_within(period_ns, bar.time_ns);
    out.add(std::sin(angle));
    out.add(std::cos(angle));
  }
  out.add(adx);
  out.add(cusum);
  return out.features();
}

void FeatureStream::write_returns(Writer& out) const {
  const double volatility = volatility_.value();
  for (int lag = 0; lag < 6; ++lag) out.add(log_return(lag) / volatility);
  for (const int horizon : {3, 5, 10, 20, 40, 60}) {
    out.add((log_closes_.ago(0) - log_closes_.ago(horizon)) / (volatility * std::sqrt(horizon)));
  }
}

void FeatureStream::write_volatility(const Bar& bar, Writer& out) {
  const double volatility = volatility_.value();
  const double latest = log_return(0);
  const double standardised = latest / volatility;
  out.add(std::log(volatility));
  out.add(std::log(fast_volatility_.update(latest) / volatility));
  out.add(std::log(slow_volatility_.update(latest) / volatility));
  out.add(std::log(range_volatility_.update(std::log(bar.high / bar.low)) / volatility));
  out.add(downside_volatility_.update(std::min(latest, 0.0)) / volatility);
  out.add(skew_.update(standardised * standardised * standardised));
  out.add(autocorrelation_.update(standardised * log_return(1) / volatility));
}

void FeatureStream::write_shape(const Bar& bar, Writer& out) const {
  const double range = bar.high - bar.low;
  out.add(ratio_or_zero(bar.close - bar.open, range));
  out.add(ratio_or_zero(bar.high - std::max(bar.open, bar.close), range));
  out.add(ratio_or_zero(std::min(bar.open, bar.close) - bar.low, range));
  out.add(ratio_or_zero((bar.close - bar.low) - (bar.high - bar.close), range));
  out.add(std::log(bar.high / bar.low) / volatility_.value());
  out.add((std::log(bar.open) - log_closes_.ago(1)) / volatility_.value());
}

void FeatureStream::write_indicators(const Bar& bar, Writer& out) {
  const double usual_move = bar.close * volatility_.value();
  const double macd = macd_fast_.update(bar.close) - macd_slow_.update(bar.close);
  const Bollinger::Band band = bollinger_.update(bar.close);
  out.add(rsi_.update(bar.close));
  out.add(macd / usual_move);
  out.add((macd - macd_signal_.update(macd)) / usual_move);
  out.add(ratio_or_zero(bar.close - band.middle, 2 * band.deviation));
  out.add(band.deviation / usual_move);
  out.add(atr_.update(bar) / usual_move);
  out.add((bar.close - trend_.update(bar.close)) / usual_move);
  out.add(adx_.direction());
}

void FeatureStream::write_volume(const Bar& bar, Writer& out) {
  const double usual = slow_volume_.update(bar.volume);
  const double recent = fast_volume_.update(bar.volume);
  const double side = log_return(0) == 0 ? 0 : std::copysign(1.0, log_return(0));
  out.add(std::log1p(ratio_or_zero(bar.volume, usual)));
  out.add(std::log1p(ratio_or_zero(recent, usual)));
  out.add(ratio_or_zero(signed_volume_.update(side * bar.volume), recent));
}

FeatureTable compute_features(std::span<const Bar> bars) { return *compute_features(bars, {}); }

Result<FeatureTable> compute_features(std::span<const Bar> bars, const SessionOptions& session,
                                      const BarColumns& extra, int spare) {
  ML_ASSIGN_OR_RETURN(const Calendar calendar, Calendar::create(session));
  FeatureTable table;
  table.values.reserve(bars.size() * kMarketFeatures);
  table.regimes.reserve(bars.size());
  FeatureStream stream;
  for (Bar bar : bars) {
    bar.time_ns = calendar.local_time_ns(bar.time_ns);
    const Features features = stream.update(bar);
    table.values.insert(table.values.end(), features.begin(), features.end());
    table.regimes.push_back(regime_of(features));
  }
  return with_extra_features(std::move(table), bars, extra, spare);
}

}  // namespace ml
