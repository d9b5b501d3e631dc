#include "infra/data/records.hpp"

#include <algorithm>
#include <limits>

#include "infra/data/cells.hpp"
#include "infra/data/text.hpp"

namespace ml::data {
namespace {

struct Record {
  Bar bar;
  double other_volume = 0;
  std::int64_t line = 0;
  std::vector<double> extra;
};

// Rows of one kind, for a warning.
struct Tally {
  std::int64_t count = 0;
  std::string first;

  void add(std::int64_t line, std::string_view detail = "") {
    if (count++ == 0) first = concat("line ", line, detail.empty() ? "" : ": ", detail);
  }
};

template <class... Parts>
Status fault(const Parts&... parts) {
  return error(ErrorKind::kData, parts...);
}

// A holiday, or a note under the table. What starts like a time but is none may be a broken row.
bool has_no_prices(const Row& row, const Columns& columns) {
  const std::string_view time = row[columns.time];
  return std::ranges::all_of(columns.prices, [&](std::size_t at) { return is_missing(row[at]); }) &&
         (!starts_with_digit(time) || parse_time(time));
}

Result<double> number_in(const Row& row, std::size_t column, const Row& header) {
  if (const std::optional<double> number = parse_number(row[column])) return *number;
  if (is_missing(row[column])) return fault("column ", excerpt(header[column]), " has no value");
  return fault(excerpt(row[column]), " in column ", excerpt(header[column]),
               " is not a plain number");
}

Result<Record> parse_row(const Row& row, const Row& header, const Columns& columns) {
  const std::size_t width = header.cells.size();
  if (row.cells.size() < width ||
      !std::all_of(row.cells.begin() + width, row.cells.end(), is_missing)) {
    return fault("the row has ", row.cells.size(), " cells and the header has ", width);
  }
  std::string time(row[columns.time]);
  if (columns.clock) time.append(" ").append(row[*columns.clock]);
  const std::optional<std::int64_t> time_ns = parse_time(time);
  if (!time_ns) {
    return fault("the time ", excerpt(time),
                 " is neither like 2024-01-31 14:30:00 nor an epoch from 1973 to 2100");
  }

  Record record{.bar = {.time_ns = *time_ns}, .line = row.line};
  Bar& bar = record.bar;
  ML_ASSIGN_OR_RETURN(bar.open, number_in(row, columns.prices[0], header));
  ML_ASSIGN_OR_RETURN(bar.high, number_in(row, columns.prices[1], header));
  ML_ASSIGN_OR_RETURN(bar.low, number_in(row, columns.prices[2], header));
  ML_ASSIGN_OR_RETURN(bar.close, number_in(row, columns.prices[3], header));
  if (columns.volume && !is_missing(row[*columns.volume])) {
    ML_ASSIGN_OR_RETURN(bar.volume, number_in(row, *columns.volume, header));
  }
  if (columns.other_volume) {
    record.other_volume = parse_number(row[*columns.other_volume]).value_or(0);
  }
  for (const std::size_t column : columns.extra) {
    double& value = record.extra.emplace_back(std::numeric_limits<double>::quiet_NaN());
    if (is_missing(row[column])) continue;
    ML_ASSIGN_OR_RETURN(value, number_in(row, column, header));
  }
  if (const std::optional<std::string> why = why_impossible(bar)) return fault(*why);
  return record;
}

// Whether `quote` is `base` units at a price inside the bar, give or take rounding.
bool is_turnover(double base, double quote, const Bar& bar) {
  return base > 0 && quote >= 0.95 * base * bar.low && quote <= 1.05 * base * bar.high;
}

// Two columns count as base and quote volume only if most rows fit, one way round or the other.
Tally mend_swapped_volumes(std::vector<Record>& records) {
  std::vector<Record*> swapped;
  std::size_t traded = 0;
  std::size_t straight = 0;
  for (Record& record : records) {
    if (record.bar.volume > 0) ++traded;
    if (is_turnover(record.bar.volume, record.other_volume, record.bar)) {
      ++straight;
    } else if (is_turnover(record.other_volume, record.bar.volume, record.bar)) {
      swapped.push_back(&record);
    }
  }
  Tally mended;
  if (2 * (straight + swapped.size()) <= traded) return mended;
  for (Record* record : swapped) {
    std::swap(record->bar.volume, record->other_volume);
    mended.add(record->line);
  }
  return mended;
}

class Assembly {
 public:
  Assembly(const Table& table, OnBadRow on_bad_row, std::vector<std::string> warnings)
      : table_(&table), on_bad_row_(on_bad_row), file_{.warnings = std::move(warnings)} {}

  Result<BarFile> run(const Columns& columns) && {
    for (const std::size_t column : columns.extra) {
      file_.extra_columns.push_back({.name = std::string(table_->header[column])});
    }
    ML_RETURN_IF_ERROR(parse_rows(columns));
    warn(mend_swapped_volumes(records_), "mended", "with base and quote volume swapped");
    sort_by_time();
    ML_RETURN_IF_ERROR(keep_one_bar_a_time());
    if (file_.bars.empty()) {
      return fault(table_->file, bad_.count == 0 ? ": no row has prices"
                                                 : ": no good row is left; see " + bad_.first);
    }
    warn(no_volume_, "took the volume as 0 in", "without one");
    warn(no_prices_, "dropped", "without prices");
    warn(repeated_, "dropped", "equal to an earlier one");
    warn(bad_, "dropped", "as bad");
    file_.dropped = no_prices_.count + repeated_.count + bad_.count;
    return std::move(file_);
  }

 private:
  Status parse_rows(const Columns& columns) {
    for (const Row& row : table_->rows) {
      if (has_no_prices(row, columns)) {
        no_prices_.add(row.line);
      } else if (const auto record = parse_row(row, table_->header, columns); record.ok()) {
        records_.push_back(*record);
        if (columns.volume && is_missing(row[*columns.volume])) no_volume_.add(row.line);
      } else {
        ML_RETURN_IF_ERROR(reject(row.line, message_of(record.status())));
      }
    }
    return ok();
  }

  void sort_by_time() {
    const auto time = [](const Record& record) { return record.bar.time_ns; };
    if (std::ranges::is_sorted(records_, {}, time)) return;
    if (!std::ranges::is_sorted(records_, std::greater(), time)) {
      file_.warnings.emplace_back("the rows were not in order of time, and have been sorted");
    }
    std::ranges::stable_sort(records_, {}, time);
  }

  // Nothing says which of two differing rows is right, so neither stays.
  Status keep_one_bar_a_time() {
    for (auto first = records_.begin(); first != records_.end();) {
      const Bar& bar = first->bar;
      const auto end = std::find_if(first, records_.end(),
                                    [&](const Record& r) { return r.bar.time_ns != bar.time_ns; });
      const auto rival = std::find_if(first, end, [&](const Record& r) { return r.bar != bar; });
      if (rival == end) {
        file_.bars.push_back(bar);
        for (std::size_t i = 0; i < first->extra.size(); ++i) {
          file_.extra_columns[i].values.push_back(first->extra[i]);
        }
        for (auto copy = first + 1; copy != end; ++copy) repeated_.add(copy->line);
      } else {
        ML_RETURN_IF_ERROR(reject(rival->line, concat("line ", first->line, " has another bar for ",
                                                      format_time(bar.time_ns))));
        bad_.count += end - first - 1;
      }
      first = end;
    }
    return ok();
  }

  Status reject(std::int64_t line, std::string_view why) {
    bad_.add(line, why);
    if (on_bad_row_ == OnBadRow::kDrop) return ok();
    return table_->error_at(line, why,
                            "; fix the row, or drop such rows with data.on_bad_row=drop");
  }

  void warn(const Tally& tally, std::string_view verb, std::string_view which) {
    if (tally.count == 0) return;
    file_.warnings.push_back(concat(verb, " ", tally.count, tally.count == 1 ? " row " : " rows ",
                                    which, tally.count == 1 ? " (" : " (first on ", tally.first,
                                    ")"));
  }

  const Table* table_;
  OnBadRow on_bad_row_;
  BarFile file_;
  std::vector<Record> records_;
  Tally no_prices_;
  Tally no_volume_;
  Tally repeated_;
  Tally bad_;
};

}  // namespace

Result<BarFile> to_bars(const Table& table, const Columns& columns, OnBadRow on_bad_row,
                        std::vector<std::string> warnings) {
  return Assembly(table, on_bad_row, std::move(warnings)).run(columns);
}

}  // namespace ml::data
