#include <ml/core/tensor/detail/shared_upload.hpp>

#include "support/devices.hpp"

namespace ml::test {
namespace {

ML_DEVICE_TEST("a GPU holds equal uploads once, and others apart") {
  const at::Tensor host = at::arange(24, at::kFloat).view({4, 6});
  at::Tensor first = shared_upload(host, device);
  CHECK(first.device() == device);
  CHECK((shared_upload(host.clone(), device).data_ptr() == first.data_ptr()) == device.is_cuda());

  const at::Tensor changed = host.clone();
  changed[3][5] = -1;
  for (const at::Tensor& other : {changed, host.view({6, 4}), host.view(at::kInt)}) {
    const at::Tensor made = shared_upload(other, device);
    REQUIRE(made.dtype() == other.dtype());
    CHECK(made.cpu().equal(other));
  }

  first.reset();
  CHECK(shared_upload(host, device).cpu().equal(host));
}

}  // namespace
}  // namespace ml::test
