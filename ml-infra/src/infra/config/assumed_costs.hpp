#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <ml/infra/config/settings.hpp>

// 0.1.0 wrote out the costs that it assumed as numbers, which would now read as the user's own.
namespace ml {

// A key that every resolved configuration has had since.
inline constexpr const char* kKeyAfterFirstRelease = "orders.trade_through";

// What is assumed for this key, as --set takes it. Empty for a key that is no such cost.
std::optional<std::string> assumed_cost(std::string_view key);

// Where `settings` are a configuration that 0.1.0 resolved, sets those costs back to auto.
void restore_assumed_costs(Settings& settings);

}  // namespace ml
