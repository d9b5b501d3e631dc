#include <ml/infra/data/read_panel.hpp>

#include <algorithm>
#include <utility>

#include <ml/base/detail/parallel.hpp>

#include "infra/data/cells/messages.hpp"
#include "infra/data/reader.hpp"
#include "infra/data/series/quality.hpp"

namespace ml {

Result<PanelFile> read_panel(const std::filesystem::path& path, const DataOptions& options) {
  PanelFile panel;
  const auto warn = [&panel](const std::string& warning) { panel.warnings.push_back(warning); };
  ML_ASSIGN_OR_RETURN(auto reports, data::read_symbols(path, options, warn, kMaxInstruments));
  std::vector<std::string> symbols;
  std::vector<std::vector<std::string>> warnings;
  for (auto& [symbol, report] : reports) {
    BarFile& file = report.file;
    panel.dropped += file.dropped;
    panel.bad_rows += report.bad_rows;
    if (panel.decisions.empty()) panel.decisions = std::move(report.decisions);
    symbols.push_back(symbol);
    warnings.push_back(std::move(file.warnings));
    if (file.bars.empty()) {
      if (std::ranges::count(options.symbols, symbol) > 0)
        return data::fault(path.string(), ": no row of ", data::excerpt(symbol), " has prices");
      warnings.back() = {"it is left out, since no row of it has prices"};
      continue;
    }
    if (!panel.instruments.empty() && file.volume_is_ticks != panel.volume_is_ticks) {
      return data::fault(path.string(), ": of ", data::excerpt(panel.instruments.front().symbol),
                         " and ", data::excerpt(symbol),
                         " only one has a volume that counts ticks;",
                         " leave the volumes out with data.columns.volume=none");
    }
    panel.volume_is_ticks = file.volume_is_ticks;
    panel.volume_is_base = panel.volume_is_base || file.volume_is_base;
    panel.instruments.push_back({symbol, std::move(file.bars), std::move(file.extra_features),
                                 std::move(file.extra_columns)});
  }
  if (panel.instruments.empty()) return data::fault(path.string(), ": no row has prices");
  std::erase_if(panel.decisions, [](const ReadingChoice& own) { return own.topic == "symbol"; });
  ML_RETURN_IF_ERROR(run_in_parallel(panel.instruments.size(), [&](std::size_t at) {
    const auto& [symbol, bars, features, columns] = panel.instruments[at];
    auto& own = warnings[std::ranges::lower_bound(symbols, symbol) - symbols.begin()];
    std::ranges::move(data::quality_warnings(bars, typical_interval_s(bars)),
                      std::back_inserter(own));
    return ok();
  }));
  std::ranges::move(warnings_by_symbol(symbols, warnings), std::back_inserter(panel.warnings));
  return panel;
}

}  // namespace ml
