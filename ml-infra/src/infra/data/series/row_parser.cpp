#include "infra/data/series/row_parser.hpp"

#include <cmath>

#include <ml/base/market/data/quotes.hpp>

#include "infra/data/cells/messages.hpp"
#include "infra/data/cells/numbers.hpp"
#include "infra/data/series/row_numbers.hpp"
#include "infra/text/strings.hpp"

namespace ml::data {
namespace {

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
    const bool fits = numbers_.fits(row);
    const bool is_priced = !has_no_prices(row);
    // Notes and broken rows name no symbol.
    if (has_symbols_ && fits && (is_priced || looks_like_time(row[layout().time])) &&
        !parsed_->symbols.takes(layout().roles, row)) {
      return;
    }
    if (!is_priced) {
      if (!layout().has_quotes) parsed_->findings.no_prices.add(place);
    } else if (!fits) {
      parsed_->findings.bad.add(place, message_of(numbers_.misfit(row)));
    } else if (const Status status = add_record(row, place); !status.ok()) {
      parsed_->findings.bad.add(place, message_of(status));
    }
  }

  Status read_bar(const Row& row, Bar& bar) const {
    ML_ASSIGN_OR_RETURN(bar.time_ns, read_time(row, layout(), parsed_->times));
    const std::array prices = {&bar.open, &bar.high, &bar.low, &bar.close};
    for (std::size_t at = 0; at < prices.size(); ++at) {
      *prices[at] = numbers_.price(row, layout().prices[at]);
      if (!std::isnan(*prices[at])) continue;
      if (!layout().has_only_quotes() || !is_no_price(row[layout().prices[at]]))
        return numbers_.no_number(row, layout().prices[at]);
    }
    if (const Column column = layout().roles[Role::kVolume]) {
      bar.volume = numbers_.number(row, *column);
      if (std::isnan(bar.volume) && !is_missing(row[*column]))
        return numbers_.no_number(row, *column);
    }
    return ok();
  }

  Status complete_volume(const Row& row, Bar& bar) const {
    if (const Column down = layout().roles[Role::kDownVolume]) {
      const double part = numbers_.number(row, *down);
      if (std::isnan(part) && !is_missing(row[*down])) return numbers_.no_number(row, *down);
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
      if (!quantity(column) && !is_missing(row[column])) return numbers_.no_number(row, column);
    }
    const Column adjusted = rules_.options->adjust ? roles[Role::kAdjustedClose] : std::nullopt;
    const double adjusted_close = adjusted ? numbers_.price(row, *adjusted) : kNoValue;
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
    if (layout().has_only_quotes()) {
      const BestQuote quote{bar.open, bar.close};
      if (quote.state() != QuoteState::kValid) return ok();  // counted with the spreads
      bar.open = bar.high = bar.low = bar.close = quote.mid();
    }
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
  RowNumbers numbers_{rules_.input, rules_.decimal};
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
