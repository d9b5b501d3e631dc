#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <ml/base/host_device.hpp>
#include <ml/base/market/account/account_features.hpp>
#include <ml/base/market/data/bars.hpp>
#include <ml/base/market/data/market_bar.hpp>
#include <ml/base/market/data/market_options.hpp>
#include <ml/base/market/data/spans.hpp>
#include <ml/base/market/execution/rules.hpp>
#include <ml/base/market/features/chosen_features.hpp>
#include <ml/base/market/features/features.hpp>
#include <ml/base/market/features/normalizer.hpp>
#include <ml/base/status.hpp>

namespace ml {

// A forecast of this many of its own standard deviations asks for a full position.
inline constexpr double kDeviationsForFull = 2;

// What screen_features() has found out, by which models size their positions.
struct SignalFit {
  double strength = 0;  // the deviation of a forecast of the next return, in volatilities
  double band = 0;      // the ExposureRule's that suits such a forecast
  // Where none was found, this much of a forecast is put down to noise, in volatilities.
  double noise = 0;
  bool shows_drawdown = false;  // which matters only to an agent that is trained to limit it

  // Calls visit(name, field) for each field of a SignalFit, to store or to read it.
  static void visit_fields(auto& signal, const auto& visit) {
    visit("strength", signal.strength);
    visit("band", signal.band);
    visit("noise", signal.noise);
    visit("shows_drawdown", signal.shows_drawdown);
  }

  bool is_found() const { return noise == 0; }
  bool operator==(const SignalFit&) const = default;
};

// All that is learned from the training span. With the options, it is what a run must keep in
// order to show its agent other bars in the same way.
struct MarketFit {
  Normalizer normalizer;
  double tick = 0;              // of the prices as they traded
  double return_deviation = 0;  // of one bar's log return
  double interval_s = 0;        // the length of a bar
  double spread = 0;            // as a share of the price, where the bars clearly show one
  bool has_ranges = true;       // false for closes alone
  double periods_per_year = 0;  // 0 in what was stored without it
  std::optional<SignalFit> signal;
  std::vector<float> unscreened_scale;  // the normaliser's, before Market::hiding() set some to 0
  // Among how many instruments a model shared its account in training, or 0 where it had only one.
  int pooled = 0;
  // The bars carry kQuotedSpreadColumn, which holds where the user states no spread.
  bool has_quotes = false;

  bool operator==(const MarketFit&) const = default;

  // An agent that does not see what its account went through cannot learn its bars by heart from
  // it.
  AccountView account_view() const {
    return {.drawdown = signal ? signal->shows_drawdown : pooled == 0,
            .last_trade = !signal,
            .cost = pooled > 0};
  }
};

// Of one bar's log return, for at least two bars.
double return_deviation(std::span<const Bar> bars);

// That a market could have made the bar, at prices whose products fit in fp32.
Status check_bar(const Bar& bar);

// That it is of `features` features, and usable.
Status check_fit(const MarketFit& fit, int features);

// That at which a forecast of kDeviationsForFull times the signal's strength asks for a full
// position. `deviation` is that of such a position's return over one bar.
double risk_aversion_for(const SignalFit& signal, double deviation);

// For float and double.
template <class Real = double>
Rules<Real> rules_of(const MarketOptions& options, const MarketFit& fit);

// Where a feature stands in an observation.
constexpr int observation_index(int feature) {
  return feature < kMarketFeatures ? feature : feature + kAccountFeatures;
}

// Writes normalised features around the places of the account's.
void write_observation(const Normalizer& normalizer, std::span<const float> features, float* row);

// 42 market features, 6 of the account, the user's own, and zeros up to a multiple of 8. `features`
// counts the market's and the user's.
constexpr int observation_size_for(int features) {
  return padded_width(features + kAccountFeatures);
}

// Bars made ready for trading on: checked, with their per-bar columns and normalised features.
// Copies share all of that.
class Market {
 public:
  // Computes the features, and fits on `train` alone.
  static Result<Market> create(Bars bars, const MarketOptions& options, Span train);

  // Computes the features, and uses an earlier fit.
  static Result<Market> create(Bars bars, const MarketOptions& options, MarketFit fit);

  // The same two with a ready table of features, which may hold more columns than the 42, and
  // with further columns of the bars.
  static Result<Market> create(Bars bars, const FeatureTable& features,
                               const MarketOptions& options, Span train, BarColumns extra = {});
  static Result<Market> create(Bars bars, const FeatureTable& features,
                               const MarketOptions& options, MarketFit fit, BarColumns extra = {});

  std::int64_t size() const { return std::ssize(bars()); }
  const Bars& bars() const { return data_->bars; }
  const BarColumns& extra_columns() const { return data_->extra_columns; }
  const std::vector<MarketBar<double>>& columns() const { return data_->columns; }
  const MarketOptions& options() const { return data_->options; }
  const MarketFit& fit() const { return view_->fit; }
  const std::vector<std::string>& feature_names() const { return data_->feature_names; }

  // The same market, in which these features read 0. Its fit() hides them from other bars too.
  Market hiding(std::span<const int> features) const;

  // With the features back that were hidden.
  Market unscreened() const;

  Market with_signal(const SignalFit& signal) const;

  // The user's own, before they are normalised.
  const BarColumns& extra_features() const { return data_->extra_features; }

  // What yearly figures of these bars are scaled by.
  double periods_per_year(Span span) const;

  template <class Real = double>
  Rules<Real> rules() const {
    return rules_of<Real>(options(), fit());
  }

  // The deviation of a fully invested bar's reward: 1, unless reward.scale is set.
  double typical_reward() const;

  int observation_size() const {
    return observation_size_for(static_cast<int>(fit().normalizer.mean.size()));
  }

  // [bars, observation_size], with zeros where the account's features go.
  std::vector<float> copy_observations(Span span) const;
  // The same into memory that has room. Returns the end of what it wrote.
  float* write_observations(Span span, float* rows) const;

  // Asks the processor to fetch what a backtest reads of these bars.
  void prefetch(Span span) const;

 private:
  struct Data {
    Bars bars;
    BarColumns extra_columns;
    BarColumns extra_features;
    MarketOptions options;
    std::vector<std::string> feature_names;
    std::vector<MarketBar<double>> columns;
    std::vector<float> observations;  // with every feature
  };

  struct View {
    MarketFit fit;
    std::vector<int> hidden;  // places in an observation
  };

  Market(std::shared_ptr<const Data> data, MarketFit fit);

  // For inputs that were checked. `features` holds the slow returns.
  static Result<Market> assemble(Bars bars, const FeatureTable& features,
                                 const MarketOptions& options, MarketFit fit, BarColumns extra);

  std::shared_ptr<const Data> data_;
  std::shared_ptr<const View> view_;
};

}  // namespace ml
