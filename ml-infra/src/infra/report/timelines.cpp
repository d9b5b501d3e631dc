// The sections that run along the bars. Their x is the number of periods gone by, so that nights
// and weekends take no room.

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include <absl/strings/str_replace.h>

#include "infra/report/sections.hpp"

namespace ml::report {
namespace {

constexpr std::size_t kExposureBands = 250;

std::vector<Point> drawdown(std::span<const double> returns) {
  std::vector<Point> points = log_equity(returns);
  double peak = 0;
  for (Point& point : points) {
    peak = std::max(peak, point.y);
    point.y = std::expm1(point.y - peak);
  }
  return points;
}

// The mean position of each stripe, in tenths of the leverage limit, or under a target volatility
// of the largest position.
std::vector<Band> exposure_bands(std::span<const Period> periods, const MarketOptions& market) {
  double largest = 1e-12;
  for (const Period& period : periods) largest = std::max(largest, std::abs(period.exposure));
  const double full = market.sizing.target_volatility ? largest : market.account.leverage;
  std::vector<Band> bands;
  const std::size_t count = std::min(periods.size(), kExposureBands);
  for (std::size_t band = 0; band < count; ++band) {
    const std::size_t from = band * periods.size() / count;
    const std::size_t to = (band + 1) * periods.size() / count;
    double sum = 0;
    for (const Period& period : periods.subspan(from, to - from)) sum += period.exposure;
    const double mean = std::round(10 * sum / static_cast<double>(to - from) / full) / 10;
    if (mean == 0) continue;
    bands.push_back({static_cast<double>(from), static_cast<double>(to),
                     mean > 0 ? "long" : "short", 0.4 * std::min(std::abs(mean), 1.0)});
  }
  return bands;
}

std::string style_of(const Track& baseline) {
  if (is_market(baseline)) return "market";
  if (baseline.name == "oracle") return "oracle";
  if (baseline.name == "linear") return "ink thin";
  return baseline.name == "moving_average" || baseline.name == "momentum" ? "rule thin"
                                                                          : "faint thin";
}

Html score_table(const RunReport& report) {
  std::vector<Row> rows;
  const auto add = [&](const Html& name, const Performance& score) {
    rows.push_back({name, growth(score.net_log_return), ratio(score.sharpe),
                    share(score.max_drawdown), number(score.trades)});
  };
  const TrackRecord& record = report.record;
  add(tag("b", report.model), record.agent.performance);
  add(tag("span class='indent'", "doubled costs"), record.doubled.performance);
  add(tag("span class='indent'", "a bar late"), record.delayed.performance);
  if (!report.on_bars)
    add(tag("span class='indent'", "always crossing"), record.crossing.performance);
  if (record.high_costs) {
    add(tag("span class='indent'", concat("at ", kHighCostBps, " bps each way")),
        record.high_costs->performance);
  }
  for (const Track& baseline : record.baselines) {
    add(words_of(baseline) + (baseline.name == report.model ? " baseline" : ""),
        baseline.performance);
  }
  return table({"", "Return", "Sharpe", "Drawdown", "Trades"}, rows);
}

}  // namespace

std::vector<Point> log_equity(std::span<const double> returns) {
  std::vector<Point> points(returns.size() + 1);
  for (std::size_t i = 0; i < returns.size(); ++i) {
    points[i + 1] = {static_cast<double>(i + 1), points[i].y + std::log1p(returns[i])};
  }
  return points;
}

std::vector<std::int64_t> times_of(const RunReport& report) {
  std::vector<std::int64_t> times_ns = {report.score.first_time_ns};
  std::ranges::transform(report.record.periods, std::back_inserter(times_ns), &Period::time_ns);
  return times_ns;
}

std::vector<Tick> time_ticks(const RunReport& report) { return date_ticks(times_of(report)); }

std::string words_of(const Track& track) { return absl::StrReplaceAll(track.name, {{"_", " "}}); }

// Every second fold is shaded.
std::vector<Band> fold_bands(const TrackRecord& record) {
  std::vector<Band> bands;
  double from = -1;  // the first bar ends no period
  for (std::size_t fold = 0; fold < record.by_span.size(); ++fold) {
    const double to = from + static_cast<double>(record.by_span[fold].bars);
    if (fold % 2 == 1) bands.push_back({from, to, "faint", 0.2});
    from = to;
  }
  return bands;
}

Html equity_section(const RunReport& report, std::span<const Track> seeds) {
  Chart chart{.title = "Equity over time, beside the baselines",
              .series = {{report.model, "agent bold", log_equity(report.record.agent.returns)}},
              .scale = Scale::kGrowth,
              .x_ticks = time_ticks(report),
              .bands = fold_bands(report.record),
              .height = 300};
  const char* name = "other seeds";
  for (const Track& seed : seeds.first(std::min(seeds.size(), kMaxLines))) {
    if (seed.returns == report.record.agent.returns) continue;
    chart.series.push_back({std::exchange(name, ""), "seed thin", log_equity(seed.returns)});
  }
  for (const Track& baseline : report.record.baselines) {
    if (baseline.name == "flat" && baseline.performance.net_log_return == 0) continue;
    // A rule that costs ruin would squeeze the rest into a line. One that wins must be seen.
    const bool is_rule = baseline.name == "random" || baseline.name == "moving_average";
    const bool wins = baseline.performance.net_log_return > report.score.agent.net_log_return;
    chart.series.push_back({.name = words_of(baseline),
                            .style = style_of(baseline),
                            .points = log_equity(baseline.returns),
                            .sets_range = (!is_rule || wins) && baseline.name != "equal_weight"});
  }
  return section(
      "Equity",
      note(concat("After all costs, on a logarithmic scale. A losing rule may run off the chart.",
                  report.score.portfolio ? " So may equal weight, which takes far more risk." : "",
                  chart.bands.empty() ? "" : " Every second fold is shaded.")) +
          draw(chart) + score_table(report));
}

Html drawdown_section(const RunReport& report) {
  Chart chart{
      .title = "Drawdown over time",
      .series = {{report.model, "agent", drawdown(report.record.agent.returns), Mark::kArea}},
      .scale = Scale::kShare,
      .x_ticks = time_ticks(report),
      .bands = fold_bands(report.record)};
  for (const Track& baseline : report.record.baselines) {
    if (!is_market(baseline)) continue;
    chart.series.push_back({words_of(baseline), "market thin", drawdown(baseline.returns)});
  }
  return section("Drawdown", draw(chart) + deepest_drawdowns(report));
}

Html positions_section(const RunReport& report) {
  const std::vector<Period>& periods = report.record.periods;
  std::vector<Point> prices(periods.size() + 1, {0, report.record.backtest.rows.front().close});
  for (std::size_t i = 0; i < periods.size(); ++i) {
    prices[i + 1] = {static_cast<double>(i + 1), periods[i].close};
  }
  const std::size_t each = (periods.size() + (kExposureBands / 2)) / kExposureBands;
  return section(
      "Positions over price",
      note(concat(
          "The deeper the colour, the larger the position.",
          each > 1 ? concat(" Each stripe is the mean of about ", number(each), " bars.") : "")) +
          draw({.title = "The price over time, shaded by the position",
                .series = {{"close", "ink thin", std::move(prices)},
                           {"long", "long", {}, Mark::kArea},
                           {"short", "short", {}, Mark::kArea}},
                .x_ticks = time_ticks(report),
                .bands = exposure_bands(periods, report.score.market),
                .height = 220}));
}

}  // namespace ml::report
