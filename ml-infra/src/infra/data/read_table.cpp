#include <ml/infra/data/read_table.hpp>

#include <algorithm>
#include <new>
#include <utility>

#include <ml/base/market/data/detail/zone.hpp>
#include <ml/base/options.hpp>
#include <ml/infra/data/read_bars.hpp>

#include "infra/data/bytes/sources.hpp"
#include "infra/data/cells/messages.hpp"
#include "infra/data/cells/numbers.hpp"
#include "infra/data/cells/times.hpp"
#include "infra/data/layout/layout.hpp"
#include "infra/data/series/elapsed.hpp"

namespace ml {
namespace data {
namespace {

std::vector<std::string> column_names(const Input& input) {
  std::vector<std::string> names(input.layout.extra.size());
  std::ranges::transform(input.layout.extra, names.begin(),
                         [&](std::size_t at) { return input.table.header[at]; });
  return names;
}

bool is_blank(const Row& row) {
  const auto is_absent = [](const TypedCell& cell) {
    return !std::holds_alternative<Timestamp>(cell.value()) && std::isnan(cell.number()) &&
           is_missing(cell.text());
  };
  return std::ranges::all_of(row.typed, is_absent) && std::ranges::all_of(row.cells, is_missing);
}

class TableReader {
 public:
  explicit TableReader(DataOptions options) : options_(std::move(options)) {}

  Result<NumberTable> run(const std::vector<Source>& sources) && {
    ML_ASSIGN_OR_RETURN(
        const absl::TimeZone zone,
        load_zone("data.timezone", options_.timezone.empty() ? "UTC" : options_.timezone));
    ML_RETURN_IF_ERROR(open_inputs(sources));
    ML_ASSIGN_OR_RETURN(const Conventions conventions,
                        find_conventions(inputs_, options_, findings_));
    for (int index = 0; index < std::ssize(inputs_); ++index) {
      const Input& input = inputs_[index];
      TimeReader times({conventions.time_format, zone, input.layout.clock_digits});
      ML_RETURN_IF_ERROR(input.table.scan([&](const Row& row) {
        const Place place{index, row.number};
        const Status status = add_row(row, place, times, conventions.decimal);
        if (!status.ok()) findings_.bad.add(place, message_of(status));
        return status.ok() || options_.on_bad_row == OnBadRow::kDrop;
      }));
    }
    return finish();
  }

 private:
  struct Record {
    std::int64_t time_ns;
    Place place;
    std::size_t first_value;
  };

  Status open_input(const Source& source) {
    ML_ASSIGN_OR_RETURN(Table table, open_table(source, options_));
    ML_ASSIGN_OR_RETURN(Layout layout, find_table_layout(table, options_, findings_));
    inputs_.push_back({std::move(table), std::move(layout)});
    std::vector<std::string> names = column_names(inputs_.back());
    std::ranges::sort(names);
    if (const auto twice = std::ranges::adjacent_find(names); twice != names.end()) {
      return fault(source.name, ": two columns are named ", excerpt(*twice), "; rename one");
    }
    if (column_names(inputs_.back()) == column_names(inputs_.front())) return ok();
    return fault(source.name, ": its columns are not those of ", inputs_.front().table.name,
                 "; name those that both have in forecast.columns");
  }

  Status open_inputs(const std::vector<Source>& sources) {
    std::string skipped;
    for (const Source& source : sources) {
      const Status status = open_input(source);
      if (!is_not_bars(status)) ML_RETURN_IF_ERROR(status);
      if (!status.ok() && skipped.empty()) skipped = message_of(status);
    }
    if (inputs_.empty()) return fault(skipped);
    if (!skipped.empty()) findings_.warn("skipped files without a table (", skipped, ")");
    return ok();
  }

  Status add_row(const Row& row, Place place, TimeReader& times, char decimal) {
    const auto& [table, layout] = inputs_[place.table];
    if (is_blank(row)) return ok();
    const std::size_t width = table.header.size();
    if (row.cells.size() < width || !std::ranges::all_of(row.cells.subspan(width), is_missing)) {
      return fault("the row has ", counted(std::ssize(row.cells), "cell"), " and the table has ",
                   counted(static_cast<std::int64_t>(width), "column"));
    }
    ML_ASSIGN_OR_RETURN(const std::int64_t time_ns, read_time(row, layout, times));
    const std::size_t first = values_.size();
    for (const std::size_t at : layout.extra) {
      const auto value = row.quantity(at, table.has_plain_numbers ? '.' : decimal);
      if (!value) {
        values_.resize(first);
        return fault("column ", excerpt(table.header[at]), " has ",
                     is_missing(row[at]) ? "no value" : excerpt(row[at]) + ", which is no number");
      }
      values_.push_back(*value);
    }
    records_.push_back({time_ns, place, first});
    return ok();
  }

  std::string where(Place place) const { return inputs_[place.table].table.place(place.number); }

  Result<NumberTable> finish() {
    NumberTable table;
    for (std::string& name : column_names(inputs_.front()))
      table.columns.push_back({std::move(name)});
    std::ranges::stable_sort(records_, {}, &Record::time_ns);
    const Record* last = nullptr;
    for (const Record& record : records_) {
      if (last != nullptr && last->time_ns == record.time_ns) {
        findings_.bad.add(record.place, concat("its time is also that of ", where(last->place)));
        continue;
      }
      last = &record;
      table.times_ns.push_back(record.time_ns);
      const double* value = &values_[record.first_value];
      for (BarColumn& column : table.columns) column.values.push_back(*value++);
    }
    if (const RowCount& bad = findings_.bad; bad.count > 0) {
      const std::string first = concat(where(bad.first), ": ", bad.why);
      if (options_.on_bad_row == OnBadRow::kError) {
        return fault(first, "; fix the row, or drop such rows with data.on_bad_row=drop");
      }
      findings_.warn("dropped ", counted(bad.count, "row"), " as bad (", first, ")");
    }
    if (last == nullptr) return fault(inputs_.front().table.name, ": no good row is left");
    measure_steps(table);
    table.warnings = std::move(findings_.warnings);
    return table;
  }

  // Months and changes of the clock are uneven too, but by less than a half.
  void measure_steps(NumberTable& table) {
    const std::vector<std::int64_t>& times_ns = table.times_ns;
    if (times_ns.size() < 2) return;
    std::vector<std::int64_t> steps(times_ns.size() - 1);
    std::transform(times_ns.begin(), times_ns.end() - 1, times_ns.begin() + 1, steps.begin(),
                   nanos_between);
    std::ranges::nth_element(steps, steps.begin() + (std::ssize(steps) / 2));
    const std::int64_t usual = steps[steps.size() / 2];
    table.interval_s = static_cast<double>(usual) / kNanosPerSecond;
    const auto gaps = std::ranges::count_if(
        steps, [usual](std::int64_t step) { return step - usual > usual / 2; });
    if (gaps == 0) return;
    findings_.warn("rows are mostly ", duration_text(usual), " apart, with ", counted(gaps, "gap"),
                   "; a window counts rows, whatever their times");
  }

  DataOptions options_;
  std::vector<Input> inputs_;
  Findings findings_;
  std::vector<Record> records_;
  std::vector<double> values_;
};

}  // namespace
}  // namespace data

Result<NumberTable> read_table(const std::filesystem::path& path, const DataOptions& options,
                               const std::vector<std::string>& columns) try {
  ML_RETURN_IF_ERROR(validate(options));
  ML_ASSIGN_OR_RETURN(const auto sources, data::find_sources(path, options));
  DataOptions asked = options;
  asked.extra_features = columns;
  return data::TableReader(std::move(asked)).run(sources);
} catch (const std::bad_alloc&) {
  return error(ErrorKind::kMemory, path.string(), ": the data does not fit in memory");
}

bool is_plain_table(const std::filesystem::path& path, const DataOptions& options) {
  std::error_code unknown;
  if (path == kStandardInput || std::filesystem::is_other(path, unknown)) return false;
  const auto sources = data::find_sources(path, options);
  if (!sources.ok() || !options.columns.close.empty()) return false;
  bool has_table = false;
  for (const data::Source& source : *sources) {
    const Result<data::Table> table = data::open_table(source, options);
    if (!table.ok()) continue;
    data::Findings ignored;
    if (data::may_hold_bars(*table, options)) return false;
    has_table = has_table || data::find_table_layout(*table, options, ignored).ok();
  }
  return has_table || sources->size() == 1;
}

}  // namespace ml
