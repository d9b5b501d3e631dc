#include <filesystem>
#include <string>

#include <ATen/ATen.h>

#include <ml/core/device/memory.hpp>
#include <ml/core/env/detail/sizing.hpp>
#include <ml/core/memory/estimate.hpp>
#include <ml/core/tensor/detail/buffers.hpp>
#include <ml/core/training/rollout.hpp>

#include "support/catch.hpp"
#include "support/files.hpp"
#include "support/results.hpp"

namespace ml {
namespace {

constexpr std::int64_t kMib = 1 << 20;

TEST_CASE("free memory is the least that the host and each control group leave") {
  const test::TempDir root;
  const auto write = [&](const std::string& name, const auto&... parts) {
    std::filesystem::create_directories((root.path() / name).parent_path());
    root.write(name, concat(parts...));
  };
  write("proc/meminfo", "MemTotal: 9000000 kB\nMemFree: 1 kB\nMemAvailable: 1048576 kB\n");
  CHECK(free_host_memory(root.path()).bytes == 1024 * kMib);

  SECTION("version 2, with the limit on a parent") {
    write("proc/self/cgroup", "0::/jobs/mine\n");
    write("sys/fs/cgroup/jobs/mine/memory.max", "max\n");
    write("sys/fs/cgroup/jobs/memory.max", 500 * kMib);
    write("sys/fs/cgroup/jobs/memory.current", 450 * kMib);
    write("sys/fs/cgroup/jobs/memory.stat", "anon 1\ninactive_file ", 200 * kMib, "\nactive_file ",
          50 * kMib);
  }
  SECTION("version 1, in a container that sees its own group as the root") {
    write("proc/self/cgroup", "5:cpu,cpuacct:/docker/1\n4:memory:/docker/1\n");
    write("sys/fs/cgroup/memory/memory.limit_in_bytes", 400 * kMib);
    write("sys/fs/cgroup/memory/memory.usage_in_bytes", 100 * kMib);
  }
  CHECK(free_host_memory(root.path()).bytes == 300 * kMib);
  CHECK(free_host_memory(root.path()).source == "left under the container's limit");
}

TEST_CASE("a dry run counts buffers by part, and allocates none") {
  constexpr std::int64_t kTib = std::int64_t{1} << 40;
  const Device gpu(at::kCUDA, 3);  // which need not be here
  const MemoryEstimate estimate = test::must(dry_run(gpu, [&] {
    charge_to("the replay", "capacity", MemoryEstimate::Kind::kSaved);
    CHECK(buffer_device(make_buffer({kTib}, at::kFloat, gpu)) == gpu);
    CHECK(buffer_bytes(gpu, [&] { make_buffer({5}, at::kLong, gpu); }) == 40);
    make_buffer({kTib, 2}, at::kByte, gpu);
    charge_to("acting", "");
    make_buffer(at::ones({3}, at::kInt), gpu);
    return ok();
  }));
  CHECK(estimate.parts.size() == 2);
  CHECK(estimate.bytes_of(MemoryEstimate::Kind::kSaved) == 6 * kTib);
  CHECK(estimate.peak() == (6 * kTib) + 12);
  CHECK(make_buffer({2}, at::kInt, at::kCPU, 7).equal(at::full({2}, 7, at::kInt)));
}

TEST_CASE("a rollout that leaves its states in place is estimated without their copy") {
  const auto bytes = [](bool shuffles_states) {
    const auto build = [&](const std::shared_ptr<Environment>& env) {
      return Rollout::create(env, {.horizon = 10, .shuffles_states = shuffles_states}).status();
    };
    return test::must(dry_run_on({.count = 7, .observation_size = 5, .branches = {2}}, at::kCPU, {},
                                 "", build))
        .peak();
  };
  CHECK(bytes(true) - bytes(false) == 70 * ((5 * kBytesOf<float>)-kBytesOf<int>));
}

TEST_CASE("the largest part that can shrink does, and what cannot fit is refused with figures") {
  using Kind = MemoryEstimate::Kind;
  std::int64_t replay = 800;
  const auto estimate = [&]() -> Result<MemoryEstimate> {
    MemoryEstimate parts;
    parts.add("the replay", replay * kMib, "replay", Kind::kSaved);
    parts.add("the weights", 150 * kMib, "width");
    parts.add("acting", 30 * kMib, "", Kind::kTemporary);
    parts.add("learning", 50 * kMib, "", Kind::kTemporary);
    return parts;
  };
  const Shrinkers shrinkers = {{"replay", halving<std::int64_t>(replay, 100, false)}};
  MemoryBudget budget{.bytes = 700 * kMib, .source = "free here"};
  CHECK(test::must(fit_memory(estimate, budget, shrinkers)).peak() == 600 * kMib);
  budget.holds_checkpoints = true;
  CHECK(test::must(fit_memory(estimate, budget, shrinkers)).peak() == 400 * kMib);
  budget = {.bytes = 300 * kMib, .source = "free here"};
  CHECK(message_of(fit_memory(estimate, budget, shrinkers).status()) ==
        "the run needs 315 MiB (150 MiB for the weights, 100 MiB for the replay, 50 MiB for "
        "learning, 30 MiB for acting), and 300 MiB are free here; lower width");
}

}  // namespace
}  // namespace ml
