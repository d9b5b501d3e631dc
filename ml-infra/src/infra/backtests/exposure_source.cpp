#include "infra/backtests/exposure_source.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include <ml/base/market/data/detail/zone.hpp>
#include <ml/infra/data/inspect.hpp>
#include <ml/infra/data/read_panel.hpp>

#include "infra/data/cells/messages.hpp"

namespace ml {
namespace {

Result<Span> scorable_times(const PreparedMarket& market, const std::string& from) {
  const Bars& timeline = market.panel.bars();
  Span times{warmup_bars(market.options.market.features), market.spans.test.end};
  if (from.empty()) return times;
  ML_ASSIGN_OR_RETURN(const std::int64_t from_ns, parse_time("--from", from));
  times.begin = std::max<std::int64_t>(
      times.begin,
      std::ranges::lower_bound(timeline, from_ns, {}, &Bar::time_ns) - timeline.begin());
  if (times.size() >= 2) return times;
  return error(ErrorKind::kData, "--from ", from, " leaves fewer than two bars; the last is at ",
               format_time(timeline[times.end - 1].time_ns));
}

std::vector<ExposureSeries> series_in_column(const Panel& panel, const std::string& column) {
  std::vector<ExposureSeries> all(panel.instruments());
  for (int at = 0; at < panel.instruments(); ++at) {
    const Market& market = panel.market(at);
    std::ranges::transform(market.bars(), std::back_inserter(all[at].times_ns), &Bar::time_ns);
    std::ranges::copy(values_of(market.extra_columns(), column),
                      std::back_inserter(all[at].values));
  }
  return all;
}

Result<std::vector<ExposureSeries>> series_of_strategy(const Panel& panel, Span times,
                                                       const Strategy& strategy,
                                                       std::uint64_t seed) {
  ML_ASSIGN_OR_RETURN(const Backtest traded, backtest(panel, times, strategy, seed));
  std::vector<ExposureSeries> all;
  for (const InstrumentRecord& own : traded.instruments) {
    ExposureSeries& series = all.emplace_back();
    std::ranges::transform(own.rows, std::back_inserter(series.times_ns), &InstrumentRow::time_ns);
    std::ranges::transform(own.rows, std::back_inserter(series.values), &InstrumentRow::exposure);
  }
  return all;
}

// A run's own CSV files put an apostrophe before a symbol that starts like a formula.
Result<std::vector<ExposureSeries>> series_by_symbol(ExposureFile file, PreparedMarket& market) {
  const DataOptions& data = market.options.data;
  const bool is_portfolio = market.options.is_portfolio();
  if (!is_portfolio && !file.has_symbols) return std::move(file.series);
  const std::vector<std::string> symbols =
      is_portfolio ? market.panel.symbols() : std::vector{data.symbol};
  const bool takes_all =
      is_portfolio && (data.symbols.empty() || data.symbols.front() == kAllSymbols);
  std::vector<ExposureSeries> all(symbols.size());
  std::vector<std::string> unknown;
  for (ExposureSeries& series : file.series) {
    auto place = std::ranges::find(symbols, series.name);
    if (place == symbols.end() && series.name.starts_with('\''))
      place = std::ranges::find(symbols, series.name.substr(1));
    if (place == symbols.end()) {
      unknown.push_back(series.name);
    } else {
      all[place - symbols.begin()] = std::move(series);
    }
  }
  if (unknown.empty()) return all;
  if (!takes_all && unknown.size() < file.series.size()) {
    market.warnings.push_back(concat("the exposures for ", data::excerpts(unknown),
                                     " are left out, since those symbols were not chosen"));
    return all;
  }
  if (!file.has_symbols)
    return error(
        ErrorKind::kData,
        "the exposures of a portfolio need a column 'symbol', or a column for each symbol");
  return error(ErrorKind::kData, "there are exposures for ", data::excerpts(unknown),
               ", but the bars are of ", data::excerpts(symbols),
               "; choose the symbols that both have with --symbols");
}

// Rows that would have opened a position, had there been a bar to do so on.
void warn_of_unscored_rows(const ExposureInputs& inputs, bool has_start,
                           std::vector<std::string>& warnings) {
  const Bars& timeline = inputs.market.panel.bars();
  std::int64_t early = 0;
  std::int64_t late = 0;
  for (const auto& [name, times_ns, values] : inputs.series) {
    for (std::size_t row = 0; row < values.size(); ++row) {
      if (!(std::abs(values[row]) > 0)) continue;
      early += times_ns[row] < timeline[inputs.times.begin].time_ns ? 1 : 0;
      late += times_ns[row] > timeline.back().time_ns ? 1 : 0;
    }
  }
  if (early > 0 && !has_start) {
    warnings.push_back(concat("scoring starts at ",
                              format_time(timeline[inputs.times.begin].time_ns),
                              ", since the first ", inputs.times.begin,
                              " bars only warm up the estimates of costs; it leaves out ",
                              data::counted(early, "earlier exposure")));
  }
  if (late > 0)
    warnings.push_back(concat("the bars end at ", format_time(timeline.back().time_ns),
                              ", which leaves out ", data::counted(late, "later exposure")));
}

// For options that name no symbol. Bars without a symbol go with the exposures of any one.
void take_symbols_from(ExposureFile& file, RunOptions& options) {
  if (!file.has_symbols) return;
  if (file.series.size() > 1) {
    options.data.symbols = {kAllSymbols};
    return;
  }
  const std::string& symbol = file.series.front().name;
  const bool can_read_twice = !options.data_file.empty() &&
                              !std::filesystem::is_other(options.data_file) &&
                              options.data_file != kStandardInput;
  const Result<Inspection> found =
      can_read_twice ? inspect(options.data_file, options.data) : Inspection();
  file.has_symbols =
      !found.ok() || std::ranges::count(found->decisions, "symbol", &ReadingChoice::topic) > 0;
  if (file.has_symbols) options.data.symbol = symbol;
}

Status check_one_source(const Exposures& exposures) {
  if (static_cast<bool>(exposures.strategy) == (exposures.column.empty() && exposures.file.empty()))
    return ok();
  return error(
      ErrorKind::kConfiguration,
      exposures.strategy
          ? "give either a strategy or exposures"
          : "give the exposures: --exposure names a column of the data, and --positions a file");
}

}  // namespace

Result<ExposureInputs> load_exposures(RunOptions options, const Exposures& exposures) {
  ML_RETURN_IF_ERROR(check_one_source(exposures));
  DataOptions& data = options.data;
  const bool is_trusted = std::erase_if(data.trusted_features, [&](const std::string& name) {
                            return name == kExposureColumn || name == exposures.column;
                          }) > 0;
  ExposureFile file;
  if (!exposures.file.empty()) {
    ML_ASSIGN_OR_RETURN(file, read_exposures(exposures.file, data, exposures.column));
    if (data.symbol.empty() && !options.is_portfolio()) take_symbols_from(file, options);
    if (data.stamp == Stamp::kEnd)
      file.warnings.emplace_back(
          "the exposures' times are taken as the starts of their bars, as in equity.csv. If they "
          "are ends, like those of the data, each acts a bar late; then make them a column of the "
          "data, and give --exposure");
  } else if (!exposures.column.empty()) {
    if (options.data_file.empty())
      return error(ErrorKind::kConfiguration,
                   "--exposure names a column of a file; give one with --data");
    data.extra_columns.push_back({.name = exposures.column, .holds_exposures = true});
  }
  ML_ASSIGN_OR_RETURN(PreparedMarket market, prepare_market(std::move(options)));
  std::ranges::move(file.warnings, std::back_inserter(market.warnings));
  ML_ASSIGN_OR_RETURN(const Span times, scorable_times(market, exposures.from));

  ExposureInputs inputs{std::move(market), times, {}, is_trusted};
  const Panel& panel = inputs.market.panel;
  if (exposures.strategy) {
    ML_ASSIGN_OR_RETURN(inputs.series, series_of_strategy(panel, times, exposures.strategy(panel),
                                                          inputs.market.options.seed));
  } else if (exposures.file.empty()) {
    inputs.series = series_in_column(panel, exposures.column);
  } else {
    ML_ASSIGN_OR_RETURN(inputs.series, series_by_symbol(std::move(file), inputs.market));
  }
  warn_of_unscored_rows(inputs, !exposures.from.empty(), inputs.market.warnings);
  return inputs;
}

}  // namespace ml
