#include "infra/evaluation/names.hpp"

#include <cmath>

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <ml/base/detail/figures.hpp>

namespace ml {

std::string break_even_words(std::optional<double> multiple, std::optional<double> bps) {
  if (multiple == 0) return "there is no profit even without costs, so it breaks even at 0 bps";
  const std::string words =
      multiple ? concat(*multiple > 1 ? "the profit is gone at " : "a profit needs less than ",
                        figure(*multiple, 3), " times the costs")
               : "raising these costs does not lower the profit";
  return bps ? concat(words, "; it breaks even at ", figure(*bps, 3), " bps each way") : words;
}

std::string trust_words(const std::vector<std::string>& features) {
  return concat("the timing of '", absl::StrJoin(features, "', '"),
                "' is vouched for in data.trusted_features, and was not tested for look-ahead");
}

std::string words_of(OrderType type) {
  return absl::StrReplaceAll(std::string(kOrderTypeNames.at(static_cast<int>(type))), {{"_", " "}});
}

std::vector<std::pair<std::string, OrderQuality>> execution_rows(const Scorecard& score) {
  std::vector<std::pair<std::string, OrderQuality>> rows;
  for (int type = 0; type < kOrderTypes && score.replayed; ++type) {
    const OrderQuality& on_bars = score.execution.by_type[type];
    const OrderQuality& on_quotes = score.replayed->score->execution.by_type[type];
    if (on_bars.orders + on_quotes.orders == 0) continue;
    const std::string words = words_of(static_cast<OrderType>(type));
    rows.emplace_back(words + ", on bars", on_bars);
    rows.emplace_back(words + ", on quotes", on_quotes);
  }
  return rows;
}

namespace {

// A cost that every instrument has of its own is not the common one, and is not assumed.
void name_own_costs(const InstrumentTable& table, std::vector<NamedCost>& all) {
  for (NamedCost& cost : all) {
    const auto has_own = [&cost](const auto& row) {
      return row.second.contains(concat("costs.", cost.name)) ||
             (cost.name == "spread_bps" && row.second.contains("costs.spread_ticks"));
    };
    if (std::ranges::all_of(table, has_own)) cost = {cost.name, "by instrument"};
  }
  for (const std::string_view name : {"fee_per_unit", "min_fee"}) {
    const auto has_own = [name](const auto& row) {
      return row.second.contains(concat("costs.", name));
    };
    if (std::ranges::count(all, name, &NamedCost::name) == 0 && std::ranges::any_of(table, has_own))
      all.push_back({name, "by instrument"});
  }
}

}  // namespace

std::vector<NamedCost> named_costs(const Scorecard& score) {
  const CostOptions& costs = score.market.costs;
  const auto named = [](std::string_view name, std::optional<double> stated, double assumed) {
    return NamedCost{name, stated.value_or(assumed), !stated};
  };
  std::vector<NamedCost> all = {
      named("spread_bps", costs.spread_bps, std::round(100 * score.mean_spread_bps) / 100),
      named("taker_fee_bps", costs.taker_fee_bps, kAssumedTakerFeeBps),
      named("maker_fee_bps", costs.maker_fee_bps, kAssumedMakerFeeBps),
      named("impact", costs.impact, kAssumedImpact)};
  all.front().assumed = all.front().assumed && !score.is_spread_quoted;
  if (costs.spread_ticks) all.front() = {"spread_ticks", *costs.spread_ticks};
  if (!costs.spread_column.empty()) all.front() = {"spread_column", costs.spread_column};
  if (costs.fee_per_unit > 0) all.push_back({"fee_per_unit", costs.fee_per_unit});
  if (costs.min_fee > 0) all.push_back({"min_fee", costs.min_fee});
  if (score.market.instruments) name_own_costs(*score.market.instruments, all);
  return all;
}

std::vector<KeyValue> account_settings(const MarketOptions& options) {
  return changed_keys(options, {.costs = options.costs,
                                .orders = options.orders,
                                .reward = options.reward,
                                .features = options.features});
}

namespace {

std::string words(const ForecastErrors& errors) {
  return concat("MSE ", figure(errors.mse, 5), ", MAE ", figure(errors.mae), ": ", errors.name);
}

}  // namespace

std::vector<Fact> forecast_facts(const ForecastScore& score) {
  std::vector<Fact> facts = {
      {"Forecast", concat(score.forecasts, " times, ", score.horizon, " steps ahead, with ",
                          score.parameters, " parameters and a look-back of ", score.lookback)},
      {"Errors", words(score.errors)}};
  facts.reserve(score.baselines.size() + 4);
  for (const ForecastErrors& errors : score.baselines) facts.push_back({"Naive", words(errors)});
  if (score.information_coefficient && score.hit_rate) {
    facts.push_back(
        {"Skill", concat("information coefficient ", figure(*score.information_coefficient, 3),
                         ", hit rate ", percent(*score.hit_rate, 3))});
  }
  std::string coverage;
  for (const auto& [percentile, share] : score.coverage) {
    coverage +=
        concat(coverage.empty() ? "" : ", ", percent(share, 3), " at or below p", percentile);
  }
  if (!coverage.empty()) facts.push_back({"Coverage", coverage});
  return facts;
}

}  // namespace ml
