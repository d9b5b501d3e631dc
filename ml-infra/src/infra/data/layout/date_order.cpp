#include "infra/data/layout/date_order.hpp"

#include <algorithm>
#include <numeric>
#include <set>

namespace ml::data {
namespace {

// The dates as one order reads them.
struct OrderCandidate {
  TimeFormat order = TimeFormat::kAuto;
  std::vector<std::int64_t> days;
  double impossible = 0;
  double turns = 0;       // steps against the direction of most
  double usual_gap = 0;   // in days
  double unevenness = 0;  // the longest gap over the usual one
};

OrderCandidate read_as(TimeFormat order, const std::vector<WrittenDate>& dates) {
  OrderCandidate candidate{.order = order};
  std::array<double, 2> steps{};  // back and forth
  for (const WrittenDate& date : dates) {
    const std::optional<std::int64_t> day = date.days(order);
    if (!day) continue;
    if (!candidate.days.empty()) ++steps[*day > candidate.days.back() ? 1 : 0];
    candidate.days.push_back(*day);
  }
  candidate.impossible = static_cast<double>(dates.size() - candidate.days.size());
  candidate.turns = std::min(steps[0], steps[1]);

  const std::set distinct(candidate.days.begin(), candidate.days.end());
  std::vector gaps(distinct.begin(), distinct.end());
  if (gaps.size() < 2) return candidate;
  std::adjacent_difference(gaps.begin(), gaps.end(), gaps.begin());
  gaps.erase(gaps.begin());
  std::ranges::sort(gaps);
  candidate.usual_gap = static_cast<double>(gaps[(gaps.size() - 1) / 2]);
  candidate.unevenness = static_cast<double>(gaps.back()) / candidate.usual_gap;
  return candidate;
}

}  // namespace

void DateOrder::add(const WrittenDate& date) {
  ++rows_;
  if (!dates_.empty() && dates_.back() == date) return;
  dates_.push_back(date);
  for (std::size_t at = 0; at < kDateOrders.size(); ++at) {
    if (!date.days(kDateOrders[at])) ++impossible_[at];
  }
}

bool DateOrder::is_settled() const {
  constexpr std::int64_t kMinImpossibleDates = 10;  // fewer could be typos
  return std::ranges::count_if(impossible_,
                               [](std::int64_t n) { return n < kMinImpossibleDates; }) <= 1;
}

DateOrder::Resolution DateOrder::resolve() const {
  std::vector<OrderCandidate> candidates;
  candidates.reserve(kDateOrders.size());
  for (const TimeFormat order : kDateOrders) candidates.push_back(read_as(order, dates_));

  // A test rules a candidate out only where it is many times worse than the best.
  struct Test {
    double OrderCandidate::* measure;
    double factor;
    const char* reason;
  };
  std::vector<Test> tests = {
      {&OrderCandidate::impossible, 1, "no other order gives valid dates"},
      {&OrderCandidate::turns, 4, "no other order keeps the rows in order"},
      {&OrderCandidate::unevenness, 8, "no other order spaces the rows evenly"}};
  if (rows_ >= 2 * std::ssize(dates_) && dates_.size() >= 3) {
    tests.push_back(
        {&OrderCandidate::usual_gap, 20, "any other order puts months between its days"});
  }
  for (const Test& test : tests) {
    const double best = std::ranges::min(candidates, {}, test.measure).*test.measure;
    std::erase_if(candidates,
                  [&](const OrderCandidate& r) { return r.*test.measure > test.factor * best; });
    if (std::ranges::count(candidates, candidates[0].days, &OrderCandidate::days) ==
        std::ssize(candidates)) {
      return {.orders = {candidates[0].order}, .reason = test.reason};
    }
  }
  Resolution open;
  for (const OrderCandidate& candidate : candidates) open.orders.push_back(candidate.order);
  return open;
}

}  // namespace ml::data
