#include "infra/data/series/parse_rows.hpp"

#include <map>

#include "infra/data/cells/numbers.hpp"
#include "infra/data/cells/times.hpp"
#include "infra/data/series/symbol_filter.hpp"
#include "infra/data/series/tidy.hpp"
#include "infra/data/text.hpp"

namespace ml::data {
namespace {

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

// Prices that were adjusted one by one can put the close a rounding error outside the bar.
void mend_rounding(Bar& bar) {
  constexpr double kRounding = 1e-12;
  const auto [least, most] = std::minmax(bar.open, bar.close);
  if (most > bar.high && most < bar.high * (1 + kRounding)) bar.high = most;
  if (least < bar.low && least > bar.low * (1 - kRounding)) bar.low = least;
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
    const bool has_symbols = roles[Role::kSymbol] || roles[Role::kContract];
    if (!options_->symbol.empty() && !has_symbols && !roles.are_of_one_symbol) {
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
    const bool stops = options_->on_bad_row == OnBadRow::kError && !has_symbols;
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

  void reserve(std::size_t rows) {
    records_.bars.reserve(rows);
    records_.places.reserve(rows);
  }

  Result<Records> finish(std::string_view name) && {
    ML_RETURN_IF_ERROR(symbols_.finish(name, *findings_));
    sort_by_time(records_, 0);
    records_.contract_names = contracts_.texts();
    return std::move(records_);
  }

 private:
  const Layout& layout() const { return sheet_->layout; }

  static bool is_no_price(std::string_view cell) {
    return is_missing(cell) || cell == "9223372036854775807";  // how a feed of integers says none
  }

  // A holiday, or a note under the table. What starts like a time but is none may be a broken row.
  bool has_no_prices(const Row& row) const {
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
    if (fits && (is_priced || looks_like_time(row[layout().time])) &&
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

  std::optional<double> price_in(std::string_view cell) const {
    // 110'165 is a bond's price in 32nds more often than a Swiss one in thousands.
    if (cell.size() > 4 && cell[cell.size() - 4] == '\'') return std::nullopt;
    const std::optional<double> price = parse_number(cell, conventions_.decimal);
    if (!price || (*price > 9e18 && is_no_price(cell))) return std::nullopt;
    return *price / layout().price_divisor;
  }

  Result<Bar> bar_in(const Row& row, TimeReader& times) const {
    const Column clock = layout().roles[Role::kClock];
    Bar bar;
    ML_ASSIGN_OR_RETURN(bar.time_ns, times.read(row[layout().time],
                                                clock ? std::optional(row[*clock]) : std::nullopt));
    const std::array prices = {&bar.open, &bar.high, &bar.low, &bar.close};
    for (std::size_t at = 0; at < prices.size(); ++at) {
      const std::optional<double> price = price_in(row[layout().prices[at]]);
      if (!price) return no_number(row, layout().prices[at]);
      *prices[at] = *price;
    }
    if (const Column column = layout().roles[Role::kVolume]; column && !is_missing(row[*column])) {
      const std::optional<double> volume = parse_number(row[*column], conventions_.decimal);
      if (!volume) return no_number(row, *column);
      bar.volume = *volume;
    }
    mend_rounding(bar);
    return bar;
  }

  Status add_record(const Row& row, Place place, TimeReader& times) {
    const Roles& roles = layout().roles;
    ML_ASSIGN_OR_RETURN(const Bar bar, bar_in(row, times));
    const auto quantity = [&](std::size_t at) {
      return parse_quantity(row[at], conventions_.decimal);
    };
    for (const std::size_t column : layout().extra) {
      if (!quantity(column) && !is_missing(row[column])) return no_number(row, column);
    }
    const Column adjusted = options_->adjust ? roles[Role::kAdjustedClose] : std::nullopt;
    const double adjusted_close = adjusted ? price_in(row[*adjusted]).value_or(kNoValue) : kNoValue;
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
    records_.bars.push_back(bar);
    records_.places.push_back(place);

    if (const Column at = roles[Role::kVolume]; at && is_missing(row[*at])) {
      findings_->no_volume.add(place);
    }
    const std::optional<std::string> why = why_impossible(bar);
    return why ? fault(*why) : ok();
  }

  Conventions conventions_;
  const DataOptions* options_;
  Findings* findings_;
  const Sheet* sheet_ = nullptr;
  SymbolFilter symbols_;
  Numbering contracts_;
  Numbering publishers_;
  Records records_;
};

}  // namespace

Result<Records> parse_rows(std::span<const Sheet> sheets, const Conventions& conventions,
                           const DataOptions& options, Findings& findings) {
  Parser parser(conventions, options, findings);
  // Growing holds the bars twice for a moment, while room that is never written costs no memory.
  constexpr std::int64_t kMostReserved = 1 << 27;
  std::int64_t rows = 0;
  for (const Sheet& sheet : sheets) rows += sheet.table.expected_rows;
  if (options.symbol.empty()) parser.reserve(std::min(rows + rows / 4, kMostReserved));

  for (std::int64_t index = 0; index < std::ssize(sheets); ++index) {
    ML_RETURN_IF_ERROR(parser.add(sheets[index], index));
  }
  return std::move(parser).finish(sheets.front().table.name);
}

}  // namespace ml::data
