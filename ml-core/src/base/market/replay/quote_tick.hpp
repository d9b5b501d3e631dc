#pragma once

#include <cstddef>

#include <ml/base/market/data/bars.hpp>
#include <ml/base/market/data/quotes.hpp>

#include "base/market/data/ticks.hpp"

namespace ml {

// The grid of the latest quotes. Bars may have a finer one, since trades print between two ticks,
// and an order off the grid would jump the queue.
class QuoteTick {
 public:
  // For a quote whose prices differ from the last one's. As a bar its steps are the spread and the
  // move of the bid.
  void add(const BestQuote& quote) {
    const Bar prices{.open = quote.bid, .high = quote.ask, .low = quote.bid, .close = quote.bid};
    if (latest_.size() < kKept) latest_.emplace_back();
    latest_[added_++ % kKept] = prices;
  }

  // After at least one quote.
  double value() {
    const std::size_t fresh = added_ - inferred_at_;
    if (fresh > kRefreshEvery || fresh > inferred_at_ / 4) {
      tick_ = infer_tick(latest_, {}, {0, std::ssize(latest_)});
      inferred_at_ = added_;
    }
    return tick_;
  }

 private:
  static constexpr std::size_t kKept = 256;
  static constexpr std::size_t kRefreshEvery = 1U << 14U;

  Bars latest_;
  std::size_t added_ = 0;
  std::size_t inferred_at_ = 0;
  double tick_ = 0;
};

}  // namespace ml
