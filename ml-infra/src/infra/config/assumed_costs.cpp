#include "infra/config/assumed_costs.hpp"

#include <algorithm>

#include <ml/base/market/data/market_options.hpp>

namespace ml {

std::optional<std::string> assumed_cost(std::string_view key) {
  if (key == "costs.spread_bps") return concat(kAssumedSpreadBps);
  if (key == "costs.taker_fee_bps") return concat(kAssumedTakerFeeBps);
  if (key == "costs.maker_fee_bps") return concat(kAssumedMakerFeeBps);
  if (key == "costs.impact") return concat(kAssumedImpact);
  return std::nullopt;
}

// Nobody types both of these keys, and a resolved configuration has them all.
void restore_assumed_costs(Settings& settings) {
  const auto has = [&](const char* key) {
    return std::ranges::count(settings, key, &Setting::key) > 0;
  };
  if (!has("data.limits.json_depth") || !has("reward.sharpe_rate") || has(kKeyAfterFirstRelease))
    return;
  for (Setting& setting : settings) {
    auto* const text = std::get_if<std::string>(&setting.value);
    if (text != nullptr && *text == assumed_cost(setting.key)) *text = "auto";
  }
}

}  // namespace ml
