// Cuts the data into a table for each symbol, and reads each as a file of one instrument.
#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <ml/base/detail/parallel.hpp>
#include <ml/infra/data/read_panel.hpp>

#include "infra/data/bytes/sources.hpp"
#include "infra/data/cells/messages.hpp"
#include "infra/data/layout/wide.hpp"
#include "infra/data/reader.hpp"
#include "infra/data/tables/kept_rows.hpp"

namespace ml::data {
namespace {

namespace fs = std::filesystem;

// Whether each symbol has a folder, in which the files all have one name, or are named by a date,
// as parts, or as quotes and trades.
bool folders_name_symbols(const std::vector<Source>& sources) {
  std::set<fs::path> folders;
  std::set<std::string> stems;
  for (const Source& source : sources) {
    folders.insert(fs::path(source.name).parent_path());
    stems.insert(stem_of(source));
  }
  const auto is_no_symbol = [](const std::string& stem) {
    const bool is_year = stem.size() == 4 && (stem.starts_with("19") || stem.starts_with("20"));
    return is_year || stem.starts_with("part") || stem == "quotes" || stem == "trades" ||
           looks_like_time(stem) || looks_like_time(stem + "-01");
  };
  return folders.size() > 1 && (stems.size() == 1 || std::ranges::all_of(stems, is_no_symbol));
}

class Splitter {
 public:
  Splitter(const DataOptions& options, std::size_t max_symbols)
      : options_(options), max_symbols_(max_symbols) {
    if (options.symbols != std::vector<std::string>{kAllSymbols})
      wanted_.insert(options.symbols.begin(), options.symbols.end());
  }

  // `name` is the symbol of a file that does not say its own.
  Status add(const Source& source, const std::string& name, bool is_only_file,
             const OnWarning& on_warning) {
    ML_ASSIGN_OR_RETURN(Table table, open_table(source, options_));
    ML_ASSIGN_OR_RETURN(auto wide, find_wide_layout(table, options_, is_only_file, on_warning));
    if (!wide.empty()) return add_wide(std::move(table), std::move(wide));
    Findings unused;
    ML_ASSIGN_OR_RETURN(const Layout layout, find_layout(table, options_, unused));
    const Column column =
        layout.roles[Role::kSymbol] ? layout.roles[Role::kSymbol] : contract_column(layout);
    if (column) return add_long(table, layout, *column);
    if (takes(name)) tables_[name].push_back(std::move(table));
    return check_count(source.name);
  }

  Result<std::map<std::string, std::vector<Table>>> tables(const std::string& path) && {
    for (const std::string& symbol : wanted_) {
      if (tables_.contains(symbol)) continue;
      return fault(path, ": it holds no symbol ", excerpt(symbol),
                   "; set data.symbols (--symbols) to all,", " or to some of ",
                   excerpts(std::vector(seen_.begin(), seen_.end())));
    }
    if (tables_.empty()) return fault(path, ": no file there holds bars");
    if (currencies_.size() > 1) {
      return fault(path, ": one account holds one currency, but the rows are in ",
                   excerpts(std::vector(currencies_.begin(), currencies_.end())),
                   "; choose the symbols of one with --symbols, or convert the prices first");
    }
    return std::move(tables_);
  }

 private:
  // Contracts that the user has named follow one another, and so are one series.
  Column contract_column(const Layout& layout) const {
    return options_.columns.contract.empty() ? layout.roles[Role::kContract] : Column();
  }

  bool takes(std::string_view symbol) {
    if (seen_.size() < 100) seen_.emplace(symbol);
    return wanted_.empty() || wanted_.contains(symbol);
  }

  Status check_count(const std::string& name, std::size_t more = 0) const {
    if (std::max(tables_.size(), more) <= max_symbols_) return ok();
    return fault(name, ": it holds more than ", max_symbols_, " symbols, which is the limit of a",
                 " portfolio; choose some with --symbols");
  }

  Status add_long(const Table& table, const Layout& layout, std::size_t column) {
    const auto is_currency = [](const std::string& name) { return plain_name(name) == "currency"; };
    const std::size_t currency =
        std::ranges::find_if(table.header, is_currency) - table.header.begin();
    std::map<std::string, KeptRows, std::less<>> kept;
    auto last = kept.end();
    ML_RETURN_IF_ERROR(table.scan([&](const Row& row) {
      const std::string_view symbol = row[column];
      // Rows come by symbol, or by time and then by symbol.
      if (last != kept.end() && last->first != symbol) ++last;
      if (last == kept.end() || last->first != symbol) last = kept.find(symbol);
      if (last == kept.end()) {
        const bool is_note =
            !is_number(row[layout.prices.back()]) && !looks_like_time(row[layout.time]);
        if (is_note || (!symbol.empty() && !takes(symbol))) return true;
        last = kept.emplace(symbol, KeptRows()).first;
        if (!options_.symbols.empty() && currency < table.header.size() && !row[currency].empty())
          currencies_.emplace(row[currency]);
      }
      last->second.add(row);
      return kept.size() <= max_symbols_;
    }));
    ML_RETURN_IF_ERROR(check_count(table.name, kept.size()));
    if (kept.contains("")) return fault(table.name, ": some rows name no symbol; fill them in");
    for (auto& [symbol, rows] : kept) tables_[symbol].push_back(std::move(rows).in_place_of(table));
    return check_count(table.name);
  }

  Status add_wide(Table table, std::map<std::string, SymbolColumns> symbols) {
    std::erase_if(symbols, [this](const auto& own) { return !takes(own.first); });
    ML_RETURN_IF_ERROR(check_count(table.name, symbols.size()));
    std::vector<KeptRows> kept(symbols.size());
    ML_RETURN_IF_ERROR(table.scan([&](const Row& row) {
      auto rows = kept.begin();
      for (const auto& [symbol, own] : symbols) {
        if (!std::isnan(row.typed_number(own.close)) || !is_missing(row[own.close]))
          rows->add(row, own.columns);
        ++rows;
      }
      return true;
    }));
    auto rows = kept.begin();
    for (auto& [symbol, own] : symbols) {
      table.header = std::move(own.names);
      std::vector<Table>& all = tables_[symbol];
      if (Table part = std::move(*rows++).in_place_of(table); part.expected_rows > 0)
        all.push_back(std::move(part));
    }
    return check_count(table.name);
  }

  const DataOptions& options_;
  std::size_t max_symbols_;
  std::set<std::string, std::less<>> wanted_;  // empty for all
  std::set<std::string> seen_;                 // some of them, for a message
  std::set<std::string> currencies_;
  std::map<std::string, std::vector<Table>> tables_;
};

}  // namespace

Result<std::map<std::string, ReadReport>> read_symbols(
    const fs::path& path, const DataOptions& options,
    const std::function<void(const std::string&)>& on_warning, std::size_t max_symbols) try {
  ML_RETURN_IF_ERROR(check_options(options));
  ML_ASSIGN_OR_RETURN(const std::vector<Source> sources, find_sources(path, options));
  const bool by_folder = folders_name_symbols(sources);
  Splitter splitter(options, max_symbols);
  for (const Source& source : sources) {
    const Status status = splitter.add(
        source,
        by_folder ? fs::path(source.name).parent_path().filename().string() : stem_of(source),
        sources.size() == 1, on_warning);
    if (!is_not_bars(status)) ML_RETURN_IF_ERROR(status);
    if (!status.ok() && sources.size() == 1) return fault(message_of(status));
    if (!status.ok()) on_warning("skipped " + message_of(status));
  }
  ML_ASSIGN_OR_RETURN(auto tables, std::move(splitter).tables(path));

  std::map<std::string, ReadReport> reports;
  std::vector<std::pair<const std::string, std::vector<Table>>*> jobs;
  for (auto& own : tables) {
    reports[own.first];
    if (!own.second.empty()) jobs.push_back(&own);
  }
  ML_RETURN_IF_ERROR(run_in_parallel(jobs.size(), [&](std::size_t at) {
    auto& [symbol, own] = *jobs[at];
    Result<ReadReport> report = read_tables(std::exchange(own, {}), path.string(), options);
    if (!report.ok()) return with_context(report.status(), excerpt(symbol));
    reports.at(symbol) = *std::move(report);
    return ok();
  }));
  return reports;
} catch (const std::bad_alloc&) {
  return error(ErrorKind::kMemory, path.string(), ": the data does not fit in memory");
}

}  // namespace ml::data
