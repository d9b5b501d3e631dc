// Each stage has a file: bytes to text (text), text to a table (csv), names to roles (columns),
// the conventions of the whole file (dialect), times and numbers (cells), checked bars (records).
#include <ml/infra/data/read_bars.hpp>

#include <new>
#include <set>

#include <ml/base/storage/file.hpp>

#include "infra/data/cells.hpp"
#include "infra/data/columns.hpp"
#include "infra/data/dialect.hpp"
#include "infra/data/records.hpp"
#include "infra/data/table.hpp"
#include "infra/data/text.hpp"

namespace ml {
namespace {

constexpr std::size_t kMaxFileBytes = std::size_t{1} << 30U;

// Takes out the rows of other symbols. Notes and broken rows name none, and stay to be reported.
Status select_symbol(data::Table& table, const data::Columns& columns, std::string_view wanted) {
  if (!columns.symbol) {
    if (wanted.empty()) return ok();
    return table.error_at(table.header.line, "there is no symbol column in which to find ",
                          data::excerpt(wanted), "; leave data.symbol (--symbol) out");
  }
  const std::size_t column = *columns.symbol;
  std::set<std::string_view> symbols;
  for (const data::Row& row : table.rows) {
    if (row.cells.size() >= table.header.cells.size() && !data::is_missing(row[columns.close()])) {
      symbols.insert(row[column]);
    }
  }
  if (symbols.empty() || (wanted.empty() && symbols.size() == 1)) return ok();
  if (wanted.empty() || !symbols.contains(wanted)) {
    const std::string found = data::excerpts(std::vector(symbols.begin(), symbols.end()));
    return error(ErrorKind::kData, table.file, ": the file holds ",
                 wanted.empty() ? "several symbols" : "no symbol " + data::excerpt(wanted),
                 "; set data.symbol (--symbol) to one of ", found);
  }
  symbols.erase(wanted);
  std::erase_if(table.rows, [&](const data::Row& row) { return symbols.contains(row[column]); });
  return ok();
}

}  // namespace

void declare(OptionSet& set, DataOptions& options) {
  set.add("data.symbol", options.symbol, "The symbol to read from a file that holds several.");
  set.add("data.on_bad_row", options.on_bad_row, {"error", "drop"},
          "What to do with a row that is unreadable, impossible, or at odds with another.");
}

Result<BarFile> read_bar_file(const std::filesystem::path& file, const DataOptions& options) try {
  ML_RETURN_IF_ERROR(validate(options));
  ML_ASSIGN_OR_RETURN(const std::string bytes, read_file(file, kMaxFileBytes, ErrorKind::kData));
  const Result<std::string_view> text = data::as_text(bytes);
  if (!text.ok()) return with_context(text.status(), file.string());
  ML_ASSIGN_OR_RETURN(data::Table table, data::parse_csv(*text, file.string()));

  std::vector<std::string> warnings;
  ML_ASSIGN_OR_RETURN(data::Columns columns, data::find_columns(table, warnings));
  for (const ExtraColumn& extra : options.extra_columns) {
    const auto found = std::ranges::find(table.header.cells, extra.name);
    if (found == table.header.cells.end()) {
      return table.error_at(table.header.line, "there is no column ", data::excerpt(extra.name),
                            " among ", data::excerpts(table.header.cells));
    }
    columns.extra.push_back(found - table.header.cells.begin());
  }
  ML_RETURN_IF_ERROR(select_symbol(table, columns, options.symbol));
  ML_RETURN_IF_ERROR(data::check_dialect(table, columns));
  return data::to_bars(table, columns, options.on_bad_row, std::move(warnings));
} catch (const std::bad_alloc&) {
  return error(ErrorKind::kMemory, file.string(), ": the table does not fit in memory");
}

Result<Bars> read_bars(const std::filesystem::path& file, const DataOptions& options) {
  ML_ASSIGN_OR_RETURN(BarFile read, read_bar_file(file, options));
  return std::move(read.bars);
}

}  // namespace ml
