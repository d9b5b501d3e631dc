#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include <ml/base/host_device.hpp>
#include <ml/base/market/account/account_features.hpp>
#include <ml/base/market/data/bars.hpp>
#include <ml/base/market/data/market_bar.hpp>
#include <ml/base/market/data/market_options.hpp>
#include <ml/base/market/data/spans.hpp>
#include <ml/base/market/execution/rules.hpp>
#include <ml/base/market/features/features.hpp>
#include <ml/base/market/features/normalizer.hpp>
#include <ml/base/status.hpp>

namespace ml {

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

  bool operator==(const MarketFit&) const = default;
};

// That a market could have made the bar, at prices whose products fit in fp32.
Status check_bar(const Bar& bar);

// That it is of `features` features, and usable.
Status check_fit(const MarketFit& fit, int features);

// For float and double.
template <class Real = double>
Rules<Real> rules_of(const MarketOptions& options, const MarketFit& fit);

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
  const MarketFit& fit() const { return data_->fit; }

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
  std::span<const float> observations(Span span) const {
    return std::span(data_->observations)
        .subspan(span.begin * observation_size(), span.size() * observation_size());
  }

 private:
  struct Data {
    Bars bars;
    BarColumns extra_columns;
    BarColumns extra_features;
    MarketOptions options;
    MarketFit fit;
    std::vector<MarketBar<double>> columns;
    std::vector<float> observations;
  };

  explicit Market(Data data) : data_(std::make_shared<const Data>(std::move(data))) {}

  // For inputs that were checked.
  static Result<Market> assemble(Bars bars, const FeatureTable& features,
                                 const MarketOptions& options, MarketFit fit, BarColumns extra);

  std::shared_ptr<const Data> data_;
};

}  // namespace ml
