#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <ml/infra/config/settings.hpp>

// What a configuration of version 1 meant by the keys that it left out, and by the costs that 0.1.0
// assumed and wrote out as numbers, which would now read as the user's own.
namespace ml {

// A key that every resolved configuration has had since.
inline constexpr const char* kKeyAfterFirstRelease = "orders.trade_through";

// What is assumed for this key, as --set takes it. Empty for a key that is no such cost.
std::optional<std::string> assumed_cost(std::string_view key);

// What the runs of version 1 were trained with, for the keys that it lacked.
inline constexpr std::array<std::pair<const char*, const char*>, 5> kVersion1Values = {
    {{"features.select", "false"},
     {"features.exclude", "[]"},
     {"features.returns_over", "[]"},
     {"ensemble.size", "1"},
     {"reward.risk_aversion", "auto"}}};

// The same for keys of some models, which are the ones that also have the key `beside`.
struct Version1ModelValue {
  const char* key;
  const char* value;
  const char* beside;
};
inline constexpr std::array<Version1ModelValue, 2> kVersion1ModelValues = {
    {{"forecast.skip_gain", "0", "forecast.lookback"},
     {"tft.drop_zero_inputs", "false", "tft.width"}}};

// Whether a stored run may have this value without anyone having asked for it.
bool is_stored_default(std::string_view key, std::string_view value);

// Gives the settings of a file of version 1 its synthetic market. Where a run resolved them, they
// also keep its costs assumed and its features unscreened.
void migrate_from_version_1(Settings& settings, const std::string& file);

}  // namespace ml
