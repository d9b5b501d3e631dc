#include "base/market/fitting.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/market/data/price_quality.hpp"
#include "base/market/data/ticks.hpp"

namespace ml {
namespace {

// As a share of the price.
std::optional<double> median_quoted_spread(const Bars& bars, const BarColumns& extra, Span train) {
  const std::span<const double> spreads = values_of(extra, kQuotedSpreadColumn);
  const std::span<const double> adjustments = values_of(extra, kAdjustmentColumn);
  std::vector<double> shares;
  for (std::int64_t at = train.begin; at < train.end && !spreads.empty(); ++at) {
    if (std::isnan(spreads[at])) continue;
    shares.push_back(spreads[at] * (adjustments.empty() ? 1 : adjustments[at]) / bars[at].close);
  }
  if (shares.empty()) return std::nullopt;
  const auto middle = shares.begin() + (std::ssize(shares) / 2);
  std::ranges::nth_element(shares, middle);
  return *middle;
}

}  // namespace

MarketFit fit_prices(const Bars& bars, const BarColumns& extra, Span train) {
  const std::optional<double> quoted = median_quoted_spread(bars, extra, train);
  return {.tick = infer_tick(bars, values_of(extra, kAdjustmentColumn), train),
          .return_deviation = return_deviation(train.of(bars)),
          .interval_s = typical_interval_s(train.of(bars)),
          .spread = quoted ? *quoted : examine_prices(bars, extra, train).spread,
          .has_ranges = has_ranges(train.of(bars)),
          .periods_per_year = periods_per_year(train.of(bars)),
          .has_quotes = quoted.has_value()};
}

Result<Normalizer> fit_normalizer(std::span<const FeatureRows> train,
                                  const FeatureOptions& options) {
  const std::vector<std::string> names =
      feature_names(extra_names_of(*train.front().table, options), options);
  std::int64_t longest = 0;
  for (const FeatureRows& rows : train) longest = std::max(longest, rows.span.end);
  for (const int bars : options.returns_over) {
    if (bars >= longest) {
      return error(ErrorKind::kData, "features.returns_over has ", bars, ", and the training span ",
                   "ends after ", longest, " bars; lower it, or use a longer file");
    }
    if (std::ranges::count(names, concat("return_over_", bars)) == 1) continue;
    return error(ErrorKind::kConfiguration, "features.returns_over adds return_over_", bars,
                 ", which is there already");
  }
  Normalizer normalizer = Normalizer::fit(train);
  ML_ASSIGN_OR_RETURN(const std::vector<int> excluded, excluded_features(names, options));
  if (std::set(excluded.begin(), excluded.end()).size() == names.size())
    return error(ErrorKind::kConfiguration, "features.exclude leaves no feature to learn from");
  for (const int feature : excluded) normalizer.scale[feature] = 0;
  return normalizer;
}

std::vector<std::string> extra_names_of(const FeatureTable& features,
                                        const FeatureOptions& options) {
  std::vector<std::string> names = features.extra_names;
  const std::size_t count = features.width - kMarketFeatures - options.returns_over.size();
  while (names.size() < count) names.push_back(concat("feature ", kMarketFeatures + names.size()));
  names.resize(count);
  return names;
}

}  // namespace ml
