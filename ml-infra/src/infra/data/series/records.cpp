#include "infra/data/series/records.hpp"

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
    reserve_in_large_pages(bars, count);
    reserve_in_large_pages(places, count);
  } catch (const std::bad_alloc&) {
    bars.shrink_to_fit();  // the count is an estimate, so the records may still fit
  }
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

}  // namespace ml::data
