#include "base/market/replay/instrument_replay.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace ml {
namespace {

// An older quote that is not of the present bar is from before a break in trading.
constexpr std::int64_t kMaxQuoteAgeNs = 600 * kNanosPerSecond;

constexpr std::size_t kMaxUnconfirmed = 1024;

// Where periods without a trade have no bar, the usual time between two may be several bars long.
std::int64_t bar_length_ns(const Bars& bars) {
  std::vector<std::int64_t> gaps;
  for (std::size_t at = 1; at < bars.size(); ++at)
    gaps.push_back(bars[at].time_ns - bars[at - 1].time_ns);
  if (gaps.empty()) return 0;
  const std::int64_t shortest = std::ranges::min(gaps);
  const bool is_grid =
      std::ranges::all_of(gaps, [shortest](std::int64_t gap) { return gap % shortest == 0; });
  const bool is_usual = 20 * std::ranges::count(gaps, shortest) >= std::ssize(gaps);
  return is_grid && is_usual ? shortest : std::llround(typical_interval_s(bars) * kNanosPerSecond);
}

// Many files have been through fp32.
double slack_for(double tick, double price) {
  return std::min(std::max(kTickSlack * tick, 2e-7 * price), tick / 4);
}

}  // namespace

Result<InstrumentReplay> InstrumentReplay::create(const std::vector<PanelSpan>& spans,
                                                  int instrument) {
  InstrumentReplay replay;
  std::int64_t count = 0;
  for (const auto& [panel, span] : spans) {
    Span bars = panel.bars_of(instrument, span);
    bars.begin = std::max<std::int64_t>(bars.begin, 1);  // no order comes before the first close
    const Market& market = panel.market(instrument);
    if (bars.size() <= 0) continue;
    replay.parts_.push_back({market, market.rules(), bars});
    count += bars.size();
  }
  const Market& market = spans.front().panel.market(instrument);
  replay.interval_ns_ = bar_length_ns(market.bars());
  const double length_ms = static_cast<double>(replay.interval_ns_) / 1e6;
  const double latency_ms = market.options().orders.latency_ms;
  if (count > 0 && latency_ms >= length_ms) {
    return error(ErrorKind::kConfiguration, "orders.latency_ms is ", latency_ms,
                 ", and an order lives for one bar of ", length_ms, " ms; lower it");
  }

  replay.latency_ns_ = std::llround(latency_ms * 1e6);
  replay.result_.reserve(count);
  replay.await_bar();
  return replay;
}

void InstrumentReplay::add_quote(std::int64_t time_ns, const BestQuote& quote, bool is_valid) {
  advance_to(time_ns);
  can_trade_ = is_valid;
  if (!is_valid) return;

  if (!unconfirmed_.empty()) confirm_trades(time_ns, quote);
  if (quote.bid != quote_.bid || quote.ask != quote_.ask) ticks_.add(quote);
  quote_ = quote;
  quote_ns_ = time_ns;
  first_quote_ns_ = std::min(first_quote_ns_, time_ns);
  seen_.has_quote = true;
  lowest_bid_ = std::min(lowest_bid_, quote.bid);
  highest_ask_ = std::max(highest_ask_, quote.ask);
  if (phase_ == Phase::kResting) {
    for (RestingOrders& side : sides_) side.on_quote(quote);
  } else if (phase_ == Phase::kWaiting) {
    send_orders();
  }
}

void InstrumentReplay::add_trade(std::int64_t time_ns, double price, double size) {
  advance_to(time_ns);
  seen_.has_trade = true;
  // A quote from just before this trade does not show its effect, and one that it lies outside is
  // old.
  const bool is_outside = price < quote_.bid - slack_ || price > quote_.ask + slack_;
  if (time_ns == quote_ns_ || is_outside) can_trade_ = false;
  if (phase_ != Phase::kResting) return;

  // What prints between two ticks traded away from the queue.
  const double ticks = std::abs(price - quote_.bid) / tick_;
  if (std::abs(ticks - std::floor(ticks + 0.5)) * tick_ > slack_) return;
  ++seen_.trades;
  seen_.stray_trades += is_outside ? 1 : 0;
  if (!is_outside) {
    fill_from({time_ns, price, size, quote_});
  } else if (unconfirmed_.size() < kMaxUnconfirmed) {
    unconfirmed_.push_back({time_ns, price, size, quote_});
  }
}

void InstrumentReplay::fill_from(const Trade& trade) {
  for (RestingOrders& side : sides_) side.on_trade(trade.price, trade.size, trade.quote);
}

// A trade outside the quote was a sweep if the quotes follow it within a second, and else a late
// report, which would fill an order at a price that the market never had.
void InstrumentReplay::confirm_trades(std::int64_t time_ns, const BestQuote& quote) {
  std::erase_if(unconfirmed_, [&](const Trade& trade) {
    if (time_ns - trade.time_ns > kNanosPerSecond) return true;
    const bool is_followed = trade.price < trade.quote.bid ? quote.bid <= trade.price + slack_
                                                           : quote.ask >= trade.price - slack_;
    if (!is_followed) return false;
    fill_from(trade);
    --seen_.stray_trades;
    return true;
  });
}

void InstrumentReplay::next_phase() {
  if (phase_ == Phase::kBeforeBar) return begin_bar();
  if (phase_ != Phase::kOnItsWay) return end_bar();
  const bool meets_quote = due_ns_ < end_ns_ && can_trade_ && has_quote_at(due_ns_);
  phase_ = Phase::kWaiting;
  due_ns_ = end_ns_;
  if (meets_quote) send_orders();
}

void InstrumentReplay::await_bar() {
  phase_ = part_ < parts_.size() ? Phase::kBeforeBar : Phase::kDone;
  if (phase_ == Phase::kBeforeBar) due_ns_ = bar().time_ns;
}

// What happens at the very time at which an order arrives comes before it.
void InstrumentReplay::begin_bar() {
  const Bars& bars = part().market.bars();
  const std::int64_t index = part().bars.begin;
  const std::int64_t start_ns = bars[index].time_ns;
  end_ns_ = start_ns + interval_ns_;
  if (index + 1 < std::ssize(bars)) end_ns_ = std::min(end_ns_, bars[index + 1].time_ns);
  phase_ = Phase::kOnItsWay;
  due_ns_ = std::min(start_ns + latency_ns_ + 1, end_ns_);

  seen_ = {.time_ns = start_ns,
           .close = bar().price / bar().adjustment,
           .has_volume = bars[index].volume > 0 && std::isfinite(bar().volume)};
  lowest_bid_ = has_quote_at(start_ns) ? quote_.bid : kInfinity;
  highest_ask_ = has_quote_at(start_ns) ? quote_.ask : 0;
  result_.push_back({.time_ns = start_ns});
}

// At the prices that the bar model gives them, rounded away from the market to the quotes' grid.
void InstrumentReplay::send_orders() {
  phase_ = Phase::kResting;
  tick_ = tick();
  slack_ = slack_for(tick_, quote_.ask);
  const MarketBar<double>& now = part().market.columns()[part().bars.begin - 1];
  const double adjustment = bar().adjustment;
  ReplayedBar& replayed = result_.back();
  replayed.arrival = scaled(quote_);
  seen_.met = quote_;
  for (const int side : {0, 1}) {
    const double sign = side == 0 ? 1 : -1;
    const double near = side == 0 ? quote_.bid : quote_.ask;
    std::array<double, kUrgencies> limits{};
    for (int at = 0; at < kUrgencies; ++at) {
      const auto urgency = static_cast<Urgency>(at);
      const double wanted =
          now.price * (1 - (sign * limit_distance(urgency, part().rules, now))) / adjustment;
      limits[at] = near + (sign * tick_ * std::floor(((sign * (wanted - near)) + slack_) / tick_));
      replayed.orders[side][at] = {
          .ioc_price = now.price * (1 + (sign * ioc_tolerance(urgency, now))),
          .limit_price = limits[at] * adjustment};
    }
    sides_[side].place(limits, quote_, slack_);
  }
}

void InstrumentReplay::end_bar() {
  ReplayedBar& replayed = result_.back();
  if (seen_.has_quote || has_quote_at(seen_.time_ns)) {
    const double own_tick = tick();
    const double margin = own_tick + slack_for(own_tick, quote_.ask);
    seen_.last = quote_;
    seen_.holds_close = seen_.close >= lowest_bid_ - margin && seen_.close <= highest_ask_ + margin;
    replayed.tick = own_tick * bar().adjustment;
    replayed.close = scaled(quote_);
  }
  for (int side = 0; side < 2 && phase_ == Phase::kResting; ++side) {
    for (int at = 0; at < kUrgencies; ++at)
      replayed.orders[side][at].available = units_of(sides_[side].available(at));
  }
  if (!seen_.is_covered()) replayed = {.time_ns = replayed.time_ns};
  if (bar().session.is_open) coverage_.add(seen_);
  unconfirmed_.clear();

  Span& left = parts_[part_].bars;
  if (++left.begin == left.end) ++part_;
  await_bar();
}

bool InstrumentReplay::has_quote_at(std::int64_t time_ns) const {
  return quote_ns_ >= std::min(time_ns - kMaxQuoteAgeNs, seen_.time_ns);
}

double InstrumentReplay::tick() {
  const double stated = part().market.options().instrument.tick.value_or(0);
  return stated > 0 ? stated : ticks_.value();
}

double InstrumentReplay::units_of(double size) const {
  const VolumeUnit unit = part().market.options().volume_unit;
  const double multiplier = part().rules.multiplier;
  if (unit == VolumeUnit::kQuote) return size / (bar().price * multiplier);
  return size / bar().adjustment / (unit == VolumeUnit::kBase ? multiplier : 1);
}

BestQuote InstrumentReplay::scaled(const BestQuote& quote) const {
  const double adjustment = bar().adjustment;
  return {quote.bid * adjustment, quote.ask * adjustment, units_of(quote.bid_size),
          units_of(quote.ask_size)};
}

Result<std::vector<ReplayedBar>> InstrumentReplay::finish(std::vector<std::string>& warnings) && {
  advance_to(INT64_MAX);
  const std::string quoted = first_quote_ns_ > quote_ns_
                                 ? "it has no valid quote at all"
                                 : concat("its quotes run from ", format_time(first_quote_ns_),
                                          " to ", format_time(quote_ns_));
  ML_RETURN_IF_ERROR(coverage_.check(quoted, warnings));
  const auto lacks_size = [](const ReplayedBar& own) {
    return own.arrival && std::isnan(own.arrival->bid_size + own.arrival->ask_size);
  };
  if (2 * std::ranges::count_if(result_, lacks_size) > std::ssize(result_)) {
    warnings.emplace_back(
        "the quotes have no sizes, so an order that crosses pays a tick more than the quote, and "
        "one "
        "that rests waits until its price has been given up by all others");
  }
  return std::move(result_);
}

}  // namespace ml
