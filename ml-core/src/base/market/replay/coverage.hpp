#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <ml/base/market/data/quotes.hpp>
#include <ml/base/status.hpp>

namespace ml {

// A bar beside the quotes of its time, at prices as they traded.
struct QuotedBar {
  std::int64_t time_ns = 0;
  double close = 0;
  bool has_volume = false;
  bool has_quote = false;  // of its own
  bool has_trade = false;
  bool holds_close = false;      // between the lowest bid and the highest ask
  std::optional<BestQuote> met;  // by an order
  std::optional<BestQuote> last;
  // Of the trades on the grid while orders rested: all, and those that no quote came near.
  std::int64_t trades = 0;
  std::int64_t stray_trades = 0;

  // An old quote that does not hold the close is no longer the market's.
  bool is_covered() const { return has_quote || holds_close; }
};

// Finds out whether quotes and trades are those of an instrument's bars.
class Coverage {
 public:
  // In order of time.
  void add(const QuotedBar& bar);

  // `quoted` says in words which times the quotes have.
  Status check(const std::string& quoted, std::vector<std::string>& warnings) const;

 private:
  struct Misses {
    std::int64_t count = 0;
    QuotedBar first;
    std::int64_t last_ns = 0;

    void add(const QuotedBar& bar);
    std::string words(std::int64_t bars) const;
  };

  void add_lead(const QuotedBar& bar);
  Status check_prices() const;
  Status check_clocks() const;

  std::int64_t bars_ = 0;
  std::int64_t quoted_ = 0;
  std::int64_t traded_ = 0;
  std::int64_t trades_ = 0;
  std::int64_t stray_trades_ = 0;
  Misses uncovered_;
  Misses outside_;
  Misses untraded_;

  // Sums of the distance from a close to the middle of the quote at the end of a bar.
  QuotedBar before_;
  std::int64_t pairs_ = 0;
  double to_own_ = 0;
  double to_earlier_ = 0;
  double to_later_ = 0;

  // Sums of what it earns to trade towards a close that lies outside the quote, and of its square.
  double lead_ = 0;
  double lead_squares_ = 0;
};

}  // namespace ml
