#include <ml/infra/data/read_exposures.hpp>

#include <algorithm>
#include <cmath>
#include <map>
#include <new>
#include <utility>

#include <absl/strings/ascii.h>

#include <ml/base/market/data/detail/zone.hpp>
#include <ml/base/market/data/instruments.hpp>

#include "infra/data/bytes/sources.hpp"
#include "infra/data/cells/messages.hpp"
#include "infra/data/layout/layout.hpp"
#include "infra/data/series/exposure_order.hpp"

namespace ml {
namespace data {
namespace {

// As pandas and R leave it before the other columns.
bool is_row_number(const std::string& name) {
  return name.empty() || name == "index" || name.starts_with("Unnamed") ||
         name.starts_with("__index");
}

// SYM and CODE are also tickers.
bool names_symbols(const std::string& name) {
  return rank_of(plain_name(name), Role::kSymbol) &&
         (name.size() > 4 || name != absl::AsciiStrToUpper(name));
}

class ExposureReader {
 public:
  ExposureReader(DataOptions options, std::string column)
      : options_(std::move(options)), column_(std::move(column)) {}

  Result<ExposureFile> run(const Source& source) && {
    ML_ASSIGN_OR_RETURN(input_.table, open_table(source, options_, RowsOf::kSparseTimes));
    ML_RETURN_IF_ERROR(find_columns());
    ML_ASSIGN_OR_RETURN(const Conventions conventions,
                        find_conventions({&input_, 1}, options_, findings_));
    ML_ASSIGN_OR_RETURN(
        const absl::TimeZone zone,
        load_zone("data.timezone", options_.timezone.empty() ? "UTC" : options_.timezone));
    TimeReader times(
        {conventions.time_format, zone, input_.layout.clock_digits, symbol_.has_value()});
    Status status = ok();
    ML_RETURN_IF_ERROR(input_.table.scan([&](const Row& row) {
      status = add_row(row, times, input_.table.has_plain_numbers ? '.' : conventions.decimal);
      if (!status.ok()) status = with_context(status, input_.table.place(row.number));
      return status.ok();
    }));
    ML_RETURN_IF_ERROR(status);
    return finish();
  }

 private:
  struct Entry {
    std::int64_t time_ns;
    double value;
    std::int64_t row;
  };

  // By their names alone, since a column of exposures often starts with many empty cells.
  Status find_columns() {
    const Table& table = input_.table;
    DataOptions asked = options_;
    asked.extra_features = {column_.empty() ? std::to_string(table.header.size()) : column_};
    ML_ASSIGN_OR_RETURN(input_.layout, find_table_layout(table, asked, findings_));
    Columns others;
    Columns named;
    for (std::size_t at = 0; at < table.header.size(); ++at) {
      const std::string plain = plain_name(table.header[at]);
      if (input_.layout.roles.uses(at) || is_row_number(table.header[at])) continue;
      if (!symbol_ && names_symbols(table.header[at])) {
        symbol_ = at;
        continue;
      }
      (plain == kExposureColumn ? named : others).push_back(at);
    }
    Columns& values = input_.layout.extra;
    if (column_.empty()) values = named.empty() ? others : named;
    if (values.empty() || ((symbol_ || !named.empty()) && values.size() > 1)) {
      return fault(table.name, ": no one column is named '", kExposureColumn, "' among ",
                   excerpts(table.header), "; name it with --exposure");
    }
    input_.layout.prices.fill(values.front());
    return ok();
  }

  Status add_row(const Row& row, TimeReader& times, char decimal) {
    const auto& [table, layout] = input_;
    if (row.typed.empty() && std::ranges::all_of(row.cells, is_missing)) return ok();
    const std::size_t width = table.header.size();
    if (row.cells.size() < width || !std::ranges::all_of(row.cells.subspan(width), is_missing)) {
      return fault("the row has ", counted(std::ssize(row.cells), "cell"), " and the table has ",
                   width);
    }
    ML_ASSIGN_OR_RETURN(const std::int64_t time_ns, read_time(row, layout, times));
    for (const std::size_t at : layout.extra) {
      const std::optional<double> value = row.quantity(at, decimal);
      // A dash may be an empty cell, or an accountant's 0.
      if (!value && (!is_missing(row[at]) || row[at] == "-"))
        return fault("column ", excerpt(table.header[at]), " has ", excerpt(row[at]),
                     ", which is no number");
      const std::string_view name = symbol_ ? row[*symbol_] : table.header[at];
      if (name.empty()) return fault("the row names no symbol");
      auto own = entries_.find(name);
      if (own == entries_.end()) own = entries_.emplace(name, std::vector<Entry>()).first;
      own->second.push_back({time_ns, value.value_or(NAN), row.number});
    }
    if (entries_.size() <= kMaxInstruments) return ok();
    return fault("there are more than ", kMaxInstruments,
                 " symbols, which is the limit of a portfolio");
  }

  Result<ExposureFile> finish() {
    if (entries_.empty()) return fault(input_.table.name, ": it holds no exposures");
    ExposureFile file{.has_symbols = symbol_ || input_.layout.extra.size() > 1,
                      .warnings = std::move(findings_.warnings)};
    for (auto& [name, entries] : entries_) {
      ML_RETURN_IF_ERROR(check_exposures_run_forward<Entry>(entries, input_.table.name));
      std::ranges::stable_sort(entries, {}, &Entry::time_ns);
      ExposureSeries& series = file.series.emplace_back(name);
      for (const auto& [time_ns, value, row] : std::exchange(entries, {})) {
        if (series.times_ns.empty() || series.times_ns.back() != time_ns) {
          series.times_ns.push_back(time_ns);
          series.values.push_back(value);
        } else if (std::isnan(series.values.back())) {
          series.values.back() = value;
        } else if (series.values.back() != value && !std::isnan(value)) {
          return fault(input_.table.place(row), ": ", excerpt(name), " has another value at ",
                       format_time(time_ns), " already; keep one of the two");
        }
      }
    }
    return file;
  }

  DataOptions options_;
  std::string column_;
  Input input_;
  Column symbol_;
  Findings findings_;
  std::map<std::string, std::vector<Entry>, std::less<>> entries_;
};

}  // namespace
}  // namespace data

Result<ExposureFile> read_exposures(const std::filesystem::path& path, const DataOptions& bars,
                                    const std::string& column) try {
  const DataOptions options = data::options_beside(bars);
  ML_ASSIGN_OR_RETURN(const auto sources, data::find_sources(path, options));
  if (sources.size() > 1) return data::fault(path.string(), ": the exposures must be in one file");
  Result<ExposureFile> file = data::ExposureReader(options, column).run(sources.front());
  if (data::is_not_bars(file.status())) return data::fault(message_of(file.status()));
  return file;
} catch (const std::bad_alloc&) {
  return error(ErrorKind::kMemory, path.string(), ": the data does not fit in memory");
}

}  // namespace ml
