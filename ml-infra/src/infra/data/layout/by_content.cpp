// Roles from the values, for a table without names: a time, then the prices, then a volume.
#include <cmath>

#include <ml/base/market/data/bars.hpp>

#include "infra/data/cells/numbers.hpp"
#include "infra/data/cells/times.hpp"
#include "infra/data/layout/layout.hpp"
#include "infra/text/strings.hpp"

namespace ml::data {
namespace {

// The share of rows at which `holds` does, given both columns' numbers.
template <class Test>
double share_where(const Sample& sample, std::size_t first, std::size_t second, Test holds) {
  double rows = 0;
  double passed = 0;
  for (std::size_t row = 0; row < sample.size(); ++row) {
    const std::optional<double> a = sample.number(row, first);
    const std::optional<double> b = sample.number(row, second);
    if (!a || !b) continue;
    ++rows;
    if (holds(*a, *b)) ++passed;
  }
  return rows > 0 ? passed / rows : 0;
}

// Finds the high and the low among four columns. Of the other two the open comes first. Where flat
// bars leave a choice, the usual order wins.
void find_prices(const Sample& sample, const Columns& numbers, Roles& roles) {
  constexpr std::array<std::array<int, 4>, 5> kOrders = {
      {{0, 1, 2, 3}, {0, 2, 3, 1}, {2, 1, 0, 3}, {2, 0, 1, 3}, {0, 2, 1, 3}}};
  double best = 0.8;
  for (const std::array<int, 4>& order : kOrders) {
    const std::size_t high = numbers[order[1]];
    const std::size_t low = numbers[order[2]];
    double fit = 1;
    for (const int end : {order[0], order[3]}) {
      fit = std::min({fit, share_where(sample, high, numbers[end], std::greater_equal()),
                      share_where(sample, low, numbers[end], std::less_equal())});
    }
    const auto is_near = [](double a, double b) { return a <= 3 * b; };
    if (fit <= best || share_where(sample, high, low, is_near) < 0.5) continue;
    best = fit;
    for (std::size_t at = 0; at < order.size(); ++at) roles[kPriceRoles[at]] = numbers[order[at]];
  }
}

// Whether the first column is the second times the price, as a turnover is.
bool is_turnover_of(const Sample& sample, std::size_t money, std::size_t units, std::size_t close) {
  std::size_t fitting = 0;
  for (std::size_t row = 0; row < sample.size(); ++row) {
    const double price = sample.number(row, close).value_or(0);
    const double value = price * sample.number(row, units).value_or(0);
    const bool is_near = std::abs(sample.number(row, money).value_or(0) - value) < 0.05 * value;
    if (is_near && std::abs(price - 1) > 0.2) ++fitting;
  }
  return 2 * fitting > sample.size();
}

// Among the columns after the prices.
Column find_volume(const Sample& sample, std::span<const std::size_t> columns, std::size_t close,
                   Findings& findings) {
  for (std::size_t at = 0; at < columns.size(); ++at) {
    if (follows_price(sample, columns[at], close)) {
      findings.warn("column ", columns[at] + 1, " follows the price, so it is not the volume; ",
                    "if it is an adjusted close, say so with data.columns.adjusted_close");
      continue;
    }
    const bool is_money =
        at + 1 < columns.size() && is_turnover_of(sample, columns[at], columns[at + 1], close);
    return columns[is_money ? at + 1 : at];
  }
  return std::nullopt;
}

bool is_word(std::string_view cell) { return !is_number(cell) && !looks_like_time(cell); }

// Digits alone may be a price, unless one has a leading zero or the date repeats.
bool is_clock_after_date(const Sample& sample, std::size_t column) {
  if (!holds_bare_dates(sample, column - 1) || !holds_clocks(sample, column)) return false;
  if (sample.size() > 1 && sample.cell(0, column - 1) == sample.cell(1, column - 1)) return true;
  return std::ranges::any_of(sample.values(column), [](std::string_view cell) {
    return !is_digits(cell) || cell.starts_with('0');
  });
}

}  // namespace

// An average price, an adjusted close or an ask: its ratio to the close barely moves. An average is
// 0 where nothing traded, and else is near the close, as the odd contract of a thin market is not.
bool follows_price(const Sample& sample, std::size_t column, std::size_t close) {
  std::vector<double> values;
  std::vector<double> ratios;
  bool has_zeros = false;
  for (std::size_t row = 0; row < sample.size(); ++row) {
    const std::optional<double> value = sample.number(row, column);
    const std::optional<double> price = sample.number(row, close);
    has_zeros = has_zeros || value == 0;
    if (!value || !price || *value == 0) continue;
    values.push_back(*value);
    ratios.push_back(*value / *price);
  }
  std::size_t steady = 0;
  for (std::size_t at = 0; at < ratios.size(); ++at) {
    const bool is_near = ratios[at] > (has_zeros ? 0.8 : 0) && ratios[at] < 1.2;
    if (is_near && (at == 0 || std::abs((ratios[at] / ratios[at - 1]) - 1) < 0.1)) ++steady;
  }
  const bool is_constant =
      values.size() > 1 && std::ranges::adjacent_find(values, std::not_equal_to()) == values.end();
  return !is_constant && 10 * steady > 9 * ratios.size();
}

bool is_date(std::string_view cell) { return !is_number(cell) && looks_like_time(cell); }

bool may_be_serial_number(const Table& table, const Sample& sample, std::size_t column) {
  const std::optional<std::int64_t> epoch_ns = parse_epoch(sample.cell(0, column));
  for (std::size_t other = column + 1; epoch_ns && other < table.header.size(); ++other) {
    const std::optional<WrittenTime> time = scan_time(sample.cell(0, other));
    if (!time || !sample.mostly(other, is_date)) continue;
    const auto is_near = [&](TimeFormat order) {
      const std::optional<std::int64_t> day = time->date.days(order);
      return day && std::abs(*day - *epoch_ns / kNanosPerDay) <= 2;
    };
    return std::ranges::none_of(kDateOrders, is_near);
  }
  return false;
}

bool holds_clocks(const Sample& sample, std::size_t column) {
  return sample.mostly(column, [](std::string_view cell) {
    if (!is_digits(cell)) return scan_clock(cell).has_value();
    // With milliseconds, 9:30 is 93000000, and 10:00 could pass for an epoch of 1973.
    if (cell.size() == 8) return !looks_like_time(cell);
    return cell.size() <= 6 || scan_clock(cell).has_value();
  });
}

bool holds_bare_dates(const Sample& sample, std::size_t column) {
  return sample.mostly(column, [](std::string_view cell) {
    const std::optional<WrittenTime> time = scan_time(cell);
    return time ? time->clock.nanos == 0 && !parse_epoch(cell)
                : is_digits(cell) && cell.size() == 5;
  });
}

Roles roles_by_content(const Table& table, const Sample& sample, Findings& findings) {
  const std::size_t width = table.header.size();
  Roles roles;
  std::size_t at = 0;
  for (; at < width && !sample.mostly(at, looks_like_time); ++at) {
    if (!roles[Role::kSymbol] && sample.mostly(at, is_word)) roles[Role::kSymbol] = at;
  }
  if (at == width) return {};
  if (!may_be_serial_number(table, sample, at)) roles[Role::kTime] = at;
  ++at;
  if (at < width && is_clock_after_date(sample, at)) roles[Role::kClock] = at++;
  for (; at < width && !sample.mostly(at, is_number); ++at) {
    if (!roles[Role::kSymbol] && sample.mostly(at, is_word)) roles[Role::kSymbol] = at;
  }
  Columns numbers;
  for (; at < width && sample.mostly(at, is_number); ++at) numbers.push_back(at);

  const std::size_t prices = numbers.size() >= 4 ? 4 : 1;
  if (prices == 4) find_prices(sample, numbers, roles);
  if (numbers.size() == 1 || numbers.size() == 2) roles[Role::kClose] = numbers[0];
  if (const Column close = roles[Role::kClose]) {
    roles[Role::kVolume] =
        find_volume(sample, std::span(numbers).subspan(prices), *close, findings);
  }
  return roles;
}

}  // namespace ml::data
