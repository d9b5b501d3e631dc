#include "infra/backtests/bar_exposures.hpp"

#include <algorithm>
#include <cmath>
#include <memory>

#include <ml/base/detail/figures.hpp>
#include <ml/base/detail/parallel.hpp>
#include <ml/base/market/backtest/detail/scores.hpp>
#include <ml/base/market/data/detail/look_ahead.hpp>

#include "infra/text/csv.hpp"

namespace ml {
namespace {

constexpr double kRounding = 1e-6;
constexpr std::int64_t kRowsForOneUnmatched = 20;

std::int64_t first_bar_at(const Bars& bars, std::int64_t time_ns) {
  return std::ranges::lower_bound(bars, time_ns, {}, &Bar::time_ns) - bars.begin();
}

// sizing.top_k leaves a target without a gain as it is.
Target unranked(double exposure) { return {.exposure = exposure, .gain = NAN}; }

std::string exposure_at(const Panel& panel, int instrument, std::int64_t time_ns) {
  return concat("the exposure",
                panel.symbols().empty() ? "" : concat(" of '", panel.symbols()[instrument], "'"),
                " at ", format_time(time_ns));
}

// The mean distance from each target to the position at the next close, over the mean target.
double missed_share(const Panel& panel, const Backtest& result) {
  double missed = 0;
  double asked = 0;
  for (int at = 0; at < panel.instruments(); ++at) {
    const double multiplier = panel.market(at).options().instrument.multiplier;
    auto account = result.rows.begin();
    double target = 0;
    for (const InstrumentRow& row : result.instruments[at].rows) {
      while (account->time_ns < row.time_ns) ++account;
      missed += std::abs((row.position * row.close * multiplier / account->equity) - target);
      asked += std::abs(std::exchange(target, row.exposure));
    }
  }
  return asked > 0 ? missed / asked : 0;
}

}  // namespace

Result<BarExposures> BarExposures::place(const Panel& panel,
                                         const std::vector<ExposureSeries>& series, Span times) {
  const Bars& timeline = panel.bars();
  BarExposures placed(panel);
  Span& span = placed.span_ = {times.end, 0};
  std::int64_t rows = 0;
  std::int64_t unmatched = 0;
  std::string first_unmatched;
  for (int at = 0; at < panel.instruments(); ++at) {
    const Bars& bars = panel.market(at).bars();
    const std::int64_t first = std::max(panel.bars_of(at, times).begin, panel.first_traded_bar());
    std::vector<double>& decisions = placed.decisions_.emplace_back(bars.size(), NAN);
    for (std::size_t row = 0; row < series[at].values.size(); ++row) {
      const std::int64_t time_ns = series[at].times_ns[row];
      if (time_ns < timeline.front().time_ns || time_ns > timeline.back().time_ns) continue;
      const std::int64_t time = first_bar_at(timeline, time_ns);
      ++rows;
      if (timeline[time].time_ns != time_ns && unmatched++ == 0) {
        first_unmatched = concat(
            exposure_at(panel, at, time_ns), " matches no bar: the nearest start at ",
            format_time(timeline[time - 1].time_ns), " and ", format_time(timeline[time].time_ns));
      }
      span.end = std::max(span.end, std::min(time + 1, times.end));
      const std::int64_t bar = std::max(first_bar_at(bars, time_ns), first);
      if (std::isnan(series[at].values[row]) || bar >= std::ssize(bars)) continue;
      decisions[bar] = series[at].values[row];
      span.begin = std::min(span.begin, std::max(time, times.begin));
    }
  }
  // A few are holidays, or rows that the reader dropped. Many are of another clock.
  if (unmatched * kRowsForOneUnmatched > rows) {
    return error(ErrorKind::kData, first_unmatched, ". That holds for ", unmatched, " of ", rows,
                 " rows. Give each the time of the bar at whose close it was decided, and check "
                 "data.timezone");
  }
  if (unmatched > 0)
    placed.warnings_.push_back(concat(first_unmatched, ". Such rows (", unmatched, " of ", rows,
                                      ") count from the next bar"));
  if (span.size() < 2) {
    return error(
        ErrorKind::kData,
        "the exposures cover fewer than two of the bars that can be scored, which are from ",
        format_time(timeline[times.begin].time_ns), " to ",
        format_time(timeline[times.end - 1].time_ns),
        "; scoring runs from the first exposure to the last row");
  }
  for (int at = 0; at < panel.instruments(); ++at) ML_RETURN_IF_ERROR(placed.check_limits(at));
  return placed;
}

// To cut an exposure would judge another strategy, and hide one that is in percent or in units.
Status BarExposures::check_limits(int instrument) const {
  const AccountOptions& account = panel_->options().account;
  const double limit = std::max(account.leverage, account.max_gross.value_or(0));
  const Span bars = panel_->bars_of(instrument, span_);
  for (std::int64_t bar = bars.begin; bar < bars.end; ++bar) {
    const double value = decisions_[instrument][bar];
    const bool is_too_large = std::abs(value) > limit * (1 + kRounding);
    if (!is_too_large && (account.allow_short || !(value < 0))) continue;
    return error(ErrorKind::kData,
                 exposure_at(*panel_, instrument, panel_->market(instrument).bars()[bar].time_ns),
                 " is ", value,
                 is_too_large
                     ? concat(", past the limit of ", limit,
                              ". An exposure is a share of equity, so scale or clip them, or raise "
                              "account.leverage")
                     : ", but account.allow_short is off; clip the exposures at 0, or turn it on");
  }
  return ok();
}

Strategy BarExposures::strategy(OrderStyle style) const {
  return [all = std::make_shared<const decltype(decisions_)>(decisions_), style,
          last = 0.0](const Situation& situation) mutable {
    const double decided = (*all)[situation.instrument][situation.index];
    if (!std::isnan(decided)) {
      last = decided;
    } else if (situation.position.last_miss < kRounding) {
      return unranked(held_exposure(situation));
    }
    Target target = unranked(last / full_position(situation.rules, situation.now));
    target.order = style.order;
    target.urgency = style.urgency;
    return target;
  };
}

// The last time has a row whatever it holds, so that the span is the same again.
std::string BarExposures::csv() const {
  const bool has_symbols = !panel_->symbols().empty();
  std::string text = has_symbols ? "time,symbol,exposure\n" : "time,exposure\n";
  for (int at = 0; at < panel_->instruments(); ++at) {
    const std::string symbol = has_symbols ? ',' + text_cell(panel_->symbols()[at]) : "";
    const Span bars = panel_->bars_of(at, span_);
    for (std::int64_t bar = bars.begin; bar < bars.end; ++bar) {
      const std::int64_t time_ns = panel_->market(at).bars()[bar].time_ns;
      if (!std::isnan(decisions_[at][bar]))
        append_cells(text += format_time(time_ns) + symbol, decisions_[at][bar]);
    }
    const std::int64_t last_ns = panel_->bars()[span_.end - 1].time_ns;
    if (at + 1 == panel_->instruments()) append_cells(text += format_time(last_ns) + symbol, "");
  }
  return text;
}

std::vector<double> BarExposures::standing(int instrument) const {
  std::vector<double> values;
  double last = 0;
  const Span own = panel_->bars_of(instrument, span_);
  for (const double decided : own.of(decisions_[instrument]))
    values.push_back(last = std::isnan(decided) ? last : decided);
  return values;
}

std::vector<std::string> BarExposures::look_ahead() const {
  const auto clause = [](const std::string& evidence) {
    return concat("the exposure seems to know the future, as after a forgotten shift: ", evidence);
  };
  std::vector<std::vector<std::string>> each(panel_->instruments());
  std::vector<std::vector<double>> values(each.size());
  std::vector<ColumnOnBars> columns(each.size());
  run_in_parallel(each.size(), [&](std::size_t place) {
    const auto at = static_cast<int>(place);
    values[at] = standing(at);
    columns[at] = {panel_->bars_of(at, span_).of(panel_->market(at).bars()), values[at]};
    if (const auto evidence = look_ahead_evidence(columns[at].bars, values[at]))
      each[at] = {clause(*evidence)};
    return ok();
  }).IgnoreError();
  std::vector<std::string> found =
      each.size() == 1 ? each.front() : warnings_by_symbol(panel_->symbols(), each);
  if (const auto evidence = found.empty() ? pooled_look_ahead_evidence(columns) : std::nullopt)
    found.push_back(clause(*evidence));
  return found;
}

std::vector<std::string> BarExposures::warnings(const Backtest& result) const {
  constexpr double kNotableMiss = 0.25;
  std::vector<double> gross(panel_->size());
  for (int at = 0; at < panel_->instruments(); ++at) {
    const std::vector<double> values = standing(at);
    const std::vector<int> times = panel_->times_of(at, panel_->bars_of(at, span_));
    for (std::size_t bar = 0; bar < times.size(); ++bar) gross[times[bar]] += std::abs(values[bar]);
  }
  const AccountOptions& account = panel_->options().account;
  const double limit = account.max_gross.value_or(account.leverage);
  const auto over =
      std::ranges::count_if(gross, [limit](double sum) { return sum > 1.01 * limit; });
  std::vector<std::string> found = warnings_;
  if (over > 0) {
    found.push_back(concat("at ", over, " of ", span_.size(),
                           " times the exposures add up to more than ", limit,
                           " gross, and at most to ", figure(std::ranges::max(gross), 3),
                           ", so all were scaled down alike; account.leverage raises that limit"));
  }
  if (const double missed = missed_share(*panel_, result); missed > kNotableMiss) {
    found.push_back(concat("the positions were off their exposures by ", percent(missed, 2),
                           " of those on average; orders.dead_band, lots, volume and trading hours "
                           "can all hold an order back"));
  }
  return found;
}

}  // namespace ml
