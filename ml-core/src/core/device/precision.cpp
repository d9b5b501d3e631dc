#include <ml/core/device/detail/precision.hpp>

namespace ml {

Result<Precision> resolve_precision(Precision asked, const Capabilities& device) {
  if (asked == Precision::kAuto) {
    if (device.has_bf16()) return Precision::kBf16;
    return device.has_fp16() ? Precision::kFp16 : Precision::kFp32;
  }
  const bool is_gpu = device.compute_capability > 0;
  if (is_gpu && ((asked == Precision::kBf16 && !device.has_bf16()) ||
                 (asked == Precision::kFp16 && !device.has_fp16()))) {
    return error(ErrorKind::kDevice, device.name, " has no ", name_of(asked),
                 "; leave the precision at auto");
  }
  return asked;
}

c10::ScalarType scalar_type(Precision precision) {
  if (precision == Precision::kBf16) return c10::kBFloat16;
  return precision == Precision::kFp16 ? c10::kHalf : c10::kFloat;
}

}  // namespace ml
