#include <ml/core/device/guarded.hpp>

#include <new>
#include <string_view>

#include <c10/util/Exception.h>

namespace ml {

Status to_status(const std::exception& exception) {
  const auto* from_torch = dynamic_cast<const c10::Error*>(&exception);
  std::string_view message =
      from_torch != nullptr ? from_torch->what_without_backtrace() : exception.what();
  message = message.substr(0, message.find('\n'));
  const auto says = [message](std::string_view words) {
    return message.find(words) != std::string_view::npos;
  };

  if (dynamic_cast<const std::bad_alloc*>(&exception) != nullptr || says("out of memory") ||
      says("can't allocate memory") || says("CUBLAS_STATUS_ALLOC_FAILED")) {
    return error(ErrorKind::kMemory, "out of memory; lower the replay, the batch or the number ",
                 "of environments (", message.substr(0, message.find(" GPU ")), ")");
  }
  return error(says("CUDA error") ? ErrorKind::kDevice : ErrorKind::kOther, message);
}

}  // namespace ml
