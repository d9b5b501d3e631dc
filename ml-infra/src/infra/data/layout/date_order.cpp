#include "infra/data/layout/date_order.hpp"

#include <algorithm>
#include <numeric>
#include <set>

namespace ml::data {
namespace {

// The dates as one order reads them.
struct Reading {
  TimeFormat order = TimeFormat::kAuto;
  std::vector<std::int64_t> days;
  double impossible = 0;
  double turns = 0;       // steps against the direction of most
  double usual_gap = 0;   // in days
  double unevenness = 0;  // the longest gap over the usual one
};

Reading read_as(TimeFormat order, const std::vector<WrittenDate>& dates) {
  Reading reading{.order = order};
  std::array<double, 2> steps{};  // back and forth
  for (const WrittenDate& date : dates) {
    const std::optional<std::int64_t> day = date.days(order);
    if (!day) {
      ++reading.impossible;
      continue;
    }
    if (!reading.days.empty()) ++steps[*day > reading.days.back() ? 1 : 0];
    reading.days.push_back(*day);
  }
  reading.turns = std::min(steps[0], steps[1]);

  const std::set distinct(reading.days.begin(), reading.days.end());
  std::vector gaps(distinct.begin(), distinct.end());
  if (gaps.size() < 2) return reading;
  std::adjacent_difference(gaps.begin(), gaps.end(), gaps.begin());
  gaps.erase(gaps.begin());
  std::ranges::sort(gaps);
  reading.usual_gap = static_cast<double>(gaps[(gaps.size() - 1) / 2]);
  reading.unevenness = static_cast<double>(gaps.back()) / reading.usual_gap;
  return reading;
}

}  // namespace

void DateOrder::add(const WrittenDate& date) {
  ++rows_;
  if (!dates_.empty() && dates_.back() == date) return;
  dates_.push_back(date);
  for (std::size_t at = 0; at < kOrders.size(); ++at) {
    if (!date.days(kOrders[at])) ++impossible_[at];
  }
}

bool DateOrder::is_settled() const {
  constexpr std::int64_t kBeyondTypos = 10;
  return std::ranges::count_if(impossible_, [](std::int64_t n) { return n < kBeyondTypos; }) <= 1;
}

DateOrder::Resolution DateOrder::resolve() const {
  std::vector<Reading> readings;
  readings.reserve(kOrders.size());
  for (const TimeFormat order : kOrders) readings.push_back(read_as(order, dates_));

  // A test rules a reading out only where it is many times worse than the best.
  struct Test {
    double Reading::* measure;
    double factor;
    const char* reason;
  };
  std::vector<Test> tests = {{&Reading::impossible, 1, "no other order gives valid dates"},
                             {&Reading::turns, 4, "no other order keeps the rows in order"},
                             {&Reading::unevenness, 8, "no other order spaces the rows evenly"}};
  if (rows_ >= 2 * std::ssize(dates_) && dates_.size() >= 3) {
    tests.push_back({&Reading::usual_gap, 20, "any other order puts months between its days"});
  }
  for (const Test& test : tests) {
    const double best = std::ranges::min(readings, {}, test.measure).*test.measure;
    std::erase_if(readings, [&](const Reading& r) { return r.*test.measure > test.factor * best; });
    if (std::ranges::count(readings, readings[0].days, &Reading::days) == std::ssize(readings)) {
      return {.orders = {readings[0].order}, .reason = test.reason};
    }
  }
  Resolution open;
  for (const Reading& reading : readings) open.orders.push_back(reading.order);
  return open;
}

}  // namespace ml::data
