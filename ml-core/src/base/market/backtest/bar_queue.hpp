#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <ml/base/market/portfolio/panel.hpp>
#include <ml/base/market/portfolio/portfolio.hpp>

namespace ml {

// The bars of a panel in order of time. A panel keeps each instrument's bars together, and to visit
// thousands of those at every time would miss the caches. So several times are fetched at once.
class BarQueue {
 public:
  static constexpr int kTimesAtOnce = 16;

  // Of the instruments that have a bar at one time.
  struct Time {
    std::vector<int> instruments;
    std::vector<Arrival> arrivals;
    std::vector<std::span<const Bar>> histories;  // up to that bar
    std::vector<float> observations;              // with zeros for the account's features
  };

  // `panel` must outlive it.
  BarQueue(const Panel& panel, Span span);

  // Each warm instrument's last bar before the span.
  std::vector<Arrival> earlier_bars() const;

  // Those of the span's next time, until the next call. An instrument's first bar is seen from the
  // last one that `portfolio` had, which may be of another panel.
  Time& next(const Portfolio& portfolio);

  bool has_ended(int instrument, std::int64_t time_ns) const {
    return time_ns > last_ns_[instrument];
  }

 private:
  void fetch(const Portfolio& portfolio);

  const Panel& panel_;
  Span left_;               // the times that were not fetched yet
  std::vector<Span> bars_;  // of each instrument, in the whole span
  std::vector<std::int64_t> next_bars_;
  std::vector<std::int64_t> last_ns_;
  std::vector<Time> times_{kTimesAtOnce};
  int taken_ = kTimesAtOnce;
};

}  // namespace ml
