#include <ml/base/market/backtest/linear.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include <ml/base/market/backtest/detail/scores.hpp>
#include <ml/base/market/step.hpp>
#include <ml/base/options.hpp>
#include <ml/base/statistics/sparse_regression.hpp>

namespace ml {
namespace {

constexpr std::int64_t kMaxFittedBars = 500'000;
// Returns have fat tails, so each is cut at this many volatilities, as in Huber's regression.
constexpr double kReturnCut = 1.5;
// A forecast of this many of its own deviations asks for a full position.
constexpr double kDeviationsForFull = 2;

// What a position that is ordered at this close earns until the next order fills, in volatilities.
// The move from the close to the open is left out, since nobody can have it.
double tradable_return(const Market& market, std::int64_t bar) {
  const std::vector<MarketBar<double>>& bars = market.columns();
  const MarketBar<double>& next = bars[bar + 1];
  const double gap = next.session.closing == Closing::kNone ? bars[bar + 2].open : 0;
  const double change = ((1 + next.close) * (1 + gap) / (1 + next.open)) - 1;
  return bars[bar].volatility > 0 ? change / bars[bar].volatility : 0;
}

struct ReturnSample {
  RegressionMoments moments;
  std::vector<double> means;  // of the inputs
  double uncut_share = 0;     // by which the cut has flattened every slope
};

ReturnSample sample_returns(const Market& market, Span span) {
  const std::size_t width = market.observation_size();
  const auto rows = static_cast<double>(span.size());
  ReturnSample sample{{span.size(), std::vector<double>(width * width), std::vector<double>(width)},
                      std::vector<double>(width)};
  auto& [count, covariances, with_target, target_variance] = sample.moments;
  double target_mean = 0;
  std::vector<double> x(width);
  for (std::int64_t bar = span.begin; bar < span.end; ++bar) {
    std::ranges::copy(market.observations({bar, bar + 1}), x.begin());
    const double y = std::clamp(tradable_return(market, bar), -kReturnCut, kReturnCut);
    sample.uncut_share += std::abs(y) < kReturnCut ? 1 / rows : 0;
    target_mean += y / rows;
    target_variance += y * y / rows;
    for (std::size_t a = 0; a < width; ++a) {
      const double share = x[a] / rows;
      sample.means[a] += share;
      with_target[a] += share * y;
      for (std::size_t b = 0; b <= a; ++b) covariances[(a * width) + b] += share * x[b];
    }
  }
  target_variance -= target_mean * target_mean;
  for (std::size_t a = 0; a < width; ++a) {
    with_target[a] -= sample.means[a] * target_mean;
    for (std::size_t b = 0; b <= a; ++b) {
      covariances[(b * width) + a] = covariances[(a * width) + b] -=
          sample.means[a] * sample.means[b];
    }
  }
  return sample;
}

// One bar as the choice of a band sees it. Returns and costs are for an exposure of 1.
struct ForecastBar {
  double exposure = 0;  // that is wanted
  double expected_return = 0;
  double volatility = 0;
  double cost = 0;
  double impact = 0;  // as a share of the trade, it grows with the root of its size
  double long_carry = 0;
  double short_carry = 0;
  SessionFlags next;
};

// Spread and fees, as a share of the value traded. A minimum fee is spread over a usual trade.
double fixed_cost(double full_units, const Rules<double>& rules, const MarketBar<double>& now) {
  const double units = full_units / 4;
  return now.half_spread + (fee_for({.units = units}, now.price, now.adjustment, rules) /
                            (units * now.price * rules.multiplier));
}

// The net Sharpe ratio of one bar, if the forecasts are true. Realised returns are too noisy to
// choose a band by.
double expected_sharpe(const std::vector<ForecastBar>& bars, double band,
                       const Rules<double>& rules) {
  double held = 0;
  double profit = 0;
  double squares = 0;
  for (const ForecastBar& bar : bars) {
    const double edge = std::clamp(held, bar.exposure - band, bar.exposure + band);
    const double target = std::clamp(edge, rules.allow_short ? -1.0 : 0.0, 1.0);
    const auto trade_to = [&](double exposure) {
      const double size = std::abs(exposure - std::exchange(held, exposure));
      profit -= size * (bar.cost + (bar.impact * std::sqrt(size)));
    };
    if (bar.next.takes_orders && (target == 0 || std::abs(target - held) > rules.dead_band))
      trade_to(target);
    profit += (held * bar.expected_return) -
              (std::abs(held) * (held > 0 ? bar.long_carry : bar.short_carry));
    squares += held * held * bar.volatility * bar.volatility;
    if (bar.next.closing != Closing::kNone) trade_to(0);
  }
  return squares > 0 ? profit / std::sqrt(squares * static_cast<double>(bars.size())) : 0;
}

// Empty where no band leaves a profit.
std::optional<double> best_band(const std::vector<ForecastBar>& bars, const Rules<double>& rules,
                                std::optional<double> given) {
  const std::vector<double> bands =
      given ? std::vector{*given}
            : std::vector{0.0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8, 1.0};
  std::optional<double> best;
  double highest = 0;
  for (const double band : bands) {
    const double sharpe = expected_sharpe(bars, band, rules);
    if (sharpe > highest) best = band;
    highest = std::max(highest, sharpe);
  }
  return best;
}

}  // namespace

void declare(OptionSet& set, LinearOptions& options) {
  set.add("linear.effects", options.effects,
          "The maximum number of separate effects. Features that are alike share one.")
      .between(1, 50);
  set.add("linear.min_bayes_factor", options.min_bayes_factor,
          "It stays flat unless the training bars are this many times likelier with one effect "
          "than with none.")
      .between(1, 1e12);
  set.add("linear.band", options.band,
          "A position within this of the wanted exposure is kept; auto follows from the costs.")
      .between(0, 2);
}

bool LinearModel::is_flat() const {
  return bias == 0 && std::ranges::all_of(weights, [](float weight) { return weight == 0; });
}

Policy LinearModel::policy() const {
  const auto width = static_cast<int>(weights.size());
  return {.observation_size = width,
          .stages = {{PolicyLayer{.inputs = width, .weight = weights, .bias = {bias}}}},
          .head = {.branches = {1}, .dueling = false, .exposure = rule}};
}

LinearModel fit_linear(const Market& market, Span train, const LinearOptions& options) {
  LinearModel model{.weights = std::vector<float>(market.observation_size())};
  const Span span{std::max(train.begin, train.end - kMaxFittedBars), train.end - 2};
  if (span.size() < 2) return model;
  const ReturnSample sample = sample_returns(market, span);
  const SparseRegression fit = fit_sparse_regression(sample.moments, options.effects);
  if (fit.log_bayes_factor <= std::log(options.min_bayes_factor) || sample.uncut_share == 0)
    return model;

  // Without an intercept: that prices rose in training is no signal.
  const auto weighted = [&](const auto& row) {
    return std::transform_reduce(fit.weights.begin(), fit.weights.end(), row.begin(), 0.0);
  };
  const double offset = weighted(sample.means);
  const Rules<double> rules = market.rules();
  const double usual_volatility = market.fit().return_deviation;
  std::vector<ForecastBar> bars;
  bars.reserve(span.size());
  double squares = 0;
  for (std::int64_t bar = span.begin; bar < span.end; ++bar) {
    const MarketBar<double>& now = market.columns()[bar];
    const double forecast = weighted(market.observations({bar, bar + 1})) - offset;
    const double full = full_position(rules, now);
    const double units =
        units_for(1.0, rules, AccountState<double>::with_equity(rules.first_equity), now);
    const double unsized = unsized_volatility(rules, now);
    const MarketBar<double>& next = market.columns()[bar + 1];
    const auto carry = [&](double value) {
      return carry_cost(value, 0.0, rules, next) + (value * next.funding_within);
    };
    bars.push_back({.exposure = forecast * (unsized > 0 ? usual_volatility / unsized : 1),
                    .expected_return = full * now.volatility * forecast / sample.uncut_share,
                    .volatility = full * now.volatility,
                    .cost = full * fixed_cost(units, rules, now),
                    .impact = full * impact_of(units, rules, now),
                    .long_carry = carry(full),
                    .short_carry = carry(-full),
                    .next = next.session});
    squares += forecast * forecast;
  }
  const double scale = std::sqrt(static_cast<double>(span.size()) / squares) / kDeviationsForFull;
  for (ForecastBar& bar : bars) bar.exposure *= scale;
  const std::optional<double> band = best_band(bars, rules, options.band);
  if (!band || !std::isfinite(scale)) return model;

  std::ranges::transform(fit.weights, model.weights.begin(),
                         [&](double weight) { return static_cast<float>(scale * weight); });
  model.bias = static_cast<float>(-scale * offset);
  model.rule = {static_cast<float>(*band), static_cast<float>(usual_volatility)};
  return model;
}

}  // namespace ml
