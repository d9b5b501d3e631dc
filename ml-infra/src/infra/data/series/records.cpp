#include "infra/data/series/records.hpp"

#include <cmath>
#include <cstdint>
#include <new>

#include <sys/mman.h>

namespace ml::data {
namespace {

// Faulting in small pages would take a fifth of the time that a large file takes to read.
template <class T>
void reserve_in_large_pages(std::vector<T>& values, std::size_t count) {
  constexpr std::size_t kPage = 2U << 20U;
  values.reserve(count);
  char* start = reinterpret_cast<char*>(values.data());
  const std::size_t skipped = kPage - reinterpret_cast<std::uintptr_t>(start) % kPage;
  const std::size_t bytes = count * sizeof(T);
  if (bytes > 2 * kPage) madvise(start + skipped, bytes - skipped, MADV_HUGEPAGE);
}

}  // namespace

void Records::try_to_reserve(std::size_t count) {
  try {
    each_column([&](auto& column) { reserve_in_large_pages(column, count); });
  } catch (const std::bad_alloc&) {
    bars.shrink_to_fit();  // the count is an estimate, so the records may still fit
  }
}

void Records::append(const Records& later) {
  const std::size_t total = size() + later.size();
  if (total > bars.capacity()) try_to_reserve(2 * total);
  const auto join = [&](Values& values, const Values& more) {
    if (values.empty() && more.empty()) return;
    values.resize(size(), kNoValue);
    values.insert(values.end(), more.begin(), more.end());
    values.resize(total, kNoValue);
  };
  join(quote_volumes, later.quote_volumes);
  join(adjusted_closes, later.adjusted_closes);
  join(splits, later.splits);
  join(contracts, later.contracts);
  join(publishers, later.publishers);
  for (std::size_t at = 0; at < later.extras.size(); ++at) join(extras[at], later.extras[at]);
  bars.insert(bars.end(), later.bars.begin(), later.bars.end());
  places.insert(places.end(), later.places.begin(), later.places.end());
}

void Records::keep(const std::vector<bool>& kept) {
  each_column([&](auto& column) {
    std::size_t end = 0;
    for (std::size_t at = 0; at < column.size(); ++at) {
      if (kept[at]) column[end++] = column[at];
    }
    column.resize(end);
  });
}

void forward_fill(Records::Values& values) {
  for (std::size_t at = 1; at < values.size(); ++at) {
    if (std::isnan(values[at])) values[at] = values[at - 1];
  }
}

}  // namespace ml::data
