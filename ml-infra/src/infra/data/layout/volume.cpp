// Which column stands for the volume.
#include <algorithm>
#include <utility>

#include "infra/data/cells/messages.hpp"
#include "infra/data/cells/numbers.hpp"
#include "infra/data/layout/layout.hpp"

namespace ml::data {
namespace {

bool has_traded(const Sample& sample, Column column) {
  for (std::size_t row = 0; column && row < sample.size(); ++row) {
    if (sample.number(row, *column).value_or(0) != 0) return true;
  }
  return false;
}

// A broker's way to say that quotes have none.
bool is_minus_one_throughout(const Sample& sample, std::size_t column) {
  const auto is_minus_one = [](std::string_view cell) { return parse_number(cell, '.') == -1; };
  return sample.values(column).size() > 1 &&
         std::ranges::all_of(sample.values(column), is_minus_one);
}

// Whether the name ends in the currency with which the symbol begins, as in EURUSD's "Volume EUR".
bool names_base(const Table& table, const Sample& sample, const Roles& roles, std::size_t column) {
  const Column symbol = roles[Role::kSymbol];
  const std::string pair = symbol && sample.size() > 0 ? plain_name(sample.cell(0, *symbol)) : "";
  return pair.size() >= 6 && plain_name(table.header[column]).ends_with(pair.substr(0, 3));
}

// A turnover may also be a share of the units in issue, and is then always small.
bool is_money(const Sample& sample, std::size_t money, std::size_t close) {
  for (std::size_t row = 0; row < sample.size(); ++row) {
    if (sample.number(row, money).value_or(0) >
        std::max(100.0, sample.number(row, close).value_or(0)))
      return true;
  }
  return false;
}

}  // namespace

void choose_volume(const Table& table, const Sample& sample, bool is_given, Layout& layout,
                   Findings& findings) {
  const auto take = [&](Role role) { return std::exchange(layout.roles[role], std::nullopt); };
  const Column ticks = take(Role::kTickVolume);
  const Column lots = take(Role::kLots);
  const Column up = take(Role::kUpVolume);
  const Column down = take(Role::kDownVolume);
  const Column size = take(Role::kSize);
  if (is_given) return;

  Column& volume = layout.roles[Role::kVolume];
  if (volume && is_minus_one_throughout(sample, *volume)) volume = std::nullopt;
  // An amount may be in either unit, and a size may be a firm's.
  if (!volume && size && plain_name(table.header[*size]).starts_with('q')) volume = size;
  const std::size_t close = layout.prices.back();
  Column& money = layout.roles[Role::kQuoteVolume];
  if (!volume && money && names_base(table, sample, layout.roles, *money))
    volume = take(Role::kQuoteVolume);
  if (up && down && !has_traded(sample, volume) && !follows_price(sample, *up, close)) {
    volume = up;
    layout.roles[Role::kDownVolume] = down;
  } else if (!volume && money && is_money(sample, *money, close)) {
    const std::string& name = table.header[*money];
    volume = take(Role::kQuoteVolume);
    layout.volume_from = Role::kQuoteVolume;
    findings.decide("volume", concat(excerpt(name), " is money, and is divided by the close"));
  } else if (!volume && lots) {
    volume = lots;
    layout.volume_from = Role::kLots;
    findings.warn(
        "the volume is in lots of an unknown size, so it caps no order; if a lot is one unit, name "
        "the column in data.columns.volume");
  } else if (ticks && !has_traded(sample, volume)) {
    volume = ticks;
    layout.volume_from = Role::kTickVolume;
    findings.warn("there is no traded volume, so the count of ticks stands for it");
  } else if (!volume) {
    findings.warn("there is no volume in units of the instrument, so it is 0");
  }
}

}  // namespace ml::data
