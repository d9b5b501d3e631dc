#include <ml/base/market/features/cross_section.hpp>

#include <algorithm>
#include <cmath>

#include <ml/base/detail/parallel.hpp>

namespace ml {
namespace {

constexpr int kTrends = 2;

// Places among the market's features.
constexpr int kLastReturn = 0;
constexpr int kReturnOver5 = 7;
constexpr int kReturnOver20 = 9;

void add_panel_features(std::span<const InstrumentBars> instruments, const Bars& timeline,
                        std::span<const Calendar> calendars, double interval_s,
                        std::vector<FeatureTable>& tables) {
  CrossSection section(interval_s);
  for (FeatureTable& table : tables) {
    section.add_instrument();
    table.extra_names = with_panel_features(std::move(table.extra_names));
  }
  std::vector<std::size_t> next(instruments.size());
  std::vector<CrossSection::Row> rows;
  for (const Bar& time : timeline) {
    rows.clear();
    for (int at = 0; at < std::ssize(instruments); ++at) {
      const Bars& bars = instruments[at].bars;
      if (next[at] == bars.size() || bars[next[at]].time_ns != time.time_ns) continue;
      FeatureTable& table = tables[at];
      const std::span row = std::span(table.values).subspan(next[at] * table.width, table.width);
      rows.push_back({at, &bars[next[at]++], closing_time(calendars[at], time.time_ns, interval_s),
                      row, row.last(kPanelFeatures)});
    }
    section.update(rows);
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

void CrossSection::update(std::span<Row> rows) {
  if (!std::ranges::is_sorted(rows, {}, &Row::closes_ns))
    std::ranges::sort(rows, {}, &Row::closes_ns);
  while (!rows.empty()) {
    const auto later = std::ranges::upper_bound(rows, rows.front().closes_ns, {}, &Row::closes_ns);
    const std::span<const Row> together(rows.begin(), later);
    for (const Row& row : together) take(row);
    compare(together);
    rows = {later, rows.end()};
  }
}

void CrossSection::take(const Row& row) {
  Member& own = members_[row.instrument];
  own.trends.update(*row.bar, row.market, row.features.first(kTrends));
  ++own.bars;
  own.last_ns = row.bar->time_ns;
  own.values = {row.market[kReturnOver5], row.market[kReturnOver20], row.features[kTrends - 1],
                row.market[kLogVolatilityFeature], row.market[kLastReturn]};
}

void CrossSection::compare(std::span<const Row> rows) {
  const std::int64_t now_ns = rows.front().bar->time_ns;
  live_.clear();
  double last_returns = 0;
  double longer_returns = 0;
  for (int at = 0; at < std::ssize(members_); ++at) {
    const Member& own = members_[at];
    if (own.bars <= kWarmupBars || is_stale(own.last_ns, now_ns, interval_s_)) continue;
    live_.push_back(at);
    last_returns += own.values.back();
    longer_returns += own.values[1];
  }
  for (int value = 0; value < kRanks; ++value) rank(value);
  const double count = std::max<double>(static_cast<double>(live_.size()), 1);
  for (const Row& row : rows) {
    std::ranges::copy(members_[row.instrument].ranks, row.features.begin() + kTrends);
    row.features[kTrends + kRanks] = static_cast<float>(last_returns / count);
    row.features[kTrends + kRanks + 1] = static_cast<float>(longer_returns / count);
  }
}

// From near -1 for the lowest to near 1 for the highest. Equal values share their mean rank.
void CrossSection::rank(int value) {
  keys_.clear();
  for (const int at : live_) keys_.push_back(ranking::key_of(members_[at].values[value], at));
  std::ranges::sort(keys_);
  const auto count = static_cast<float>(keys_.size());
  for (std::size_t first = 0, end = 0; first < keys_.size(); first = end) {
    while (end < keys_.size() && keys_[end] >> 32U == keys_[first] >> 32U) ++end;
    for (std::size_t at = first; at < end; ++at) {
      members_[ranking::index_of(keys_[at])].ranks[value] =
          (static_cast<float>(first + end) / count) - 1;
    }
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
    ML_ASSIGN_OR_RETURN(FeatureTable market, compute_features(own.bars, sessions[at]));
    Result<FeatureTable> table = with_extra_features(
        std::move(market), own.bars, own.extra_features, pooled ? kPanelFeatures : 0);
    if (!table.ok()) return with_context(table.status(), concat("'", own.symbol, "'"));
    tables[at] = *std::move(table);
    return ok();
  }));
  if (pooled) add_panel_features(instruments, timeline, calendars, interval_s, tables);
  return tables;
}

}  // namespace ml
