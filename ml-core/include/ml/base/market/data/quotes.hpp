#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>

#include <ml/base/status.hpp>

namespace ml {

enum class QuoteState : std::uint8_t {
  kValid,
  kOneSided,  // a price is missing, or is a placeholder far from the other
  kLocked,    // the bid equals the ask
  kCrossed,   // the bid is above the ask
};

// The best bid and ask. A price or a size that is not known is NaN.
struct BestQuote {
  double bid = NAN;
  double ask = NAN;
  double bid_size = NAN;
  double ask_size = NAN;

  double mid() const { return (bid + ask) / 2; }

  QuoteState state() const {
    constexpr double kMaxAskOverBid = 1.5;
    const bool has_both = bid > 0 && ask > 0;
    if (!has_both || ask > kMaxAskOverBid * bid) return QuoteState::kOneSided;
    if (bid < ask) return QuoteState::kValid;
    return bid == ask ? QuoteState::kLocked : QuoteState::kCrossed;
  }
};

// How many quotes were in each state.
class QuoteCounts {
 public:
  void add(QuoteState state) { ++counts_[static_cast<int>(state)]; }

  std::int64_t total() const;

  // An error where most are not valid, as when the columns are mixed up.
  Status check() const;

  // Of those that are not valid, if there are any.
  std::optional<std::string> warning() const;

 private:
  std::string invalid_words() const;

  std::array<std::int64_t, 4> counts_{};
};

}  // namespace ml
