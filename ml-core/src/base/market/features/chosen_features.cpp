#include <ml/base/market/features/chosen_features.hpp>

#include <algorithm>
#include <cmath>

#include <absl/strings/str_join.h>

namespace ml {

std::vector<std::string> feature_names(std::span<const std::string> extra_names,
                                       const FeatureOptions& options) {
  std::vector<std::string> names(feature_names().begin(), feature_names().end());
  names.insert(names.end(), extra_names.begin(), extra_names.end());
  for (const int bars : options.returns_over) names.push_back(concat("return_over_", bars));
  return names;
}

Result<std::vector<int>> excluded_features(std::span<const std::string> names,
                                           const FeatureOptions& options) {
  std::vector<int> excluded;
  for (const std::string& pattern : options.exclude) {
    const std::size_t before = excluded.size();
    const bool is_prefix = pattern.ends_with('*');
    for (int at = 0; at < std::ssize(names); ++at) {
      if (is_prefix ? names[at].starts_with(pattern.substr(0, pattern.size() - 1))
                    : names[at] == pattern) {
        excluded.push_back(at);
      }
    }
    if (excluded.size() > before) continue;
    return error(ErrorKind::kConfiguration, "features.exclude names '", pattern,
                 "', which is no feature; they are ", absl::StrJoin(names, ", "));
  }
  return excluded;
}

int warmup_bars(const FeatureOptions& options) {
  int bars = kWarmupBars;
  for (const int horizon : options.returns_over) bars = std::max(bars, horizon);
  return bars;
}

SlowReturns::SlowReturns(const FeatureOptions& options)
    : horizons_(options.returns_over),
      log_closes_(horizons_.empty() ? 0 : std::ranges::max(horizons_) + 1) {}

// Until a window is full, the return is over the bars that there are.
void SlowReturns::update(const Bar& bar, std::span<const float> market, std::span<float> returns) {
  if (horizons_.empty()) return;
  const double now = log_closes_[seen_ % log_closes_.size()] = std::log(bar.close);
  const double volatility = std::exp(double{market[kLogVolatilityFeature]});
  std::ranges::transform(horizons_, returns.begin(), [&](int horizon) {
    const auto bars = std::min<std::uint64_t>(horizon, seen_);
    const double change = now - log_closes_[(seen_ - bars) % log_closes_.size()];
    const double usual = volatility * std::sqrt(std::max<std::uint64_t>(bars, 1));
    return static_cast<float>(std::clamp(change / usual, -kMaxFeature, kMaxFeature));
  });
  ++seen_;
}

FeatureTable with_slow_returns(const FeatureTable& table, std::span<const Bar> bars,
                               const FeatureOptions& options) {
  SlowReturns stream(options);
  FeatureTable wider{.width = table.width + stream.size(),
                     .regimes = table.regimes,
                     .extra_names = table.extra_names};
  wider.values.resize(bars.size() * wider.width);
  for (std::int64_t bar = 0; bar < std::ssize(bars); ++bar) {
    const std::span<float> row = std::span(wider.values).subspan(bar * wider.width, wider.width);
    std::ranges::copy(table.row(bar), row.begin());
    stream.update(bars[bar], row, row.subspan(table.width));
  }
  return wider;
}

}  // namespace ml
