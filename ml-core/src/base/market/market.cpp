#include <ml/base/market/market.hpp>

#include <algorithm>
#include <cmath>

#include <ml/base/market/detail/column_stream.hpp>
#include <ml/base/market/features/cross_section.hpp>
#include <ml/base/options.hpp>
#include <ml/base/statistics/returns.hpp>

#include "base/finite.hpp"
#include "base/market/fitting.hpp"

namespace ml {
namespace {

Status check_bars(const Bars& bars) {
  for (std::size_t i = 0; i < bars.size(); ++i) {
    const Bar& bar = bars[i];
    ML_RETURN_IF_ERROR(check_bar(bar));
    if (i > 0 && bar.time_ns <= bars[i - 1].time_ns) {
      return error(ErrorKind::kData, "the bar at ", format_time(bar.time_ns),
                   ": it is not later than the bar before; sort the bars, oldest first");
    }
  }
  return ok();
}

Status check_inputs(const Bars& bars, const FeatureTable& features, const MarketOptions& options,
                    const BarColumns& extra) {
  ML_RETURN_IF_ERROR(validate(options));
  ML_RETURN_IF_ERROR(check_bars(bars));
  for (const BarColumn& column : extra) {
    if (column.values.size() == bars.size()) continue;
    return error(ErrorKind::kShape, "the column '", column.name, "' has ", column.values.size(),
                 " values for ", bars.size(), " bars");
  }
  if (features.width < kMarketFeatures || features.regimes.size() != bars.size() ||
      features.values.size() != bars.size() * features.width) {
    return error(ErrorKind::kShape, "the feature table needs a regime and a row of at least ",
                 kMarketFeatures, " features for each of the ", bars.size(), " bars");
  }
  if (!all_finite(features.values)) {
    return error(ErrorKind::kData, "the feature table holds a value that is not a finite number");
  }
  return ok();
}

Status check_column(const BarColumns& extra, std::string_view key, const std::string& name) {
  if (name.empty()) return ok();
  const std::span<const double> values = values_of(extra, name);
  if (values.empty()) {
    return error(ErrorKind::kConfiguration, key, " names the column '", name,
                 "', but the bars came without it; give data that has it, or leave the key out");
  }
  if (std::ranges::all_of(values, [](double value) { return std::isnan(value); })) {
    return error(ErrorKind::kData, "the column '", name, "' holds no number; name another in ",
                 key);
  }
  return ok();
}

BarColumns extra_features_of(const FeatureTable& features, std::span<const std::string> names) {
  BarColumns columns(names.size());
  for (std::size_t i = 0; i < columns.size(); ++i) {
    columns[i].name = names[i];
    columns[i].values.resize(features.regimes.size());
    for (std::int64_t bar = 0; bar < std::ssize(features.regimes); ++bar) {
      columns[i].values[bar] = features.row(bar)[kMarketFeatures + i];
    }
  }
  return columns;
}

// Empty where there are none, so that the table is not copied.
std::optional<FeatureTable> widened(const FeatureTable& features, const Bars& bars,
                                    const FeatureOptions& options) {
  if (options.returns_over.empty()) return std::nullopt;
  return with_slow_returns(features, bars, options);
}

}  // namespace

// The floor keeps the reward scale finite where prices are flat.
double return_deviation(std::span<const Bar> bars) {
  std::vector<double> returns(bars.size() - 1);
  for (std::size_t i = 0; i < returns.size(); ++i) {
    returns[i] = std::log(bars[i + 1].close / bars[i].close);
  }
  return std::max(summarize_returns(returns, 1).deviation, 1e-6);
}

Status check_fit(const MarketFit& fit, int features) {
  const Normalizer& normalizer = fit.normalizer;
  if (std::ssize(normalizer.mean) != features || std::ssize(normalizer.scale) != features) {
    return error(ErrorKind::kShape, "the normaliser has ", normalizer.mean.size(), " means and ",
                 normalizer.scale.size(), " scales, but there are ", features, " features");
  }
  const SignalFit signal = fit.signal.value_or(SignalFit{.strength = 1});
  if ((!fit.unscreened_scale.empty() && std::ssize(fit.unscreened_scale) != features) ||
      !all_finite(fit.unscreened_scale) ||
      !std::isfinite(signal.strength + signal.band + signal.noise) || signal.strength <= 0 ||
      signal.band < 0 || signal.noise < 0) {
    return error(ErrorKind::kData, "the screening's result needs a finite scale for each feature,",
                 " a strength above 0, and a band and noise of at least 0");
  }
  if (!all_finite(normalizer.mean) || !all_finite(normalizer.scale) ||
      !std::isfinite(fit.tick + fit.return_deviation + fit.interval_s + fit.spread +
                     fit.periods_per_year) ||
      fit.periods_per_year < 0 || fit.pooled < 0 || fit.tick < 0 || fit.spread < 0 ||
      fit.interval_s < 0 || fit.return_deviation <= 0) {
    return error(
        ErrorKind::kData,
        "the fitted values must be finite, with a tick, a spread and an interval of at least 0",
        " and a return deviation above 0");
  }
  return ok();
}

Result<Market> Market::create(Bars bars, const MarketOptions& options, Span train) {
  ML_ASSIGN_OR_RETURN(const FeatureTable features, compute_features(bars, options.session));
  return create(std::move(bars), features, options, train);
}

Result<Market> Market::create(Bars bars, const MarketOptions& options, MarketFit fit) {
  ML_ASSIGN_OR_RETURN(const FeatureTable features, compute_features(bars, options.session));
  return create(std::move(bars), features, options, std::move(fit));
}

Result<Market> Market::create(Bars bars, const FeatureTable& features, const MarketOptions& options,
                              Span train, BarColumns extra) {
  ML_RETURN_IF_ERROR(check_inputs(bars, features, options, extra));
  ML_RETURN_IF_ERROR(check_span(train, std::ssize(bars)));
  const std::optional<FeatureTable> wider = widened(features, bars, options.features);
  const FeatureTable& all = wider ? *wider : features;
  MarketFit fit = fit_prices(bars, extra, train);
  ML_ASSIGN_OR_RETURN(fit.normalizer,
                      fit_normalizer(std::array{FeatureRows{&all, train}}, options.features));
  return assemble(std::move(bars), all, options, std::move(fit), std::move(extra));
}

Result<Market> Market::create(Bars bars, const FeatureTable& features, const MarketOptions& options,
                              MarketFit fit, BarColumns extra) {
  ML_RETURN_IF_ERROR(check_inputs(bars, features, options, extra));
  const std::optional<FeatureTable> wider = widened(features, bars, options.features);
  const FeatureTable& all = wider ? *wider : features;
  ML_RETURN_IF_ERROR(check_fit(fit, all.width));
  if (fit.pooled > 0 && features.width < kMarketFeatures + kPanelFeatures)
    return error(ErrorKind::kShape, "the fit is of several instruments, so it needs a Panel");
  if (fit.periods_per_year == 0 && options.sizing.target_volatility)
    fit.periods_per_year = ml::periods_per_year(bars);
  return assemble(std::move(bars), all, options, std::move(fit), std::move(extra));
}

Result<Market> Market::assemble(Bars bars, const FeatureTable& features,
                                const MarketOptions& options, MarketFit fit, BarColumns extra) {
  ML_RETURN_IF_ERROR(check_column(extra, "costs.spread_column", options.costs.spread_column));
  ML_RETURN_IF_ERROR(check_column(extra, "carry.funding_column", options.carry.funding_column));
  fit.has_quotes = fit.has_quotes || !values_of(extra, kQuotedSpreadColumn).empty();
  ML_ASSIGN_OR_RETURN(ColumnStream stream, ColumnStream::create(options, fit));
  Normalizer unscreened = fit.normalizer;
  if (!fit.unscreened_scale.empty()) unscreened.scale = fit.unscreened_scale;
  const QuoteColumns quotes(extra, options);
  std::vector<MarketBar<double>> columns(bars.size());
  const int width = observation_size_for(features.width);
  std::vector<float> observations(bars.size() * width);
  for (std::int64_t bar = 0; bar < std::ssize(bars); ++bar) {
    ML_ASSIGN_OR_RETURN(columns[bar], stream.update(bars[bar], quotes.at(bar)));
    columns[bar].regime = features.regimes[bar];
    write_observation(unscreened, features.row(bar), &observations[bar * width]);
  }
  const std::vector<std::string> extra_names = extra_names_of(features, options.features);
  const std::size_t own = extra_names.size() - (fit.pooled > 0 ? kPanelFeatures : 0);
  auto data = std::make_shared<const Data>(
      Data{std::move(bars), std::move(extra),
           extra_features_of(features, std::span(extra_names).first(own)), options,
           ml::feature_names(extra_names, options.features), std::move(columns),
           std::move(observations)});
  return Market(std::move(data), std::move(fit));
}

Market::Market(std::shared_ptr<const Data> data, MarketFit fit) : data_(std::move(data)) {
  std::vector<int> hidden;
  for (int feature = 0; feature < std::ssize(fit.unscreened_scale); ++feature) {
    if (fit.normalizer.scale[feature] == 0) hidden.push_back(observation_index(feature));
  }
  view_ = std::make_shared<const View>(View{std::move(fit), std::move(hidden)});
}

Market Market::hiding(std::span<const int> features) const {
  if (features.empty()) return *this;
  MarketFit screened = fit();
  if (screened.unscreened_scale.empty()) screened.unscreened_scale = screened.normalizer.scale;
  for (const int feature : features) screened.normalizer.scale.at(feature) = 0;
  return {data_, std::move(screened)};
}

Market Market::unscreened() const {
  MarketFit whole = fit();
  if (!whole.unscreened_scale.empty())
    whole.normalizer.scale = std::exchange(whole.unscreened_scale, {});
  return {data_, std::move(whole)};
}

Market Market::with_signal(const SignalFit& signal) const {
  MarketFit told = fit();
  told.signal = signal;
  return {data_, std::move(told)};
}

std::vector<float> Market::copy_observations(Span span) const {
  std::vector<float> rows(span.size() * observation_size());
  write_observations(span, rows.data());
  return rows;
}

float* Market::write_observations(Span span, float* rows) const {
  const int width = observation_size();
  for (std::int64_t bar = span.begin; bar < span.end; ++bar, rows += width) {
    std::copy_n(&data_->observations[bar * width], width, rows);
    for (const int place : view_->hidden) rows[place] = 0;
  }
  return rows;
}

void Market::prefetch(Span span) const {
  constexpr std::size_t kCacheLine = 64;
  const auto fetch = [](auto values) {
    const std::span<const std::byte> bytes = std::as_bytes(values);
    for (std::size_t at = 0; at < bytes.size(); at += kCacheLine)
      __builtin_prefetch(&bytes[at], 0, 2);
  };
  fetch(span.of(data_->columns));
  fetch(
      Span{span.begin * observation_size(), span.end * observation_size()}.of(data_->observations));
}

double Market::periods_per_year(Span span) const { return periods_per_year_of(bars(), span); }

void write_observation(const Normalizer& normalizer, std::span<const float> features, float* row) {
  for (int i = 0; i < std::ssize(features); ++i) {
    row[observation_index(i)] = normalizer.apply(i, features[i]);
  }
}

// The differential Sharpe ratio divides by the deviation, so no scale changes it.
double Market::typical_reward() const {
  return options().reward.kind == RewardKind::kLogReturn ? rules().invested_deviation : 1;
}

}  // namespace ml
