#include "infra/data/series/row_parser.hpp"

#include <cmath>

#include "infra/data/cells/messages.hpp"
#include "infra/data/cells/numbers.hpp"
#include "infra/text/strings.hpp"

namespace ml::data {
namespace {

// How a feed of whole prices says that there is none.
constexpr std::string_view kNoInteger = "9223372036854775807";

// NaN for a cell of text, and for what may be kNoInteger.
double typed_price(const Row& row, std::size_t column) {
  const double price = row.typed_number(column);
  return price == static_cast<double>(INT64_MAX) ? kNoValue : price;
}

// A quick test that nearly every bar passes. why_impossible() checks the others.
bool is_ordinary(const Bar& bar) {
  return bar.low > 0 && bar.low <= bar.open && bar.low <= bar.close && bar.open <= bar.high &&
         bar.close <= bar.high && bar.high < HUGE_VAL && bar.volume >= 0;
}

// Some sources take the open or the close at another moment than the range, and prices that were
// adjusted one by one differ by rounding. Says whether it was more than that.
bool widen_range(Bar& bar) {
  constexpr double kRounding = 1e-12;
  constexpr double kMaxOutside = 0.02;
  const auto [body_low, body_high] = std::minmax({bar.open, bar.close});
  const double outside = std::max((body_high / bar.high) - 1, 1 - (body_low / bar.low));
  if (bar.low <= 0 || bar.high < bar.low || !(outside <= kMaxOutside)) return false;
  bar.high = std::max(bar.high, body_high);
  bar.low = std::min(bar.low, body_low);
  return outside > kRounding;
}

// 2, 2:1, 2/1 or 2-for-1. NaN for anything else.
double split_ratio(const Row& row, std::size_t column, char decimal) {
  if (const double typed = row.typed_number(column); !std::isnan(typed)) return typed;
  const std::string_view cell = row[column];
  const auto number = [decimal](std::string_view text) {
    return parse_number(trim(text), decimal).value_or(kNoValue);
  };
  for (const std::string_view mark : {":", "/", "-for-", "for"}) {
    const std::size_t at = cell.find(mark);
    if (at != kNowhere) return number(cell.substr(0, at)) / number(cell.substr(at + mark.size()));
  }
  return number(cell);
}

bool has_further_values(const Layout& layout) {
  const Roles& roles = layout.roles;
  return roles[Role::kAdjustedClose] || roles[Role::kQuoteVolume] || roles[Role::kContract] ||
         roles[Role::kPublisher] || roles[Role::kSplit] || roles[Role::kDownVolume] ||
         layout.volume_from == Role::kQuoteVolume || !layout.extra.empty() ||
         !layout.unused.empty();
}

class RowParser {
 public:
  RowParser(const RowRules& rules, ParsedRows& parsed) : rules_(rules), parsed_(&parsed) {}

  Status add(const RowScan& scan) {
    Records& records = parsed_->records;
    records.extras.resize(layout().extra.size() + layout().unused.size());
    ML_RETURN_IF_ERROR(scan([&](const Row& row) {
      add_row(row, {.table = rules_.index, .number = row.number});
      return !rules_.stop_at(*parsed_);
    }));
    records.each_column([&](auto& column) {
      if constexpr (std::is_same_v<decltype(column), Records::Values&>) {
        column.resize(records.size(), kNoValue);
      }
    });
    return ok();
  }

 private:
  const Layout& layout() const { return rules_.input->layout; }

  static bool is_no_price(std::string_view cell) { return is_missing(cell) || cell == kNoInteger; }

  // A holiday, or a note under the table. What starts like a time but is none may be a broken row.
  bool has_no_prices(const Row& row) const {
    if (!std::isnan(typed_price(row, layout().prices.back()))) return false;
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

  void add_row(const Row& row, Place place) {
    const Column action = layout().roles[Role::kAction];
    if (action && row[*action] != "T") return;
    const std::size_t width = rules_.input->table.header.size();
    const bool fits = row.cells.size() >= width &&
                      std::all_of(row.cells.begin() + width, row.cells.end(), is_missing);
    const bool is_priced = !has_no_prices(row);
    // Notes and broken rows name no symbol.
    if (has_symbols_ && fits && (is_priced || looks_like_time(row[layout().time])) &&
        !parsed_->symbols.takes(layout().roles, row)) {
      return;
    }
    if (!is_priced) {
      parsed_->findings.no_prices.add(place);
    } else if (!fits) {
      parsed_->findings.bad.add(place,
                                concat("the row has ", counted(std::ssize(row.cells), "cell"),
                                       " and the table has ", counted(width, "column")));
    } else if (const Status status = add_record(row, place); !status.ok()) {
      parsed_->findings.bad.add(place, message_of(status));
    }
  }

  Status no_number(const Row& row, std::size_t column) const {
    const std::string name = excerpt(rules_.input->table.header[column]);
    if (is_no_price(row[column])) return fault("column ", name, " has no value");
    return fault(excerpt(row[column]), " in column ", name, " is not a number with a decimal ",
                 rules_.decimal == '.' ? "point" : "comma");
  }

  // These two give NaN for what is no number.
  double number_in(const Row& row, std::size_t column) const {
    if (const double typed = row.typed_number(column); !std::isnan(typed)) return typed;
    const std::string_view cell = row[column];
    const double simple = parse_simple_number(cell, rules_.decimal);
    return std::isnan(simple) ? parse_number(cell, rules_.decimal).value_or(kNoValue) : simple;
  }

  double price_in(const Row& row, std::size_t column) const {
    double price = typed_price(row, column);
    if (std::isnan(price)) price = parse_simple_number(row.cells[column], rules_.decimal);
    if (std::isnan(price)) {
      const std::string_view cell = row[column];
      // 110'165 is a bond's price in 32nds more often than a Swiss one in thousands.
      const bool like_bond = cell.size() > 4 && cell[cell.size() - 4] == '\'';
      if (like_bond || cell == kNoInteger) return kNoValue;
      price = parse_number(cell, rules_.decimal).value_or(kNoValue);
    }
    return layout().price_divisor == 1 ? price : price / layout().price_divisor;
  }

  Status read_bar(const Row& row, Bar& bar) const {
    ML_ASSIGN_OR_RETURN(bar.time_ns, read_time(row, layout(), parsed_->times));
    const std::array prices = {&bar.open, &bar.high, &bar.low, &bar.close};
    for (std::size_t at = 0; at < prices.size(); ++at) {
      *prices[at] = price_in(row, layout().prices[at]);
      if (std::isnan(*prices[at])) return no_number(row, layout().prices[at]);
    }
    if (const Column column = layout().roles[Role::kVolume]) {
      bar.volume = number_in(row, *column);
      if (std::isnan(bar.volume) && !is_missing(row[*column])) return no_number(row, *column);
    }
    return ok();
  }

  Status complete_volume(const Row& row, Bar& bar) const {
    if (const Column down = layout().roles[Role::kDownVolume]) {
      const double part = number_in(row, *down);
      if (std::isnan(part) && !is_missing(row[*down])) return no_number(row, *down);
      if (!std::isnan(part)) bar.volume = std::isnan(bar.volume) ? part : bar.volume + part;
    }
    if (layout().volume_from == Role::kQuoteVolume && bar.close > 0) bar.volume /= bar.close;
    return ok();
  }

  // What the record has beside its bar.
  Status add_further_values(const Row& row, const Bar& bar) {
    Records& records = parsed_->records;
    const Roles& roles = layout().roles;
    const auto quantity = [&](std::size_t at) { return row.quantity(at, rules_.decimal); };
    for (const std::size_t column : layout().extra) {
      if (!quantity(column) && !is_missing(row[column])) return no_number(row, column);
    }
    const Column adjusted = rules_.options->adjust ? roles[Role::kAdjustedClose] : std::nullopt;
    const double adjusted_close = adjusted ? price_in(row, *adjusted) : kNoValue;
    if (adjusted && !(adjusted_close > 0) && !is_missing(row[*adjusted]) && bar.close > 0) {
      return fault("the adjusted close ", excerpt(row[*adjusted]),
                   " is no price (data.adjust=false leaves the column out)");
    }

    const auto append = [&](Records::Values& values, double value) {
      values.resize(records.size(), kNoValue);  // for the files before, which had no such column
      values.push_back(value);
    };
    if (adjusted) append(records.adjusted_closes, adjusted_close);
    if (const Column at = roles[Role::kQuoteVolume]) {
      append(records.quote_volumes, quantity(*at).value_or(kNoValue));
    }
    if (const Column at = roles[Role::kSplit])
      append(records.splits, split_ratio(row, *at, rules_.decimal));
    if (const Column at = roles[Role::kContract])
      append(records.contracts, parsed_->contracts.of(row[*at]));
    if (const Column at = roles[Role::kPublisher]) {
      append(records.publishers, parsed_->publishers.of(row[*at]));
    }
    auto extras = records.extras.begin();
    for (const std::vector<std::size_t>* columns : {&layout().extra, &layout().unused}) {
      for (const std::size_t at : *columns) append(*extras++, quantity(at).value_or(kNoValue));
    }
    return ok();
  }

  // The row has a cell for each column.
  Status add_record(const Row& row, Place place) {
    Bar bar;
    ML_RETURN_IF_ERROR(read_bar(row, bar));
    if (has_further_values_) {
      ML_RETURN_IF_ERROR(complete_volume(row, bar));
      ML_RETURN_IF_ERROR(add_further_values(row, bar));
    }
    if (std::isnan(bar.volume)) {
      bar.volume = 0;
      parsed_->findings.no_volume.add(place);
    }
    Bar& kept = parsed_->records.bars.emplace_back(bar);
    parsed_->records.places.push_back(place);
    if (is_ordinary(bar)) return ok();
    if (widen_range(kept)) parsed_->findings.widened.add(place);
    const std::optional<std::string> why = why_impossible(kept);
    return why ? fault(*why) : ok();
  }

  RowRules rules_;
  ParsedRows* parsed_;
  bool has_symbols_ = rules_.has_symbols();
  bool has_further_values_ = has_further_values(layout());
};

}  // namespace

double Numbering::of(std::string_view text) {
  auto known = numbers_.find(text);
  if (known == numbers_.end()) {
    known = numbers_.emplace(text, texts_.size()).first;
    texts_.emplace_back(text);
  }
  return known->second;
}

void Numbering::append(const Numbering& later, Records::Values& numbers) {
  std::vector<double> own;
  own.reserve(later.texts_.size());
  for (const std::string& text : later.texts_) own.push_back(of(text));
  for (double& number : numbers) number = own[static_cast<std::size_t>(number)];
}

bool ParsedRows::append(ParsedRows later) {
  if (!symbols.agrees_with(later.symbols) || !times.append(later.times)) return false;
  symbols.append(later.symbols);
  contracts.append(later.contracts, later.records.contracts);
  publishers.append(later.publishers, later.records.publishers);
  records.append(later.records);
  findings.no_prices.append(later.findings.no_prices);
  findings.no_volume.append(later.findings.no_volume);
  findings.widened.append(later.findings.widened);
  findings.bad.append(later.findings.bad);
  return true;
}

Status parse_block(const RowScan& scan, const RowRules& rules, ParsedRows& parsed) {
  return RowParser(rules, parsed).add(scan);
}

}  // namespace ml::data
