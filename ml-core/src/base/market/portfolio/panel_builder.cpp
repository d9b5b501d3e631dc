// From the bars of several instruments to a Panel: features, the fit, and the markets.
#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include <ml/base/detail/parallel.hpp>
#include <ml/base/market/features/cross_section.hpp>
#include <ml/base/market/portfolio/panel.hpp>
#include <ml/base/options.hpp>

#include "base/market/fitting.hpp"

namespace ml {
namespace {

// From fewer training bars an instrument gets no fit of its own.
constexpr std::int64_t kMinFittedBars = 32;

MarketOptions learning_options(MarketOptions own, int pooled) {
  if (pooled == 0) return own;
  AccountOptions& account = own.account;
  account.equity = std::max(account.equity / pooled, 1e-6);
  account.leverage = std::min(account.leverage * std::min(pooled, kMaxWeightMultiple), 1000.0);
  account.max_drawdown = account.max_daily_loss = std::nullopt;
  own.sizing.target_volatility = own.sizing.target_volatility.value_or(kDefaultTargetVolatility);
  return own;
}

double median_of(const std::vector<MarketFit>& fits, double MarketFit::* field) {
  std::vector<double> values(fits.size());
  std::ranges::transform(fits, values.begin(), field);
  const auto middle = values.begin() + ((std::ssize(values) - 1) / 2);
  std::ranges::nth_element(values, middle);
  return *middle;
}

// What holds for an instrument that training did not see. Its tick is unknown.
MarketFit typical_fit(const std::vector<MarketFit>& fits) {
  return {.return_deviation = median_of(fits, &MarketFit::return_deviation),
          .interval_s = std::ranges::min(fits, {}, &MarketFit::interval_s).interval_s,
          .spread = median_of(fits, &MarketFit::spread),
          .has_ranges = std::ranges::all_of(fits, &MarketFit::has_ranges),
          .periods_per_year = median_of(fits, &MarketFit::periods_per_year),
          .has_quotes = std::ranges::any_of(fits, &MarketFit::has_quotes)};
}

}  // namespace

class Panel::Builder {
 public:
  Builder(std::vector<InstrumentBars> instruments, const MarketOptions& options)
      : instruments_(std::move(instruments)), data_{.options = options} {}

  Result<Panel> fitted_on(Span train) && {
    ML_RETURN_IF_ERROR(start());
    ML_RETURN_IF_ERROR(check_span(train, std::ssize(data_.timeline)));
    ML_RETURN_IF_ERROR(fit_each(train));
    ML_RETURN_IF_ERROR(compute_tables());
    ML_RETURN_IF_ERROR(normalize(train));
    return finish();
  }

  Result<Panel> with_fit(const MarketFit& common, const InstrumentFits& fits) && {
    fit_ = common;
    data_.fits = fits;
    ML_RETURN_IF_ERROR(start());
    ML_RETURN_IF_ERROR(compute_tables());
    return finish();
  }

 private:
  // An error names its instrument.
  Status for_each_instrument(const auto& job) {
    return run_in_parallel(instruments_.size(), [&](std::size_t at) {
      return with_context(job(at), concat("'", data_.symbols[at], "'"));
    });
  }

  Span training_bars(std::size_t at, Span train) const {
    return bars_within(instruments_[at].bars, data_.first_traded_bar, data_.timeline, train);
  }

  Status start() {
    ML_RETURN_IF_ERROR(validate(data_.options));
    ML_ASSIGN_OR_RETURN(data_.timeline, timeline_of(instruments_));
    data_.first_traded_bar = warmup_bars(data_.options.features);
    for (const InstrumentBars& own : instruments_) {
      data_.symbols.push_back(own.symbol);
      ML_ASSIGN_OR_RETURN(options_.emplace_back(), options_of(own.symbol, data_.options));
      if (std::ranges::equal(own.extra_features, instruments_.front().extra_features, {},
                             &BarColumn::name, &BarColumn::name)) {
        continue;
      }
      return error(ErrorKind::kShape, "'", own.symbol, "' has other extra features than '",
                   data_.symbols.front(), "'");
    }
    ML_RETURN_IF_ERROR(check_one_currency(data_.symbols, data_.options));
    return for_each_instrument([this](std::size_t at) -> Status {
      for (const Bar& bar : instruments_[at].bars) ML_RETURN_IF_ERROR(check_bar(bar));
      return ok();
    });
  }

  Status fit_each(Span train) {
    std::vector<MarketFit> fits(instruments_.size());
    ML_RETURN_IF_ERROR(for_each_instrument([&](std::size_t at) {
      const InstrumentBars& own = instruments_[at];
      const Span span = training_bars(at, train);
      if (span.size() >= kMinFittedBars) fits[at] = fit_prices(own.bars, own.extra_columns, span);
      return ok();
    }));
    std::int64_t bars = 0;
    for (std::size_t at = 0; at < fits.size(); ++at) {
      const MarketFit& own = fits[at];
      bars += training_bars(at, train).size();
      if (own.interval_s == 0) continue;
      data_.fits[data_.symbols[at]] = {own.tick, own.spread, own.has_ranges, own.periods_per_year};
    }
    std::erase_if(fits, [](const MarketFit& own) { return own.interval_s == 0; });
    if (fits.empty()) {
      return error(ErrorKind::kData, "no instrument has ", kMinFittedBars, " bars in the training",
                   " span after its first ", data_.first_traded_bar, "; use a longer file");
    }
    if (instruments_.size() == 1) {
      fit_ = fits.front();
      return ok();
    }
    fit_ = typical_fit(fits);
    const double years =
        static_cast<double>(train.size()) / periods_per_year_of(data_.timeline, train);
    const double at_once = static_cast<double>(bars) / (years * fit_.periods_per_year);
    fit_.pooled =
        std::clamp(static_cast<int>(std::lround(at_once)), 1, static_cast<int>(fits.size()));
    return ok();
  }

  Status compute_tables() {
    ML_ASSIGN_OR_RETURN(tables_, compute_features(instruments_, data_.timeline, data_.options,
                                                  fit_.pooled > 0, fit_.interval_s));
    return ok();
  }

  Status normalize(Span train) {
    const FeatureOptions& chosen = data_.options.features;
    std::vector<FeatureTable> wider(chosen.returns_over.empty() ? 0 : tables_.size());
    std::vector<FeatureRows> rows;
    for (std::size_t at = 0; at < tables_.size(); ++at) {
      if (!wider.empty()) wider[at] = with_slow_returns(tables_[at], instruments_[at].bars, chosen);
      rows.push_back({wider.empty() ? &tables_[at] : &wider[at], training_bars(at, train)});
    }
    ML_ASSIGN_OR_RETURN(fit_.normalizer, fit_normalizer(rows, chosen));
    return ok();
  }

  // Each table goes once its market is made, so the features never stand twice.
  Result<Panel> finish() {
    std::vector<std::optional<Market>> made(instruments_.size());
    ML_RETURN_IF_ERROR(for_each_instrument([&](std::size_t at) -> Status {
      InstrumentBars& own = instruments_[at];
      ML_ASSIGN_OR_RETURN(
          made[at],
          Market::create(std::move(own.bars), std::exchange(tables_[at], {}),
                         learning_options(options_[at], fit_.pooled),
                         fit_of(own.symbol, fit_, data_.fits), std::move(own.extra_columns)));
      return ok();
    }));
    std::vector<Market> markets;
    for (std::optional<Market>& market : made) {
      if (market) markets.push_back(*std::move(market));
    }
    if (fit_.periods_per_year == 0) fit_.periods_per_year = ml::periods_per_year(data_.timeline);
    if (markets.size() == 1) data_.timeline = {};
    return Panel(std::make_shared<const Data>(std::move(data_)), std::move(markets), fit_);
  }

  std::vector<InstrumentBars> instruments_;
  Data data_;
  std::vector<MarketOptions> options_;  // of each instrument
  std::vector<FeatureTable> tables_;
  MarketFit fit_;
};

Result<Panel> Panel::create(std::vector<InstrumentBars> instruments, const MarketOptions& options,
                            Span train) {
  return Builder(std::move(instruments), options).fitted_on(train);
}

Result<Panel> Panel::create(std::vector<InstrumentBars> instruments, const MarketOptions& options,
                            const MarketFit& common, const InstrumentFits& fits) {
  return Builder(std::move(instruments), options).with_fit(common, fits);
}

}  // namespace ml
