#include <ml/infra/data/inspect.hpp>

#include <array>
#include <charconv>
#include <cmath>

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <ml/base/detail/figures.hpp>

#include "infra/data/cells/messages.hpp"
#include "infra/data/inspect_panel.hpp"
#include "infra/data/reader.hpp"
#include "infra/data/series/quality.hpp"
#include "infra/text/json.hpp"

namespace ml {
namespace {

constexpr int kFormatVersion = 1;

std::string shortest(double number) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr};
}

struct TestedSeries {
  const char* key;
  const char* label;
  std::optional<SeriesModes> MarketModes::* series;
  std::string (*format)(double);
  const char* meaning_of_several;
};

std::string two_digits(double value) { return figure(value, 2); }

constexpr std::array kTestedSeries = {
    TestedSeries{"returns", "returns", &MarketModes::returns,
                 [](double value) { return percent(value, 2); },
                 "moves of distinct sizes or directions"},
    TestedSeries{"log_volatility", "volatility", &MarketModes::volatility,
                 [](double value) { return percent(std::exp(value), 2); }, "calm and wild spells"},
    TestedSeries{"adx", "adx", &MarketModes::adx, two_digits, "ranging and trending spells"},
    TestedSeries{"cusum", "cusum", &MarketModes::cusum, two_digits,
                 "quiet spells and runs of surprises"}};

std::string line_of(const TestedSeries& tested, const std::optional<SeriesModes>& series) {
  if (!series) return concat("not tested: fewer than ", kMinValuesForModes, " values");
  if (series->modes.empty()) return "hardly ever moves";
  const std::string places = absl::StrJoin(
      series->modes, " and ",
      [&](std::string* text, const DensityPoint& mode) { *text += tested.format(mode.at); });
  const double p_value = series->test.p_value;
  return concat(series->has_several() ? "several modes" : "one mode", ", near ", places, " (p ",
                p_value < 0.01 ? "< 0.01" : "= " + two_digits(p_value), "; ", series->size,
                " values, resampled as ", series->effective_size, " independent ones)");
}

std::string meaning_of(const MarketModes& found) {
  if (!found.returns) return "there are too few bars to look for regimes";
  std::vector<std::string> signs;
  for (const TestedSeries& tested : kTestedSeries) {
    const std::optional<SeriesModes>& series = found.*tested.series;
    if (series && series->has_several()) signs.emplace_back(tested.meaning_of_several);
  }
  if (signs.empty()) {
    return "no sign of separate regimes: what changes seems to change by degrees, so start with "
           "one model";
  }
  return concat("the bars fall into ", absl::StrJoin(signs, ", and into "),
                "; if the time of day does not explain that, a model for each regime may help");
}

Json json_of(const SeriesModes& series) {
  Json places = Json::array();
  for (const DensityPoint& mode : series.modes) places.push_back(mode.at);
  return {{"critical_bandwidth", series.test.critical_bandwidth},
          {"p_value", series.test.p_value},
          {"modes", places},
          {"values", series.size},
          {"effective_size", series.effective_size}};
}

// `critical_bandwidth` and `p_value` of the returns, and `modes` with every series.
Json modes_json(const MarketModes& found) {
  Json modes = {{"meaning", meaning_of(found)}, {"ticks_blurred", found.blurred}};
  for (const TestedSeries& tested : kTestedSeries) {
    const std::optional<SeriesModes>& series = found.*tested.series;
    modes[tested.key] = series ? json_of(*series) : Json();
  }
  const auto of_returns = [&](const char* key) {
    return found.returns ? modes["returns"][key] : Json();
  };
  return {{"critical_bandwidth", of_returns("critical_bandwidth")},
          {"p_value", of_returns("p_value")},
          {"modes", modes}};
}

}  // namespace

Result<Inspection> inspect(const std::filesystem::path& path, const DataOptions& options,
                           InspectOptions more) {
  if (!options.symbols.empty()) return data::inspect_panel(path, options, more);
  DataOptions lenient = options;
  lenient.on_bad_row = OnBadRow::kDrop;
  ML_ASSIGN_OR_RETURN(data::ReadReport report,
                      data::read_path(path, lenient, data::UnusedColumns::kRead));
  const Bars& bars = report.file.bars;
  // Where no row can be read, the fault is the file's and there is nothing to describe.
  if (report.extent.bars == 0 && report.bad_rows > 0) return data::fault(report.first_bad_row);

  Inspection inspection{.path = path,
                        .extent = report.extent,
                        .interval_s = typical_interval_s(bars),
                        .periods_per_year = periods_per_year(bars),
                        .dropped = report.file.dropped,
                        .bad_rows = report.bad_rows,
                        .decisions = std::move(report.decisions),
                        .warnings = std::move(report.file.warnings)};
  std::vector<std::string>& warnings = inspection.warnings;
  if (report.bad_rows > 0 && options.on_bad_row == OnBadRow::kError) {
    warnings.emplace_back("training stops at a bad row, unless data.on_bad_row=drop");
  }
  if (report.extent.bars == 0) warnings.emplace_back("no row has prices");
  std::ranges::move(data::quality_warnings(bars, inspection.interval_s),
                    std::back_inserter(warnings));
  for (const BarColumn& column : report.unused_columns) {
    if (auto warning = data::look_ahead_warning(bars, column))
      warnings.push_back(*std::move(warning));
  }
  if (more.modes) {
    ML_ASSIGN_OR_RETURN(inspection.modes, find_market_modes(bars));
  }
  return inspection;
}

std::string to_text(const Inspection& inspection) {
  std::string text;
  const auto line = [&](const std::string& label, const auto&... parts) {
    text += absl::StrFormat("%-11s%s\n", label, concat(parts...));
  };
  const Extent& extent = inspection.extent;
  line("file", inspection.path);
  for (const ReadingChoice& decision : inspection.decisions) line(decision.topic, decision.choice);
  line("bars", extent.bars);
  if (extent.bars > 0) {
    line("first", format_time(extent.first_ns), ", close ", shortest(extent.first_close));
    line("last", format_time(extent.last_ns), ", close ", shortest(extent.last_close));
  }
  if (inspection.interval_s > 0) {
    line("interval", data::duration_text(std::llround(inspection.interval_s * 1e9)), ", ",
         std::round(inspection.periods_per_year), " periods a year");
  }
  line("dropped", data::counted(inspection.dropped, "row"));
  text += data::coverage_table(inspection.instruments);
  for (const std::string& warning : inspection.warnings) line("warning", warning);
  if (const std::optional<MarketModes>& modes = inspection.modes) {
    for (const TestedSeries& tested : kTestedSeries)
      line(tested.label, line_of(tested, (*modes).*tested.series));
    if (modes->blurred) line("ticks", "prices lie on a grid, which the test blurred");
    line("regimes", meaning_of(*modes));
  }
  return text;
}

std::string to_json(const Inspection& inspection) {
  const Extent& extent = inspection.extent;
  const auto if_bars = [&](const Json& value) { return extent.bars > 0 ? value : Json(); };
  const auto if_positive = [](double value) { return value > 0 ? Json(value) : Json(); };
  Json decisions = Json::object();
  for (const ReadingChoice& decision : inspection.decisions) {
    decisions[decision.topic].push_back(decision.choice);
  }
  Json json = {{"version", kFormatVersion},
               {"file", inspection.path},
               {"bars", extent.bars},
               {"first", if_bars(format_time(extent.first_ns))},
               {"last", if_bars(format_time(extent.last_ns))},
               {"first_close", if_bars(extent.first_close)},
               {"last_close", if_bars(extent.last_close)},
               {"interval_s", if_positive(inspection.interval_s)},
               {"periods_per_year", if_positive(inspection.periods_per_year)},
               {"dropped", inspection.dropped},
               {"bad_rows", inspection.bad_rows},
               {"decisions", decisions},
               {"warnings", inspection.warnings}};
  for (const SymbolCoverage& own : inspection.instruments) {
    json["symbols"].push_back(own.symbol);
    json["instruments"][own.symbol] = {{"bars", own.bars},
                                       {"first", format_time(own.first_ns)},
                                       {"last", format_time(own.last_ns)},
                                       {"coverage", own.share},
                                       {"longest_gap_s", own.longest_gap_s}};
  }
  if (inspection.modes) json.update(modes_json(*inspection.modes));
  return dump(json, 2) + '\n';
}

}  // namespace ml
