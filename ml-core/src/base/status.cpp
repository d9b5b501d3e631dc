#include <ml/base/status.hpp>

#include <algorithm>
#include <array>
#include <sstream>

namespace ml {
namespace {

using Code = absl::StatusCode;

// Each kind has an Abseil code of its own, in the order of ErrorKind.
constexpr std::array kCodes = {
    Code::kUnknown,  Code::kInvalidArgument, Code::kFailedPrecondition, Code::kOutOfRange,
    Code::kAborted,  Code::kUnavailable,     Code::kResourceExhausted,  Code::kDataLoss,
    Code::kInternal, Code::kCancelled};

}  // namespace

std::string TextPart::join(std::initializer_list<TextPart> parts) {
  std::ostringstream text;
  text.precision(10);
  for (const TextPart& part : parts) part.write_(text, part.value_);
  return std::move(text).str();
}

Status make_error(ErrorKind kind, std::string_view message) {
  return {kCodes.at(static_cast<std::size_t>(kind)), {message.data(), message.size()}};
}

ErrorKind kind_of(const Status& status) {
  const auto* found = std::ranges::find(kCodes, status.code());
  return found == kCodes.end() ? ErrorKind::kOther : static_cast<ErrorKind>(found - kCodes.begin());
}

std::string message_of(const Status& status) { return std::string(status.message()); }

int exit_code(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::kConfiguration:
      return 2;
    case ErrorKind::kData:
    case ErrorKind::kCheckpoint:
      return 3;
    case ErrorKind::kDevice:
    case ErrorKind::kMemory:
      return 4;
    case ErrorKind::kNumerical:
      return 5;
    default:
      return 1;
  }
}

Status with_context(const Status& status, std::string_view where) {
  return status.ok() ? status : error(kind_of(status), where, ": ", message_of(status));
}

}  // namespace ml
