#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <ml/base/market/data/bars.hpp>
#include <ml/base/market/data/regime.hpp>
#include <ml/base/market/data/spans.hpp>
#include <ml/base/market/features/detail/indicators.hpp>
#include <ml/base/status.hpp>

namespace ml {

struct SessionOptions;

inline constexpr int kMarketFeatures = 42;
inline constexpr int kLogVolatilityFeature = 12;
inline constexpr int kAdxFeature = 40;
inline constexpr int kCusumFeature = 41;
inline constexpr float kTrendingAdx = 25;
// Far beyond any ordinary value. It keeps one wild bar from setting a normaliser.
inline constexpr double kMaxFeature = 100;

using Features = std::array<float, kMarketFeatures>;

std::span<const std::string_view, kMarketFeatures> feature_names();

// Judges features as FeatureStream gives them, before they are normalised.
Regime regime_of(const Features& raw);

// Causal, scale-free features of a stream of bars, in constant time and without allocating.
class FeatureStream {
 public:
  // The features at this bar's close. Those of the time read the bar's time as a local clock.
  Features update(const Bar& bar);

  void serialize(auto& archive) {
    archive(log_closes_, volatility_, fast_volatility_, slow_volatility_, range_volatility_,
            downside_volatility_, skew_, autocorrelation_, rsi_, macd_fast_, macd_slow_,
            macd_signal_, trend_, bollinger_, atr_, adx_, cusum_, fast_volume_, slow_volume_,
            signed_volume_);
  }

 private:
  class Writer;
  void write_returns(Writer& out) const;
  void write_volatility(const Bar& bar, Writer& out);
  void write_shape(const Bar& bar, Writer& out) const;
  void write_indicators(const Bar& bar, Writer& out);
  void write_volume(const Bar& bar, Writer& out);

  double log_return(int lag) const { return log_closes_.ago(lag) - log_closes_.ago(lag + 1); }

  Window<kWarmupBars> log_closes_;
  Volatility volatility_;
  Volatility fast_volatility_{8};
  Volatility slow_volatility_{128};
  Volatility range_volatility_;
  Volatility downside_volatility_;
  Average skew_ = Average::exponential(64);
  Average autocorrelation_ = Average::exponential(64);
  Rsi rsi_;
  Average macd_fast_ = Average::exponential(12);
  Average macd_slow_ = Average::exponential(26);
  Average macd_signal_ = Average::exponential(9);
  Average trend_ = Average::exponential(50);
  Bollinger bollinger_;
  Atr atr_;
  Adx adx_;
  Cusum cusum_;
  Average fast_volume_ = Average::exponential(8);
  Average slow_volume_ = Average::exponential(64);
  Average signed_volume_ = Average::exponential(8);
};

// Features before they are normalised: the 42 of the market, then any of the user's own.
struct FeatureTable {
  int width = kMarketFeatures;
  std::vector<float> values;             // [bars, width]
  std::vector<Regime> regimes;           // [bars]
  std::vector<std::string> extra_names;  // of the user's own; those without one go by their number

  std::span<const float> row(std::int64_t bar) const {
    return std::span(values).subspan(bar * width, width);
  }
};

// With the time of day and week in UTC.
FeatureTable compute_features(std::span<const Bar> bars);

// With the time of day and week in the session's zone. The user's own features follow the market's,
// and then `spare` columns of zeros.
Result<FeatureTable> compute_features(std::span<const Bar> bars, const SessionOptions& session,
                                      const BarColumns& extra = {}, int spare = 0);

}  // namespace ml
