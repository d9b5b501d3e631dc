#include <memory>
#include <utility>

#include "infra/data/bytes/sources.hpp"
#include "infra/data/cells/messages.hpp"
#include "infra/data/layout/layout.hpp"
#include "infra/data/reader.hpp"

namespace ml::data {
namespace {

// Some rows of a table, to be scanned again.
class KeptRows {
 public:
  void add(const Row& row) {
    rows_.emplace_back(row.number, row.cells.size());
    for (const std::string_view cell : row.cells) {
      text_ += cell;
      lengths_.push_back(cell.size());
    }
    for (const TypedCell& cell : row.typed) values_.push_back(cell.value());
  }

  void scan(const RowVisitor& visit) const {
    std::string_view text = text_;
    auto length = lengths_.begin();
    auto value = values_.begin();
    std::vector<std::string_view> cells;
    std::vector<TypedCell> typed(values_.size() / rows_.size());
    for (const auto& [number, count] : rows_) {
      cells.resize(count);
      for (std::string_view& cell : cells) {
        cell = text.substr(0, *length);
        text.remove_prefix(*length++);
      }
      for (TypedCell& cell : typed) cell.set(*value++);
      if (!visit({number, cells, typed})) return;
    }
  }

 private:
  std::vector<std::pair<std::int64_t, std::size_t>> rows_;  // the number, and how many cells
  std::vector<std::uint32_t> lengths_;
  std::string text_;
  std::vector<TypedValue> values_;  // equally many for each row
};

using TablesBySymbol = std::map<std::string, std::vector<Table>>;

Status split(const Source& source, const DataOptions& options, TablesBySymbol& tables) {
  ML_ASSIGN_OR_RETURN(Table table, open_table(source, options));
  Findings unused;
  ML_ASSIGN_OR_RETURN(const Layout layout, find_layout(table, options, unused));
  const Column column =
      layout.roles[Role::kSymbol] ? layout.roles[Role::kSymbol] : layout.roles[Role::kContract];
  if (!column) {
    std::filesystem::path stem = std::filesystem::path(source.name).stem();
    if (stem.extension() == ".csv" || stem.extension() == ".json")
      stem = stem.stem();  // it was packed
    tables[stem].push_back(std::move(table));
    return ok();
  }

  std::map<std::string, KeptRows, std::less<>> kept;
  ML_RETURN_IF_ERROR(table.scan([&](const Row& row) {
    kept[std::string(row[*column])].add(row);
    return true;
  }));
  if (kept.contains("")) return fault(table.name, ": some rows name no symbol; fill them in");
  table.scan_blocks = nullptr;
  table.expected_rows = 0;
  for (auto& [symbol, rows] : kept) {
    table.scan = [own =
                      std::make_shared<const KeptRows>(std::move(rows))](const RowVisitor& visit) {
      own->scan(visit);
      return ok();
    };
    tables[symbol].push_back(table);
  }
  return ok();
}

}  // namespace

Result<std::map<std::string, BarFile>> read_symbols(
    const std::filesystem::path& path, const DataOptions& options,
    const std::function<void(const std::string&)>& on_warning) {
  if (!options.symbol.empty()) {
    return error(ErrorKind::kConfiguration, "--top ranks all the symbols, so leave --symbol out");
  }
  ML_ASSIGN_OR_RETURN(const std::vector<Source> sources, find_sources(path, options));
  TablesBySymbol tables;
  for (const Source& source : sources) {
    const Status status = split(source, options, tables);
    if (!is_not_bars(status)) ML_RETURN_IF_ERROR(status);
    if (!status.ok() && sources.size() == 1) return fault(message_of(status));
    if (!status.ok()) on_warning("skipped " + message_of(status));
  }
  if (tables.empty()) return fault(path.string(), ": no file there holds bars");

  std::map<std::string, BarFile> files;
  for (auto& [symbol, own] : tables) {
    Result<ReadReport> report = read_tables(std::exchange(own, {}), path.string(), options);
    if (!report.ok()) return with_context(report.status(), excerpt(symbol));
    files[symbol] = std::move(report->file);
  }
  return files;
}

}  // namespace ml::data
