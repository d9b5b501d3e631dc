#include "infra/runs/names.hpp"

#include <ml/base/detail/figures.hpp>

namespace ml {

std::string break_even_words(std::optional<double> multiple) {
  if (!multiple) return "raising these costs does not lower the profit";
  if (*multiple == 0) return "there is no profit even without costs";
  return concat(*multiple > 1 ? "the profit is gone at " : "a profit needs less than ",
                figure(*multiple, 3), " times the costs");
}

std::vector<NamedCost> named_costs(const CostOptions& costs) {
  const auto named = [&](std::string_view name, double CostOptions::* field) {
    return NamedCost{name, costs.*field, costs.*field == CostOptions().*field};
  };
  std::vector<NamedCost> all = {named("spread_bps", &CostOptions::spread_bps),
                                named("taker_fee_bps", &CostOptions::taker_fee_bps),
                                named("maker_fee_bps", &CostOptions::maker_fee_bps),
                                named("impact", &CostOptions::impact)};
  if (costs.spread_ticks) all.front() = {"spread_ticks", *costs.spread_ticks};
  if (!costs.spread_column.empty()) all.front() = {"spread_column", costs.spread_column};
  if (costs.fee_per_unit > 0) all.push_back({"fee_per_unit", costs.fee_per_unit});
  if (costs.min_fee > 0) all.push_back({"min_fee", costs.min_fee});
  return all;
}

std::vector<KeyValue> account_settings(const MarketOptions& options) {
  return changed_keys(options,
                      {.costs = options.costs, .orders = options.orders, .reward = options.reward});
}

}  // namespace ml
