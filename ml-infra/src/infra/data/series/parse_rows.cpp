#include "infra/data/series/parse_rows.hpp"

#include <cmath>
#include <map>

#include "infra/data/cells/numbers.hpp"
#include "infra/data/cells/times.hpp"
#include "infra/data/series/symbol_filter.hpp"
#include "infra/data/series/tidy.hpp"
#include "infra/data/text.hpp"

namespace ml::data {
namespace {

// How a feed of whole prices says that there is none.
constexpr std::string_view kNoInteger = "9223372036854775807";

// Gives each text a number, in the order in which they come.
class Numbering {
 public:
  double of(std::string_view text) {
    auto known = numbers_.find(text);
    if (known == numbers_.end()) {
      known = numbers_.emplace(text, texts_.size()).first;
      texts_.emplace_back(text);
    }
    return known->second;
  }
  const std::vector<std::string>& texts() const { return texts_; }

 private:
  std::map<std::string, double, std::less<>> numbers_;
  std::vector<std::string> texts_;
};

// A quick test that nearly every bar passes. why_impossible() judges the others.
bool is_ordinary(const Bar& bar) {
  return bar.low > 0 && bar.low <= bar.open && bar.low <= bar.close && bar.open <= bar.high &&
         bar.close <= bar.high && bar.high < HUGE_VAL && bar.volume >= 0;
}

// Prices that were adjusted one by one can put the close a rounding error outside the bar.
Status mend_or_refuse(Bar& bar) {
  constexpr double kRounding = 1e-12;
  const auto [least, most] = std::minmax(bar.open, bar.close);
  if (most > bar.high && most < bar.high * (1 + kRounding)) bar.high = most;
  if (least < bar.low && least > bar.low * (1 - kRounding)) bar.low = least;
  const std::optional<std::string> why = why_impossible(bar);
  return why ? fault(*why) : ok();
}

class Parser {
 public:
  Parser(const Conventions& conventions, const DataOptions& options, Findings& findings)
      : conventions_(conventions),
        options_(&options),
        findings_(&findings),
        symbols_(options.symbol) {}

  Status add(const Sheet& sheet, std::int64_t index) {
    sheet_ = &sheet;
    const Roles& roles = layout().roles;
    has_symbols_ = roles[Role::kSymbol] || roles[Role::kContract];
    if (!options_->symbol.empty() && !has_symbols_ && !roles.are_of_one_symbol) {
      return fault(sheet.table.name, ": there is no symbol column in which to find ",
                   excerpt(options_->symbol), "; leave data.symbol (--symbol) out");
    }
    TimeReader::Rules rules{.format = conventions_.time_format,
                            .clock_digits = layout().clock_digits,
                            .times_repeat = layout().has_trades || roles[Role::kPublisher]};
    if (!options_->timezone.empty()) {
      ML_ASSIGN_OR_RETURN(rules.zone, load_zone(options_->timezone));
    }
    TimeReader times(rules);
    const std::size_t first = records_.size();
    records_.extras.resize(
        std::max(records_.extras.size(), layout().extra.size() + layout().unused.size()));
    // A bad row may be of a symbol that the user will not choose.
    const bool stops = options_->on_bad_row == OnBadRow::kError && !has_symbols_;
    ML_RETURN_IF_ERROR(sheet.table.scan([&](const Row& row) {
      add_row(row, {.table = index, .number = row.number}, times);
      return !stops || findings_->bad.count == 0;
    }));
    records_.each_column([&](auto& column) {
      if constexpr (std::is_same_v<decltype(column), Records::Values&>) {
        column.resize(records_.size(), kNoValue);
      }
    });
    if (!sort_by_time(records_, first)) {
      findings_->warn("the rows were not in order of time, and have been sorted");
    }
    return ok();
  }

  void expect(std::size_t rows) { records_.try_to_reserve(rows); }

  Result<Records> finish(std::string_view name) && {
    ML_RETURN_IF_ERROR(symbols_.finish(name, *findings_));
    records_.contract_names = contracts_.texts();
    return std::move(records_);
  }

 private:
  const Layout& layout() const { return sheet_->layout; }

  static bool is_no_price(std::string_view cell) { return is_missing(cell) || cell == kNoInteger; }

  // A holiday, or a note under the table. What starts like a time but is none may be a broken row.
  bool has_no_prices(const Row& row) const {
    const std::string_view close = row[layout().prices.back()];
    if (starts_with_digit(close) && close.size() < kNoInteger.size()) return false;
    const auto every_price = [&](auto test) {
      return std::ranges::all_of(layout().prices, [&](std::size_t at) { return test(row[at]); });
    };
    const std::string_view time = row[layout().time];
    if (starts_with_digit(time)) {
      return every_price(is_no_price) && (looks_like_time(time) || is_number(time));
    }
    if (every_price(is_no_price)) return true;
    return every_price([](std::string_view cell) { return !is_number(cell); }) &&
           !looks_like_time(time);
  }

  void add_row(const Row& row, Place place, TimeReader& times) {
    const Column action = layout().roles[Role::kAction];
    if (action && row[*action] != "T") return;
    const std::size_t width = sheet_->table.header.size();
    const bool fits = row.cells.size() >= width &&
                      std::all_of(row.cells.begin() + width, row.cells.end(), is_missing);
    const bool is_priced = !has_no_prices(row);
    // Notes and broken rows name no symbol.
    if (has_symbols_ && fits && (is_priced || looks_like_time(row[layout().time])) &&
        !symbols_.takes(layout().roles, row)) {
      return;
    }
    if (!is_priced) {
      findings_->no_prices.add(place);
    } else if (!fits) {
      findings_->bad.add(place, concat("the row has ", counted(std::ssize(row.cells), "cell"),
                                       " and the table has ", counted(width, "column")));
    } else if (const Status status = add_record(row, place, times); !status.ok()) {
      findings_->bad.add(place, message_of(status));
    }
  }

  Status no_number(const Row& row, std::size_t column) const {
    const std::string name = excerpt(sheet_->table.header[column]);
    if (is_no_price(row[column])) return fault("column ", name, " has no value");
    return fault(excerpt(row[column]), " in column ", name, " is not a number with a decimal ",
                 conventions_.decimal == '.' ? "point" : "comma");
  }

  // These two give NaN for what is no number.
  double number_in(std::string_view cell) const {
    const double simple = parse_simple_number(cell, conventions_.decimal);
    return std::isnan(simple) ? parse_number(cell, conventions_.decimal).value_or(kNoValue)
                              : simple;
  }

  double price_in(std::string_view cell) const {
    const double price = number_in(cell);
    // 110'165 is a bond's price in 32nds more often than a Swiss one in thousands.
    const bool like_bond = cell.size() > 4 && cell[cell.size() - 4] == '\'';
    if (like_bond || (price > 9e18 && is_no_price(cell))) return kNoValue;
    return layout().price_divisor == 1 ? price : price / layout().price_divisor;
  }

  Status read_bar(const Row& row, TimeReader& times, Bar& bar) const {
    const Column clock = layout().roles[Role::kClock];
    const std::string_view time = row[layout().time];
    ML_ASSIGN_OR_RETURN(bar.time_ns, clock ? times.read(time, row[*clock]) : times.read(time));
    const std::array prices = {&bar.open, &bar.high, &bar.low, &bar.close};
    for (std::size_t at = 0; at < prices.size(); ++at) {
      *prices[at] = price_in(row[layout().prices[at]]);
      if (std::isnan(*prices[at])) return no_number(row, layout().prices[at]);
    }
    if (const Column column = layout().roles[Role::kVolume]) {
      bar.volume = number_in(row[*column]);
      if (std::isnan(bar.volume) && !is_missing(row[*column])) return no_number(row, *column);
    }
    return ok();
  }

  Status add_record(const Row& row, Place place, TimeReader& times) {
    const Roles& roles = layout().roles;
    Bar bar;
    ML_RETURN_IF_ERROR(read_bar(row, times, bar));
    const auto quantity = [&](std::size_t at) {
      return parse_quantity(row[at], conventions_.decimal);
    };
    for (const std::size_t column : layout().extra) {
      if (!quantity(column) && !is_missing(row[column])) return no_number(row, column);
    }
    const Column adjusted = options_->adjust ? roles[Role::kAdjustedClose] : std::nullopt;
    const double adjusted_close = adjusted ? price_in(row[*adjusted]) : kNoValue;
    if (adjusted && !(adjusted_close > 0) && !is_missing(row[*adjusted]) && bar.close > 0) {
      return fault("the adjusted close ", excerpt(row[*adjusted]),
                   " is no price (data.adjust=false leaves the column out)");
    }

    const auto append = [&](Records::Values& values, double value) {
      values.resize(records_.size(), kNoValue);  // for the files before, which had no such column
      values.push_back(value);
    };
    if (adjusted) append(records_.adjusted_closes, adjusted_close);
    if (const Column at = roles[Role::kQuoteVolume]) {
      append(records_.quote_volumes, quantity(*at).value_or(kNoValue));
    }
    if (const Column at = roles[Role::kContract])
      append(records_.contracts, contracts_.of(row[*at]));
    if (const Column at = roles[Role::kPublisher]) {
      append(records_.publishers, publishers_.of(row[*at]));
    }
    auto extras = records_.extras.begin();
    for (const std::vector<std::size_t>* columns : {&layout().extra, &layout().unused}) {
      for (const std::size_t at : *columns) append(*extras++, quantity(at).value_or(kNoValue));
    }
    if (std::isnan(bar.volume)) {
      bar.volume = 0;
      findings_->no_volume.add(place);
    }
    records_.bars.push_back(bar);
    records_.places.push_back(place);
    return is_ordinary(bar) ? ok() : mend_or_refuse(records_.bars.back());
  }

  Conventions conventions_;
  const DataOptions* options_;
  Findings* findings_;
  const Sheet* sheet_ = nullptr;
  bool has_symbols_ = false;
  SymbolFilter symbols_;
  Numbering contracts_;
  Numbering publishers_;
  Records records_;
};

}  // namespace

Result<Records> parse_rows(std::span<const Sheet> sheets, const Conventions& conventions,
                           const DataOptions& options, Findings& findings) {
  Parser parser(conventions, options, findings);
  std::int64_t rows = 0;
  for (const Sheet& sheet : sheets) rows += sheet.table.expected_rows;
  if (options.symbol.empty()) parser.expect(rows + rows / 4);

  for (std::int64_t index = 0; index < std::ssize(sheets); ++index) {
    ML_RETURN_IF_ERROR(parser.add(sheets[index], index));
  }
  ML_ASSIGN_OR_RETURN(Records records, std::move(parser).finish(sheets.front().table.name));
  if (sheets.size() > 1) sort_by_time(records, 0);
  return records;
}

}  // namespace ml::data
