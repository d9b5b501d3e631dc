#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <ml/base/market/data/market_options.hpp>
#include <ml/base/market/execution/actions.hpp>
#include <ml/core/models/forecast_score.hpp>
#include <ml/infra/evaluation/summary.hpp>

#include "infra/config/keys.hpp"

// The words that a run's files and its report share.
namespace ml {

// In the order of the enumerators.
inline constexpr std::array<std::string_view, kExposures> kExposureNames = {
    "short", "half_short", "flat", "half_long", "long"};
inline constexpr std::array<std::string_view, kOrderTypes> kOrderTypeNames = {
    "market", "limit", "immediate_or_cancel"};
inline constexpr std::array<std::string_view, kUrgencies> kUrgencyNames = {"patient", "normal",
                                                                           "aggressive"};

inline constexpr std::array<std::string_view, 7> kLiquidationNames = {
    "", "session_close", "missed_close", "daily_loss", "drawdown", "ruin", "ended"};

inline constexpr std::array<std::string_view, 5> kScoredSpanNames = {"test", "validation", "all",
                                                                     "folds", "exposures"};
inline constexpr std::array<std::string_view, 5> kScoredSpanWords = {
    "the test span", "the validation span", "all after the warm-up", "the folds' test spans",
    "the span of the exposures"};

inline constexpr std::string_view kNoVerdictReason =
    "The test span is still unseen; mltrade evaluate scores it, which spends a look.";

// "the profit is gone at 3.2 times the costs; it breaks even at 6.4 bps each way"
std::string break_even_words(std::optional<double> multiple, std::optional<double> bps);

// "the timing of 'vix' is vouched for in data.trusted_features, and was not tested for look-ahead"
std::string trust_words(const std::vector<std::string>& features);

// "immediate or cancel"
std::string words_of(OrderType type);

// Of a score with a replay: for each type of order that was sent, a row for the bars and one for
// the quotes.
std::vector<std::pair<std::string, OrderQuality>> execution_rows(const Scorecard& score);

struct NamedCost {
  std::string_view name;  // its key, without "costs."
  std::variant<double, std::string> value;
  bool assumed = false;  // the user has not stated it
};

// The costs that are in force.
std::vector<NamedCost> named_costs(const Scorecard& score);

// Where the account, the instrument, carry and the session differ from their defaults.
std::vector<KeyValue> account_settings(const MarketOptions& options);

// For the terminal and for the report.
std::vector<Fact> forecast_facts(const ForecastScore& score);

}  // namespace ml
