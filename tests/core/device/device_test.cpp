#include <stdexcept>
#include <vector>

#include <ATen/ATen.h>

#include <ml/core/device/detail/block_limits.hpp>
#include <ml/core/device/device.hpp>
#include <ml/core/device/graph.hpp>
#include <ml/core/device/guarded.hpp>
#include <ml/core/env/detail/sizing.hpp>
#include <ml/core/models/catalog.hpp>
#include <ml/core/training/accumulator.hpp>
#include <ml/core/training/path.hpp>

#include "support/catch.hpp"
#include "support/devices.hpp"
#include "support/results.hpp"

namespace ml {
namespace {

using test::must;

TEST_CASE("a device's name is checked, and an absent device is a device error") {
  CHECK(must(select_device("cpu")).is_cpu());
  CHECK(must(select_device("auto")).is_cuda() == (cuda_device_count() > 0));
  for (const char* name : {"gpu", "cuda:", "cuda:-1", "cuda:0x", ""}) {
    CHECK(kind_of(select_device(name).status()) == ErrorKind::kConfiguration);
  }
  const Status absent = select_device("cuda:300").status();
  CHECK(kind_of(absent) == ErrorKind::kDevice);
  CHECK_THAT(message_of(absent), Catch::Contains("cuda:300"));
}

ML_DEVICE_TEST("a device reports its processors and memory") {
  const Capabilities found = capabilities_of(device);
  CHECK(found.processors >= 1);
  CHECK(found.free_bytes > 0);
  CHECK(found.has_fp16() == device.is_cuda());
}

ML_DEVICE_TEST("a captured step of ATen ops and kernels runs once for each call") {
  const at::Tensor counter = at::zeros({3}, device);
  const at::Tensor doubled = at::zeros({3}, device);
  const Accumulator accumulator(counter);
  const Step step = captured(device, [&] {
    counter.add_(1);
    const Step join = on_side_stream(device, [&] { accumulator.add(); });
    doubled.copy_(2 * counter);
    join();
  });
  for (int call = 0; call < 5; ++call) step();
  CHECK(doubled.cpu().equal(at::full({3}, 10.0F)));
  CHECK(accumulator.take() == 1 + 2 + 3 + 4 + 5);
  CHECK(accumulator.take() == 0);
}

ML_DEVICE_TEST(
    "an iteration runs its parts as often as it is asked, and says when the end is near") {
  const bool captures_first = GENERATE(false, true);
  const at::Tensor one = at::ones({3}, device);
  const Accumulator first(one);
  const Accumulator second(one);
  const Iteration iteration(device,
                            {{[&] { first.add(); }, captures_first}, {[&] { second.add(); }}});
  for (const int count : {0, 1, 1, 7, 8, 9, 16, 35}) {
    CAPTURE(count);
    iteration.repeat(count);
    CHECK(first.take() == count);
    CHECK(second.take() == count);
    std::vector<double> seen;
    iteration.repeat(count, [&] { seen.insert(seen.end(), {first.take(), second.take()}); });
    CHECK(seen == (count > 0 ? std::vector{1.0 * count, count - 1.0} : std::vector<double>()));
    CHECK(first.take() == 0);
    CHECK(second.take() == (count > 0 ? 1 : 0));
  }
}

TEST_CASE("that cuBLAS finds no room is a memory error, after which a study goes on") {
  const std::runtime_error failure(
      "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`");
  CHECK(kind_of(to_status(failure)) == ErrorKind::kMemory);
}

ML_DEVICE_TEST("running out of memory is a memory error of one line") {
  const Status status = guarded([&] {
    at::empty({std::int64_t{1} << 50}, device);
    return ok();
  });
  CHECK(kind_of(status) == ErrorKind::kMemory);
  CHECK_THAT(message_of(status), Catch::Contains("out of memory") && !Catch::Contains("\n"));
}

ML_DEVICE_TEST("auto takes the fastest path, and one that was asked for never falls back") {
  CHECK(must(choose_execution({}, device, std::nullopt)).path == Path::kFused);
  const ExecutionChoice slower = must(choose_execution({}, device, "too wide"));
  CHECK(slower.path == (device.is_cuda() ? Path::kGraph : Path::kReference));
  CHECK_THAT(slower.reason, Catch::Contains("too wide"));
  CHECK_THAT(message_of(choose_execution({.path = Path::kFused}, device, "too wide").status()),
             Catch::Contains("too wide"));
  CHECK(choose_execution({.path = Path::kGraph}, device, std::nullopt).ok() == device.is_cuda());
}

TEST_CASE("the collector is sized from the card") {
  constexpr std::int64_t kGib = 1 << 30;
  CHECK(environments_to_fill({.processors = 132, .free_bytes = 78 * kGib}, 65536) == 8192);
  CHECK(environments_to_fill({.processors = 108, .free_bytes = 40 * kGib}, 65536) == 6912);
  CHECK(environments_to_fill({.processors = 128, .free_bytes = kGib}, 65536) == 2304);
  CHECK(environments_to_fill({.processors = 2, .free_bytes = kGib}, 65536) == 128);
}

TEST_CASE("a catalog finds models by name, once each") {
  Catalog catalog;
  must(catalog.add({.name = "one"}));
  must(catalog.add({.name = "two", .load = [](const Checkpoint&) {
                      return error(ErrorKind::kShape, "two was asked");
                    }}));
  CHECK(kind_of(catalog.add({.name = "one"})) == ErrorKind::kConfiguration);
  CHECK_THAT(message_of(catalog.find("three").status()), Catch::Contains("one, two"));
  CHECK(message_of(catalog.load({.metadata = {{"model", "two"}}}).status()) == "two was asked");
  CHECK(kind_of(catalog.load({.metadata = {{"model", "six"}}}).status()) == ErrorKind::kCheckpoint);
  CHECK(kind_of(catalog.load({}).status()) == ErrorKind::kCheckpoint);
}

TEST_CASE("workgroups share a block only as far as every card's shared memory allows") {
  constexpr int kBytesOnTuring = 65'536;
  for (int floats = 0; 4 * floats <= kBytesOnTuring; floats += 4) {
    const int workgroups = cuda::workgroups_in_block(32, floats);
    REQUIRE(workgroups >= 1);
    REQUIRE(4 * floats * workgroups <= kBytesOnTuring);
  }
  CHECK(cuda::workgroups_in_block(32, 1024) == 4);
  CHECK(cuda::workgroups_in_block(128, 0) == 1);
}

}  // namespace
}  // namespace ml
