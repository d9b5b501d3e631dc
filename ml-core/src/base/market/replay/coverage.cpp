#include "base/market/replay/coverage.hpp"

#include <algorithm>
#include <cmath>

#include <ml/base/detail/figures.hpp>
#include <ml/base/market/data/bars.hpp>

namespace ml {

void Coverage::Misses::add(const QuotedBar& bar) {
  if (count++ == 0) first = bar;
  last_ns = bar.time_ns;
}

std::string Coverage::Misses::words(std::int64_t bars) const {
  return concat(count, " of the ", bars, " bars, the first at ", format_time(first.time_ns),
                " and the last at ", format_time(last_ns));
}

void Coverage::add(const QuotedBar& bar) {
  ++bars_;
  quoted_ += bar.has_quote ? 1 : 0;
  traded_ += bar.has_trade ? 1 : 0;
  if (!bar.is_covered()) uncovered_.add(bar);
  if (bar.has_quote && !bar.holds_close) outside_.add(bar);
  if (bar.has_volume && !bar.has_trade) untraded_.add(bar);
  if (bar.last && before_.last) {
    ++pairs_;
    const auto distance = [](double close, const BestQuote& quote) {
      return std::abs((close / quote.mid()) - 1);
    };
    to_own_ += distance(bar.close, *bar.last);
    to_earlier_ += distance(bar.close, *before_.last);
    to_later_ += distance(before_.close, *bar.last);
  }
  trades_ += bar.trades;
  stray_trades_ += bar.stray_trades;
  add_lead(bar);
  before_ = bar;
}

// By how far the close before lay outside the quote, and net of the spread. Where both have one
// clock, that close is old news.
void Coverage::add_lead(const QuotedBar& bar) {
  if (!bar.met || !bar.last || before_.close == 0) return;
  const double paid = std::clamp(before_.close, bar.met->bid, bar.met->ask);
  const double earned = ((before_.close / paid) - 1) * ((bar.last->mid() / paid) - 1);
  lead_ += earned;
  lead_squares_ += earned * earned;
}

// Bars that are stamped too early would trade on what the quotes do not know yet.
Status Coverage::check_clocks() const {
  constexpr double kStandardErrors = 3;
  constexpr std::int64_t kMinPairs = 30;
  constexpr double kClearlyNearer = 0.8;
  const bool is_late = to_earlier_ < to_later_;
  if (pairs_ >= kMinPairs && std::min(to_earlier_, to_later_) < kClearlyNearer * to_own_) {
    return error(ErrorKind::kData, "the closes match the quotes of the bar ",
                 is_late ? "before better than their own; if the bars' times are their ends, set "
                           "data.stamp=end"
                         : "after better than their own, so the bars are stamped too early; check "
                           "data.stamp and the clocks of both files");
  }
  if (lead_ <= kStandardErrors * std::sqrt(lead_squares_)) return ok();
  return error(
      ErrorKind::kData, "the closes foretell where the quotes go next, so an order would meet old",
      " prices; the quotes' clock is late (see replay.timezone), or they are sampled too rarely");
}

Status Coverage::check_prices() const {
  if (4 * outside_.count <= quoted_) return ok();
  const BestQuote quote = outside_.first.last.value_or(BestQuote());
  return error(
      ErrorKind::kData, "the quotes belong to other prices: they do not reach the close of ",
      outside_.words(bars_), ". That first bar closes at ", figure(outside_.first.close, 8),
      ", with a bid of ", figure(quote.bid, 8), " and an ask of ", figure(quote.ask, 8),
      "; check the symbol, the time zone and the unit of both files, and that each bar has several "
      "quotes");
}

Status Coverage::check(const std::string& quoted, std::vector<std::string>& warnings) const {
  constexpr std::int64_t kMinStrayTrades = 20;
  ML_RETURN_IF_ERROR(check_clocks());
  ML_RETURN_IF_ERROR(check_prices());
  if (100 * uncovered_.count > bars_) {
    return error(ErrorKind::kData, "the quotes do not cover the span: there are none for ",
                 uncovered_.words(bars_), "; ", quoted,
                 ". Give quotes for all of it, or score a shorter span");
  }
  if (stray_trades_ >= kMinStrayTrades && 4 * stray_trades_ > trades_) {
    return error(ErrorKind::kData, stray_trades_, " of ", trades_,
                 " trades lie outside the quotes of their time;",
                 " check that both have one symbol, clock and unit, and that the quotes are not "
                 "sampled too rarely");
  }
  if (traded_ > 0 && 20 * untraded_.count > bars_) {
    return error(ErrorKind::kData, "the trades do not cover the span: there are none for ",
                 untraded_.words(bars_), "; give trades for all of it, or score a shorter span");
  }
  if (uncovered_.count > 0)
    warnings.push_back(concat("no order fills for lack of quotes in ", uncovered_.words(bars_)));
  if (traded_ == 0 && bars_ > 0) {
    warnings.emplace_back(
        "there are no trades in the span, so a resting order fills only where the quotes go "
        "through "
        "it; give them with --trades");
  }
  return ok();
}

}  // namespace ml
