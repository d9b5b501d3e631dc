#include <atomic>
#include <latch>
#include <thread>
#include <vector>

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

#include <ml/core/device/executor.hpp>
#include <ml/core/device/graph.hpp>
#include <ml/core/training/accumulator.hpp>

#include "support/catch.hpp"
#include "support/devices.hpp"
#include "support/results.hpp"

namespace ml {
namespace {

using test::must;

std::vector<Status> run_all(Executor& executor, int count, const std::function<Status(int)>& job,
                            std::int64_t bytes = 0) {
  std::vector<std::future<Status>> futures(count);
  for (int index = 0; index < count; ++index) {
    futures[index] = executor.submit([&job, index](Device) { return job(index); }, bytes);
  }
  std::vector<Status> statuses(count);
  for (int index = 0; index < count; ++index) statuses[index] = futures[index].get();
  return statuses;
}

// Counts the jobs that are inside at once.
class Room {
 public:
  // Whether anybody else was there at the start or at the end.
  bool visit() {
    const int found = inside_++;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    const int left = --inside_;
    return found + left > 0;
  }

 private:
  std::atomic<int> inside_ = 0;
};

TEST_CASE("workers run side by side, each on one thread, and leave the caller's threads alone") {
  const int threads = at::get_num_threads();
  Executor executor({.workers = 3});
  CHECK(executor.workers() == 3);
  std::latch all_started(3);
  std::vector<int> seen(3);
  run_all(executor, 3, [&](int index) {
    all_started.arrive_and_wait();
    seen[index] = at::get_num_threads();
    return ok();
  });
  CHECK(seen == std::vector{1, 1, 1});
  CHECK(at::get_num_threads() == threads);
  CHECK(std::async(std::launch::async, at::get_num_threads).get() == threads);
}

TEST_CASE("jobs that would not fit in memory together take turns") {
  Executor executor({.workers = 4});
  Room room;
  const auto job = [&](int) { return room.visit() ? error(ErrorKind::kOther, "crowded") : ok(); };
  const std::int64_t free = capabilities_of(c10::kCPU).free_bytes;
  for (const std::int64_t bytes : {free * 7 / 10, free * 100}) {
    for (const Status& status : run_all(executor, 6, job, bytes)) CHECK(status.ok());
  }
}

TEST_CASE("only a job that runs out of memory alone fails for it, and no failure ends the others") {
  Executor executor({.workers = 4});
  Room room;
  const std::vector<Status> statuses = run_all(executor, 9, [&](int index) {
    if (room.visit() || index == 2) throw std::bad_alloc();
    if (index == 5) throw std::runtime_error("broken");
    return ok();
  });
  CHECK(kind_of(statuses[2]) == ErrorKind::kMemory);
  CHECK(message_of(statuses[5]) == "broken");
  CHECK(std::ranges::count(statuses, ok()) == 7);
}

TEST_CASE("jobs spread over the devices before any device gets a second") {
  Executor executor({.devices = {Device(c10::kCPU), Device(c10::kCPU, 0)}, .workers = 4});
  std::latch all_started(4);
  std::atomic<int> on_second = 0;
  std::vector<std::future<Status>> futures(4);
  for (auto& future : futures) {
    future = executor.submit([&](Device device) {
      on_second += device.has_index() ? 1 : 0;
      all_started.arrive_and_wait();
      return ok();
    });
  }
  for (auto& future : futures) must(future.get());
  CHECK(on_second == 2);
}

ML_DEVICE_TEST("workers capture and replay steps with autograd while others allocate and wait") {
  constexpr int kJobs = 48;
  constexpr int kCalls = 20;
  Executor executor({.devices = {device}, .workers = 16});
  std::vector<double> sums(kJobs);
  const std::vector<Status> statuses = run_all(executor, kJobs, [&](int index) {
    const at::Tensor x = at::full({8 + index, 16}, 1.0F, device);
    const at::Tensor weights = at::zeros({16, 16}, device).requires_grad_();
    const at::Tensor gradient = at::zeros({16, 16}, device);
    const at::Tensor counter = at::zeros({1}, device);
    const Accumulator accumulator(counter);
    const Step step = captured(device, [&] {
      weights.mutable_grad() = gradient;
      const Step join = on_side_stream(device, [&] { accumulator.add(); });
      at::mm(x, weights).sum().backward();
      join();
      counter.add_(1);
    });
    for (int call = 0; call < kCalls; ++call) {
      step();
      at::ones({(index + 1) * 20'000}, device).sum().item<float>();
    }
    sums[index] = gradient.mean().item<double>() + accumulator.take();
    return ok();
  });
  for (int index = 0; index < kJobs; ++index) {
    must(statuses[index]);
    CHECK(sums[index] == (kCalls * (8 + index)) + (kCalls * (kCalls - 1) / 2.0));
  }
}

}  // namespace
}  // namespace ml
