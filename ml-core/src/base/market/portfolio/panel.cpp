#include <ml/base/market/portfolio/panel.hpp>

#include <algorithm>
#include <utility>

namespace ml {

MarketFit fit_of(const std::string& symbol, MarketFit common, const InstrumentFits& fits) {
  if (const auto found = fits.find(symbol); found != fits.end()) {
    common.tick = found->second.tick;
    common.spread = found->second.spread;
    common.has_ranges = found->second.has_ranges;
    common.periods_per_year = found->second.periods_per_year;
  }
  return common;
}

Span bars_within(const Bars& bars, std::int64_t first, const Bars& timeline, Span times) {
  if (times.size() <= 0) return {};
  const std::int64_t begin =
      std::ranges::lower_bound(bars, timeline[times.begin].time_ns, {}, &Bar::time_ns) -
      bars.begin();
  const std::int64_t end =
      std::ranges::upper_bound(bars, timeline[times.end - 1].time_ns, {}, &Bar::time_ns) -
      bars.begin();
  return {std::min(std::max(begin, first), end), end};
}

Panel::Panel(Market market)
    : data_(std::make_shared<const Data>(Data{.options = market.options()})),
      markets_{std::move(market)},
      fit_(markets_.front().fit()) {}

Panel::Panel(std::shared_ptr<const Data> data, std::vector<Market> markets, MarketFit fit)
    : data_(std::move(data)), markets_(std::move(markets)), fit_(std::move(fit)) {}

Span Panel::bars_of(int instrument, Span times) const {
  return bars_within(market(instrument).bars(), first_traded_bar(), bars(), times);
}

std::int64_t Panel::count_bars(Span times) const {
  std::int64_t count = 0;
  for (int instrument = 0; instrument < instruments(); ++instrument)
    count += bars_of(instrument, times).size();
  return count;
}

std::vector<int> Panel::times_of(int instrument, Span bars) const {
  std::vector<int> times;
  if (bars.size() == 0) return times;
  times.reserve(bars.size());
  const std::span<const Bar> wanted = bars.of(market(instrument).bars());
  auto place = std::ranges::lower_bound(this->bars(), wanted.front().time_ns, {}, &Bar::time_ns);
  for (const Bar& bar : wanted) {
    while (place->time_ns < bar.time_ns) ++place;
    times.push_back(static_cast<int>(place - this->bars().begin()));
  }
  return times;
}

Panel Panel::with_each(const auto& change) const {
  Panel changed = *this;
  for (Market& own : changed.markets_) own = change(own);
  const MarketFit& shown = changed.market().fit();
  changed.fit_.normalizer = shown.normalizer;
  changed.fit_.unscreened_scale = shown.unscreened_scale;
  changed.fit_.signal = shown.signal;
  return changed;
}

Panel Panel::hiding(std::span<const int> features) const {
  return with_each([features](const Market& own) { return own.hiding(features); });
}

Panel Panel::unscreened() const {
  return with_each([](const Market& own) { return own.unscreened(); });
}

Panel Panel::with_signal(const SignalFit& signal) const {
  return with_each([&signal](const Market& own) { return own.with_signal(signal); });
}

Panel Panel::with_screening(std::shared_ptr<const Screening> screening) const {
  Panel screened = *this;
  screened.screening_ = std::move(screening);
  return screened;
}

double Panel::periods_per_year(Span times) const { return periods_per_year_of(bars(), times); }

}  // namespace ml
