#include <catch2/catch.hpp>

#include <ml/core/device/device.hpp>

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

}  // namespace
}  // namespace ml
