#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <future>
#include <thread>
#include <vector>

#include <ml/base/status.hpp>

namespace ml {

// Calls `job` with each index below `count`, on up to `max_threads` threads, and returns the error
// of the lowest index that has one. With one thread it starts none.
Status run_in_parallel(std::size_t count, const auto& job, std::size_t max_threads = 8) {
  std::vector<Status> results(count);
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t index = next++; index < count; index = next++) results[index] = job(index);
  };
  const std::size_t threads =
      std::min({count, max_threads, std::size_t{std::thread::hardware_concurrency()}});
  std::vector<std::future<void>> helpers;
  for (std::size_t thread = 1; thread < threads; ++thread)
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, work));
  work();
  for (std::future<void>& helper : helpers) helper.get();
  for (const Status& result : results) ML_RETURN_IF_ERROR(result);
  return ok();
}

}  // namespace ml
