#include "infra/config/migration.hpp"

#include <algorithm>

#include <ml/base/market/data/market_options.hpp>
#include <ml/base/market/synthetic/synthetic.hpp>

#include "infra/config/keys.hpp"

namespace ml {

std::optional<std::string> assumed_cost(std::string_view key) {
  if (key == "costs.spread_bps") return concat(kAssumedSpreadBps);
  if (key == "costs.taker_fee_bps") return concat(kAssumedTakerFeeBps);
  if (key == "costs.maker_fee_bps") return concat(kAssumedMakerFeeBps);
  if (key == "costs.impact") return concat(kAssumedImpact);
  return std::nullopt;
}

bool is_stored_default(std::string_view key, std::string_view value) {
  return (key == "instrument.lot" && value == "0") || (key == "env.cost_ramp" && value == "0.4") ||
         key == "features.select" || key == "env.router";
}

void migrate_from_version_1(Settings& settings, const std::string& file) {
  const auto has = [&](const std::string& key) {
    return std::ranges::count(settings, key, &Setting::key) > 0;
  };
  const auto add_unless_set = [&](const std::string& key, const std::string& value) {
    if (!has(key)) settings.push_back({key, value, file});
  };
  for (const auto& [key, value] : changed_keys(kStrongSignalMarket)) add_unless_set(key, value);

  // Nobody types both of these keys, and a resolved configuration has them all.
  if (!has("data.limits.json_depth") || !has("reward.sharpe_rate")) return;
  for (const auto& [key, value] : kVersion1Values) add_unless_set(key, value);
  for (const auto& [key, value, beside] : kVersion1ModelValues) {
    if (has(beside)) add_unless_set(key, value);
  }
  if (has(kKeyAfterFirstRelease)) return;
  for (Setting& setting : settings) {
    auto* const text = std::get_if<std::string>(&setting.value);
    if (text != nullptr && *text == assumed_cost(setting.key)) *text = "auto";
  }
}

}  // namespace ml
