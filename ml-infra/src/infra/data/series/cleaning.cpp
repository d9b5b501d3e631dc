#include "infra/data/series/cleaning.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "infra/data/cells/messages.hpp"
#include "infra/data/series/elapsed.hpp"

namespace ml::data {
namespace {

bool same_value(const Records::Values& values, std::size_t a, std::size_t b) {
  return values.empty() || values[a] == values[b] ||
         (std::isnan(values[a]) && std::isnan(values[b]));
}

// The busiest publisher gives the open and the close.
Bar joined(const Bar& bar, const Bar& other, double max_volume) {
  const Bar& busier = other.volume > max_volume ? other : bar;
  return {.time_ns = bar.time_ns,
          .open = busier.open,
          .high = std::max(bar.high, other.high),
          .low = std::min(bar.low, other.low),
          .close = busier.close,
          .volume = bar.volume + other.volume};
}

// Merges the records from `first` to `end`, of one time, into the first. False if they disagree.
bool merge_one_time(Records& records, std::size_t first, std::size_t end, std::size_t extras,
                    Findings& findings) {
  std::map<double, std::size_t> publishers;  // and the first record of each
  RowCount repeated = findings.repeated;
  for (std::size_t at = first; at < end; ++at) {
    const double publisher = records.publishers.empty() ? kNoValue : records.publishers[at];
    const auto [known, is_new] = publishers.emplace(std::isnan(publisher) ? -1 : publisher, at);
    if (is_new) continue;
    const std::size_t twin = known->second;
    const auto agree = [&](const Records::Values& values) { return same_value(values, twin, at); };
    if (records.bars[at] != records.bars[twin] || !agree(records.adjusted_closes) ||
        !std::all_of(records.extras.begin(), records.extras.begin() + extras, agree)) {
      return false;
    }
    repeated.add(records.places[at]);
  }
  findings.repeated = repeated;

  std::optional<Bar> whole;
  double max_volume = 0;
  for (const auto& [publisher, at] : publishers) {
    const Bar& bar = records.bars[at];
    if (why_impossible(bar)) continue;
    whole = whole ? joined(*whole, bar, max_volume) : bar;
    max_volume = std::max(max_volume, bar.volume);
  }
  if (publishers.size() > 1) {
    findings.warn(
        "the bars of several publishers were joined, with the open and close of the busiest");
  }
  records.bars[first] = whole.value_or(records.bars[first]);
  return true;
}

}  // namespace

Status check_contracts(const Records& records, std::string_view name) {
  const Records::Values& contracts = records.contracts;
  std::set<double> left;
  for (std::size_t at = 1; at < contracts.size(); ++at) {
    if (contracts[at] == contracts[at - 1] || std::isnan(contracts[at] + contracts[at - 1]))
      continue;
    // A series that follows the volume may go back to the old contract for a day.
    const bool is_same_time = records.bars[at].time_ns == records.bars[at - 1].time_ns;
    const bool is_same_day =
        records.bars[at].time_ns / kNanosPerDay == records.bars[at - 1].time_ns / kNanosPerDay;
    if (is_same_time || (is_same_day && left.contains(contracts[at]))) {
      return fault(name, ": several contracts trade at ", format_time(records.bars[at].time_ns),
                   "; set data.symbol (--symbol) to one of ", excerpts(records.contract_names));
    }
    left.insert(contracts[at - 1]);
  }
  return ok();
}

bool rolls_rarely(const Records& records) {
  constexpr std::int64_t kMinContractNs = 14 * kNanosPerDay;
  const Records::Values& contracts = records.contracts;
  std::int64_t changes = 0;
  for (std::size_t at = 1; at < contracts.size(); ++at)
    changes += contracts[at] != contracts[at - 1] ? 1 : 0;
  return changes == 0 ||
         changes - 1 <= nanos_between(records.bars.front().time_ns, records.bars.back().time_ns) /
                            kMinContractNs;
}

Status check_open_and_close(const Records& records, std::string_view name) {
  constexpr int kMargin = 10;
  int straight = 0;
  int crossed = 0;
  for (std::size_t at = 1; at < std::min<std::size_t>(records.size(), 10'000); ++at) {
    const Bar& before = records.bars[at - 1];
    const Bar& bar = records.bars[at];
    const double excess = std::abs(bar.open - before.close) - std::abs(bar.close - before.open);
    straight += excess < 0 ? 1 : 0;
    crossed += excess > 0 ? 1 : 0;
  }
  if (crossed <= 2 * straight + kMargin) return ok();
  return fault(name, ": there is no header, and the close seems to come before the open; give",
               " data.columns.open and data.columns.close by their numbers");
}

std::int64_t merge_duplicate_times(Records& records, std::size_t extras, Findings& findings) {
  const Bars& bars = records.bars;
  if (std::ranges::adjacent_find(bars, {}, &Bar::time_ns) == bars.end()) return 0;
  std::vector<bool> kept(records.size());
  std::int64_t conflicting = 0;
  for (std::size_t first = 0, end = 0; first < bars.size(); first = end) {
    while (end < bars.size() && bars[end].time_ns == bars[first].time_ns) ++end;
    kept[first] = end - first == 1 || merge_one_time(records, first, end, extras, findings);
    if (kept[first]) continue;
    conflicting += static_cast<std::int64_t>(end - first);
    for (std::size_t at = end; at-- > first;) {
      if (why_impossible(bars[at])) continue;  // and so already counted
      if (findings.bad.count == 0)
        findings.conflicting_row = records.places[at == first ? end - 1 : first];
      findings.bad.add(records.places[at],
                       concat("another bar for ", format_time(bars[at].time_ns)));
    }
  }
  records.keep(kept);
  return conflicting;
}

void drop_impossible(Records& records) {
  std::vector<bool> kept(records.size());
  for (std::size_t at = 0; at < kept.size(); ++at) kept[at] = !why_impossible(records.bars[at]);
  records.keep(kept);
}

Result<std::int64_t> fill_features(Records& records, const std::vector<std::string>& features,
                                   std::string_view name, Findings& findings) {
  const auto count_missing = [](const Records::Values& values) {
    return std::ranges::count_if(values, [](double value) { return std::isnan(value); });
  };
  std::int64_t dropped = 0;
  for (std::size_t column = 0; column < features.size(); ++column) {
    const std::string feature = excerpt(features[column]);
    Records::Values& values = records.extras[column];
    const std::int64_t missing = count_missing(values);
    forward_fill(values);
    const std::int64_t early = count_missing(values);
    const std::int64_t filled = missing - early;
    if (early > 0 && early == std::ssize(values)) {
      return fault(name, ": the column ", feature,
                   " has no values; take it out of data.extra_features");
    }
    if (early > 0)
      findings.warn("dropped ", counted(early, "bar"), " before ", feature, " has a value");
    if (filled > 0) findings.warn("the last value of ", feature, " fills ", counted(filled, "gap"));
    dropped = std::max(dropped, early);
  }
  records.each_column(
      [&](auto& column) { column.erase(column.begin(), column.begin() + dropped); });
  return dropped;
}

}  // namespace ml::data
