// The order of dates and the decimal mark, from the rows of all inputs.
#include "infra/data/cells/messages.hpp"
#include "infra/data/cells/numbers.hpp"
#include "infra/data/cells/times.hpp"
#include "infra/data/layout/date_order.hpp"
#include "infra/data/layout/layout.hpp"
#include "infra/text/strings.hpp"

namespace ml::data {
namespace {

constexpr std::int64_t kMinRows = 1000;

// The first cell of some kind.
struct Example {
  std::string place;
  std::string cell;

  explicit operator bool() const { return !place.empty(); }

  void offer(const Table& table, const Row& row, std::string_view text) {
    if (!*this) *this = {table.place(row.number), excerpt(text)};
  }
};

class TimeFormatDetector {
 public:
  void add(const Input& input, const Row& row) {
    const std::string_view cell = row[input.layout.time];
    const std::optional<WrittenTime> time = scan_time(cell);
    if (parse_epoch(cell)) {
      // 2024013109 and 202401310930 are epochs too, but of 2034 and 1976.
      const bool is_date = time && cell.size() % 2 == 0 && time->date.days(TimeFormat::kYearFirst);
      ++(is_date ? dates_in_digits_ : epochs_);
      if (is_date) open_.offer(input.table, row, cell);
    } else if (time && time->date.shape != WrittenDate::Shape::kSettled) {
      order_.add(time->date);
      open_.offer(input.table, row, cell);
    }
  }

  bool is_settled() const { return order_.is_empty() || order_.is_settled(); }

  Result<TimeFormat> resolve(Findings& findings) const {
    if (order_.is_empty()) {
      if (epochs_ > 0 || dates_in_digits_ == 0) return TimeFormat::kAuto;
      if (dates_in_digits_ > 1) return TimeFormat::kYearFirst;
      return fault(open_.place, ": the time ", open_.cell, " could be an epoch or a date; ",
                   "set data.time_format to ymd, epoch_s or epoch_ms");
    }
    const DateOrder::Resolution resolution = order_.resolve();
    std::string words;
    std::string keys;
    for (const TimeFormat order : resolution.orders) {
      constexpr std::array kWords = {"", "year first", "day first", "month first"};
      constexpr std::array kKeys = {"", "ymd", "dmy", "mdy"};
      words += concat(words.empty() ? "" : " or ", kWords.at(static_cast<int>(order)));
      keys += concat(keys.empty() ? "" : " or ", kKeys.at(static_cast<int>(order)));
    }
    if (resolution.orders.size() > 1) {
      return fault(open_.place, ": the date ", open_.cell, " could be ", words,
                   ", and the other rows do not settle it; set data.time_format to ", keys);
    }
    findings.decide("dates", concat(words, ": ", resolution.reason));
    return resolution.orders[0];
  }

 private:
  DateOrder order_;
  Example open_;
  std::int64_t dates_in_digits_ = 0;
  std::int64_t epochs_ = 0;
};

class DecimalMarkDetector {
 public:
  void add(const Input& input, const Row& row) {
    const Layout& layout = input.layout;
    may_group_with_point_ |= input.table.has_semicolons || layout.has_foreign_names;
    for (const std::size_t column : layout.prices) used_.add(input.table, row, column);
    if (const Column bid = layout.roles[Role::kBid]) used_.add(input.table, row, *bid);
    for (const std::size_t column : layout.extra) used_.add(input.table, row, column);
    if (const Column volume = layout.roles[Role::kVolume]) used_.add(input.table, row, *volume);
    if (is_settled()) return;
    for (const std::size_t column : layout.unused) others_.add(input.table, row, column);
  }

  bool is_settled() const { return used_.point || used_.comma; }

  Result<char> resolve() const {
    constexpr std::string_view kAdvice = "; set data.decimal to point or comma";
    if (used_.point && used_.comma) {
      return fault(used_.comma.place, ": ", used_.comma.cell, " has a decimal comma, but ",
                   used_.point.cell, " at ", used_.point.place, " has a point", kAdvice);
    }
    const Marks& marks = is_settled() ? used_ : others_;
    if (marks.point && !marks.comma) return '.';
    if (marks.comma && !marks.point) return ',';
    // 150.123 is how the yen is quoted, so it is in doubt only where commas are likely.
    const Example& doubt = used_.open_comma ? used_.open_comma : used_.open_point;
    if (!used_.open_comma && !(used_.open_point && (may_group_with_point_ || marks.comma)))
      return '.';
    return fault(doubt.place, ": the mark in ", doubt.cell,
                 " could set off decimals or thousands, and no other number settles it", kAdvice);
  }

 private:
  struct Marks {
    Example point;       // can be read only with a decimal point
    Example comma;       // only with a decimal comma
    Example open_point;  // 1.234
    Example open_comma;  // 1,234

    void add(const Table& table, const Row& row, std::size_t column) {
      const std::string_view cell = row.cells[column];  // a typed number has no mark
      if (is_digits(cell)) return;
      const std::optional<double> with_point = parse_quantity(cell, '.');
      const std::optional<double> with_comma = parse_quantity(cell, ',');
      if (with_point == with_comma) return;
      Example& open = cell.find(',') == kNowhere ? open_point : open_comma;
      Example& only = with_point ? point : comma;
      (with_point && with_comma ? open : only).offer(table, row, cell);
    }
  };

  Marks used_;
  Marks others_;
  bool may_group_with_point_ = false;
};

}  // namespace

Result<Conventions> find_conventions(std::span<const Input> inputs, const DataOptions& options,
                                     Findings& findings) {
  const bool asks_times = options.time_format == TimeFormat::kAuto;
  TimeFormatDetector times;
  DecimalMarkDetector decimals;
  for (const Input& input : inputs) {
    const bool asks_decimals =
        options.decimal == DecimalMark::kAuto && !input.table.has_plain_numbers;
    std::int64_t rows = 0;
    ML_RETURN_IF_ERROR(input.table.scan([&](const Row& row) {
      const bool is_early = ++rows <= kMinRows;
      const bool needs_time = asks_times && (is_early || !times.is_settled());
      const bool needs_decimal = asks_decimals && (is_early || !decimals.is_settled());
      if (needs_time) times.add(input, row);
      // A row of another width is bad, and its cells are in the wrong columns.
      if (needs_decimal && row.cells.size() >= input.table.header.size()) decimals.add(input, row);
      return needs_time || needs_decimal;
    }));
  }

  Conventions conventions{.time_format = options.time_format,
                          .decimal = options.decimal == DecimalMark::kComma ? ',' : '.'};
  if (asks_times) {
    ML_ASSIGN_OR_RETURN(conventions.time_format, times.resolve(findings));
  }
  if (options.decimal == DecimalMark::kAuto) {
    ML_ASSIGN_OR_RETURN(conventions.decimal, decimals.resolve());
  }
  findings.decide("decimal", conventions.decimal == '.' ? "point" : "comma");
  return conventions;
}

}  // namespace ml::data
