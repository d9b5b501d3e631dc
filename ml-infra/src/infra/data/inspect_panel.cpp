#include "infra/data/inspect_panel.hpp"

#include <algorithm>
#include <cmath>

#include <absl/strings/str_format.h>

#include <ml/infra/data/read_panel.hpp>

#include "infra/data/cells/messages.hpp"

namespace ml::data {
namespace {

SymbolCoverage coverage_of(const InstrumentBars& own, const Bars& timeline) {
  const Bars& bars = own.bars;
  const auto place = [&timeline](const Bar& bar) {
    return std::ranges::lower_bound(timeline, bar.time_ns, {}, &Bar::time_ns);
  };
  SymbolCoverage coverage{own.symbol, std::ssize(bars), bars.front().time_ns, bars.back().time_ns};
  coverage.share = static_cast<double>(bars.size()) /
                   static_cast<double>(place(bars.back()) - place(bars.front()) + 1);
  for (std::size_t at = 1; at < bars.size(); ++at)
    coverage.longest_gap_s =
        std::max(coverage.longest_gap_s, seconds_between(bars[at - 1], bars[at]));
  return coverage;
}

}  // namespace

Result<Inspection> inspect_panel(const std::filesystem::path& path, const DataOptions& options,
                                 InspectOptions more) {
  DataOptions lenient = options;
  lenient.on_bad_row = OnBadRow::kDrop;
  ML_ASSIGN_OR_RETURN(PanelFile file, read_panel(path, lenient));
  ML_ASSIGN_OR_RETURN(const Bars timeline, timeline_of(file.instruments));
  Inspection inspection{
      .path = path,
      .extent = {std::ssize(timeline), timeline.front().time_ns, timeline.back().time_ns,
                 timeline.front().close, timeline.back().close},
      .interval_s = typical_interval_s(timeline),
      .periods_per_year = periods_per_year(timeline),
      .dropped = file.dropped,
      .bad_rows = file.bad_rows,
      .decisions = std::move(file.decisions),
      .warnings = std::move(file.warnings)};
  inspection.decisions.push_back({"symbols", concat(file.instruments.size())});
  if (file.bad_rows > 0 && options.on_bad_row == OnBadRow::kError)
    inspection.warnings.emplace_back("training stops at a bad row, unless data.on_bad_row=drop");
  for (const InstrumentBars& own : file.instruments)
    inspection.instruments.push_back(coverage_of(own, timeline));
  if (more.modes) {
    ML_ASSIGN_OR_RETURN(inspection.modes, find_market_modes(timeline));
  }
  return inspection;
}

std::string coverage_table(std::span<const SymbolCoverage> instruments) {
  if (instruments.empty()) return "";
  const auto row = [](const std::array<std::string, 6>& cells) {
    return absl::StrFormat("%-16s%9s  %-22s%-22s%8s%13s\n", cells[0], cells[1], cells[2], cells[3],
                           cells[4], cells[5]);
  };
  std::string text = '\n' + row({"symbol", "bars", "first", "last", "coverage", "longest gap"});
  for (const SymbolCoverage& own : instruments) {
    text += row({excerpt(own.symbol), concat(own.bars), format_time(own.first_ns),
                 format_time(own.last_ns), concat(std::floor(1000 * own.share) / 10, "%"),
                 own.bars > 1 ? duration_text(std::llround(own.longest_gap_s * 1e9)) : "-"});
  }
  return text + '\n';
}

}  // namespace ml::data
