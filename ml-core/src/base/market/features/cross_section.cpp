#include <ml/base/market/features/cross_section.hpp>

#include <algorithm>
#include <cmath>

#include <hwy/contrib/sort/vqsort.h>

#include <ml/base/detail/parallel.hpp>

namespace ml {
namespace {

constexpr int kTrends = 2;

// Places among the market's features.
constexpr int kLastReturn = 0;
constexpr int kReturnOver5 = 7;
constexpr int kReturnOver20 = 9;

SlowReturns fresh_trends() { return SlowReturns({.returns_over = {125, 250}}); }

// `features` are a bar's kPanelFeatures, of which the trends are written.
PanelComparison::Values compared_values(std::span<const float> market,
                                        std::span<const float> features) {
  return {market[kReturnOver5], market[kReturnOver20], features[kTrends - 1],
          market[kLogVolatilityFeature], market[kLastReturn]};
}

std::span<float> panel_features_of(FeatureTable& table, std::int64_t bar) {
  return std::span(table.values).subspan(bar * table.width, table.width).last(kPanelFeatures);
}

void write_trends(const Bars& bars, FeatureTable& table) {
  SlowReturns trends = fresh_trends();
  for (std::int64_t bar = 0; bar < std::ssize(bars); ++bar)
    trends.update(bars[bar], table.row(bar), panel_features_of(table, bar).first(kTrends));
  table.extra_names = with_panel_features(std::move(table.extra_names));
}

// Writes the ranks and the panel's returns at some consecutive times. Each table is read and
// written in one stretch, since thousands of them at every time would miss the caches.
void write_comparisons(std::span<const InstrumentBars> instruments, std::span<const Bar> times,
                       std::span<const Calendar> calendars, double interval_s,
                       std::span<FeatureTable> tables) {
  PanelComparison comparison(interval_s);
  std::vector<std::vector<PanelComparison::Row>> rows(times.size());
  for (auto& own : rows) own.reserve(instruments.size());
  std::vector<std::int64_t> firsts;
  for (int at = 0; at < std::ssize(instruments); ++at) {
    const Bars& bars = instruments[at].bars;
    const auto values_at = [&](std::int64_t bar) {
      return compared_values(tables[at].row(bar), panel_features_of(tables[at], bar));
    };
    std::int64_t bar = firsts.emplace_back(
        std::ranges::lower_bound(bars, times.front().time_ns, {}, &Bar::time_ns) - bars.begin());
    PanelComparison::Member& member = comparison.members().emplace_back();
    if (bar > 0) member = {bar, bars[bar - 1].time_ns, values_at(bar - 1)};
    for (std::size_t time = 0; time < times.size() && bar < std::ssize(bars); ++time) {
      const std::int64_t time_ns = times[time].time_ns;
      if (bars[bar].time_ns == time_ns)
        rows[time].push_back(
            {at, closing_time(calendars[at], time_ns, interval_s), values_at(bar++)});
    }
  }
  for (std::size_t time = 0; time < times.size(); ++time)
    comparison.update(times[time].time_ns, rows[time]);
  std::vector<std::size_t> next(times.size());
  for (int at = 0; at < std::ssize(instruments); ++at) {
    for (std::size_t time = 0; time < times.size(); ++time) {
      if (next[time] == rows[time].size() || rows[time][next[time]].instrument != at) continue;
      std::ranges::copy(rows[time][next[time]++].features,
                        panel_features_of(tables[at], firsts[at]++).begin() + kTrends);
    }
  }
}

}  // namespace

std::vector<std::string> with_panel_features(std::vector<std::string> extra_names) {
  extra_names.insert(extra_names.end(),
                     {"return_over_125", "return_over_250", "rank_over_5", "rank_over_20",
                      "rank_over_250", "rank_volatility", "panel_return", "panel_return_over_20"});
  return extra_names;
}

std::int64_t closing_time(const Calendar& calendar, std::int64_t start_ns, double interval_s) {
  const std::int64_t end_ns = start_ns + std::llround(interval_s * kNanosPerSecond);
  if (!calendar.has_hours() || !holds_whole_sessions(interval_s)) return end_ns;
  return calendar.last_close_between(start_ns, end_ns).value_or(end_ns);
}

void CrossSection::add_instrument() {
  trends_.push_back(fresh_trends());
  comparison_.members().emplace_back();
}

void CrossSection::update(std::span<const Row> rows) {
  std::vector<PanelComparison::Row> compared;
  compared.reserve(rows.size());
  for (const auto& [instrument, bar, closes_ns, market, features] : rows) {
    trends_[instrument].update(*bar, market, features.first(kTrends));
    compared.push_back({instrument, closes_ns, compared_values(market, features)});
  }
  comparison_.update(rows.front().bar->time_ns, compared);
  for (std::size_t at = 0; at < rows.size(); ++at)
    std::ranges::copy(compared[at].features, rows[at].features.begin() + kTrends);
}

void PanelComparison::update(std::int64_t time_ns, std::span<Row> rows) {
  by_close_.clear();
  for (Row& row : rows) by_close_.push_back(&row);
  if (!std::ranges::is_sorted(by_close_, {}, &Row::closes_ns))
    std::ranges::sort(by_close_, {}, &Row::closes_ns);
  for (std::span<Row* const> rest = by_close_; !rest.empty();) {
    const auto later = std::ranges::upper_bound(rest, rest.front()->closes_ns, {}, &Row::closes_ns);
    compare(time_ns, {rest.begin(), later});
    rest = {later, rest.end()};
  }
}

// The rows close together.
void PanelComparison::compare(std::int64_t time_ns, std::span<Row* const> rows) {
  for (const Row* row : rows) {
    Member& own = members_[row->instrument];
    own = {own.bars + 1, time_ns, row->values};
  }
  live_.clear();
  ranks_.assign(members_.size(), {});
  double last_returns = 0;
  double longer_returns = 0;
  for (int at = 0; at < std::ssize(members_); ++at) {
    const Member& own = members_[at];
    if (own.bars <= kWarmupBars || is_stale(own.last_ns, time_ns, interval_s_)) continue;
    live_.push_back(at);
    last_returns += own.values.back();
    longer_returns += own.values[1];
  }
  for (int value = 0; value < kRanks; ++value) rank(value);
  const double count = std::max<double>(static_cast<double>(live_.size()), 1);
  for (Row* row : rows) {
    std::ranges::copy(ranks_[row->instrument], row->features.begin());
    row->features[kRanks] = static_cast<float>(last_returns / count);
    row->features[kRanks + 1] = static_cast<float>(longer_returns / count);
  }
}

// From near -1 for the lowest to near 1 for the highest. Equal values share their mean rank.
void PanelComparison::rank(int value) {
  thread_local auto sort = hwy::Sorter();
  keys_.clear();
  for (const int at : live_) keys_.push_back(ranking::key_of(members_[at].values[value], at));
  sort(keys_.data(), keys_.size(), hwy::SortAscending());
  const auto count = static_cast<float>(keys_.size());
  for (std::size_t first = 0, end = 0; first < keys_.size(); first = end) {
    while (end < keys_.size() && keys_[end] >> 32U == keys_[first] >> 32U) ++end;
    for (std::size_t at = first; at < end; ++at)
      ranks_[ranking::index_of(keys_[at])][value] = (static_cast<float>(first + end) / count) - 1;
  }
}

Result<std::vector<FeatureTable>> compute_features(std::span<const InstrumentBars> instruments,
                                                   const Bars& timeline,
                                                   const MarketOptions& options, bool pooled,
                                                   double interval_s) {
  std::vector<SessionOptions> sessions;
  std::vector<Calendar> calendars;
  for (const InstrumentBars& own : instruments) {
    ML_ASSIGN_OR_RETURN(const MarketOptions terms, options_of(own.symbol, options));
    const Result<Calendar> calendar = Calendar::create(terms.session);
    ML_RETURN_IF_ERROR(with_context(calendar.status(), concat("'", own.symbol, "'")));
    sessions.push_back(terms.session);
    calendars.push_back(*calendar);
  }
  std::vector<FeatureTable> tables(instruments.size());
  ML_RETURN_IF_ERROR(run_in_parallel(tables.size(), [&](std::size_t at) -> Status {
    const InstrumentBars& own = instruments[at];
    Result<FeatureTable> table =
        compute_features(own.bars, sessions[at], own.extra_features, pooled ? kPanelFeatures : 0);
    if (!table.ok()) return with_context(table.status(), concat("'", own.symbol, "'"));
    tables[at] = *std::move(table);
    if (pooled) write_trends(own.bars, tables[at]);
    return ok();
  }));
  if (!pooled) return tables;
  constexpr std::size_t kTimesAtOnce = 64;
  ML_RETURN_IF_ERROR(
      run_in_parallel(ceil_div(timeline.size(), kTimesAtOnce), [&](std::size_t part) {
        const std::span<const Bar> rest = std::span(timeline).subspan(part * kTimesAtOnce);
        write_comparisons(instruments, rest.first(std::min(rest.size(), kTimesAtOnce)), calendars,
                          interval_s, tables);
        return ok();
      }));
  return tables;
}

}  // namespace ml
