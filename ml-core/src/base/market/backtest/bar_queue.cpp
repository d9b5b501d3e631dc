#include "base/market/backtest/bar_queue.hpp"

#include <algorithm>

namespace ml {
namespace {

// A market's bar as seen from the close of `now`, which need not be the bar before it.
MarketBar<double> bar_after(const MarketBar<double>& now, const Market& market,
                            std::int64_t index) {
  MarketBar<double> next = market.columns()[index];
  const Bar& last = market.bars()[std::max<std::int64_t>(index - 1, 0)];
  if (now.price == 0 || (last.time_ns == now.time_ns && last.close == now.price)) return next;
  const Bar& bar = market.bars()[index];
  next.years = seconds_between({.time_ns = now.time_ns}, bar) / (365.0 * 86'400);
  next.open = (bar.open / now.price) - 1;
  next.high = (bar.high / now.price) - 1;
  next.low = (bar.low / now.price) - 1;
  next.close = (bar.close / now.price) - 1;
  return next;
}

}  // namespace

BarQueue::BarQueue(const Panel& panel, Span span) : panel_(panel), left_(span) {
  for (int at = 0; at < panel.instruments(); ++at) {
    const Bars& bars = panel.market(at).bars();
    next_bars_.push_back(bars_.emplace_back(panel.bars_of(at, span)).begin);
    last_ns_.push_back(bars.back().time_ns);
  }
  for (Time& time : times_)
    time.observations.resize(1UL * panel.instruments() * panel.observation_size());
}

std::vector<Arrival> BarQueue::earlier_bars() const {
  std::vector<Arrival> earlier;
  for (int at = 0; at < panel_.instruments(); ++at) {
    if (bars_[at].begin > panel_.first_traded_bar())
      earlier.push_back({at, panel_.market(at).columns()[bars_[at].begin - 1]});
  }
  return earlier;
}

BarQueue::Time& BarQueue::next(const Portfolio& portfolio) {
  if (taken_ == kTimesAtOnce) fetch(portfolio);
  return times_[taken_++];
}

void BarQueue::fetch(const Portfolio& portfolio) {
  const Span fetched{left_.begin, std::min(left_.begin + kTimesAtOnce, left_.end)};
  const std::span<const Bar> timeline = fetched.of(panel_.bars());
  const std::size_t width = panel_.observation_size();
  left_.begin = fetched.end;
  taken_ = 0;
  for (Time& time : times_) {
    time.instruments.clear();
    time.arrivals.clear();
    time.histories.clear();
  }
  for (int at = 0; at < panel_.instruments(); ++at) {
    const Market& market = panel_.market(at);
    std::int64_t& bar = next_bars_[at];
    if (at + 1 < panel_.instruments()) {
      panel_.market(at + 1).prefetch(
          {next_bars_[at + 1], std::min(next_bars_[at + 1] + kTimesAtOnce, bars_[at + 1].end)});
    }
    for (std::size_t place = 0; place < timeline.size() && bar < bars_[at].end; ++place) {
      if (market.columns()[bar].time_ns != timeline[place].time_ns) continue;
      Time& time = times_[place];
      market.write_observations({bar, bar + 1},
                                &time.observations[time.instruments.size() * width]);
      time.instruments.push_back(at);
      time.arrivals.emplace_back(at, bar == bars_[at].begin
                                         ? bar_after(portfolio.holdings()[at].now, market, bar)
                                         : market.columns()[bar]);
      time.histories.push_back(Span{0, ++bar}.of(market.bars()));
    }
  }
}

}  // namespace ml
