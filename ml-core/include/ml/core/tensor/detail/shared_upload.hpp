#pragma once

#include <ATen/core/Tensor.h>

#include <ml/core/device/device.hpp>

namespace ml {

// A contiguous CPU tensor on `device`, only to be read. A GPU holds equal ones once, so that the
// runs which train side by side on one span share its bars. Its last user may free it
// on any stream, so kernels that are still queued then must be of no further use.
at::Tensor shared_upload(const at::Tensor& host, Device device);

}  // namespace ml
