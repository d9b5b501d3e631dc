#pragma once

#include <cstdint>
#include <initializer_list>
#include <ostream>
#include <string>
#include <string_view>
#include <utility>

#include <absl/status/status.h>
#include <absl/status/statusor.h>

namespace ml {

// Fallible boundaries return one of these. A message says what, where, and what to do.
using Status = absl::Status;
template <class T>
using Result = absl::StatusOr<T>;

enum class ErrorKind : std::uint8_t {
  kOther,
  kConfiguration,
  kData,
  kShape,
  kNumerical,
  kDevice,
  kMemory,
  kCheckpoint,
  kInference,
  kStopped,  // on request, with all that is needed to go on saved
};

// Any value that a stream can write. With it, each of the many calls of concat() compiles to
// little.
class TextPart {
 public:
  template <class T>
  explicit TextPart(const T& value)
      : value_(static_cast<const void*>(&value)),
        write_([](std::ostream& out, const void* own) { out << *static_cast<const T*>(own); }) {}

  static std::string join(std::initializer_list<TextPart> parts);

 private:
  const void* value_;
  void (*write_)(std::ostream&, const void*);
};

// Writes the parts one after another, as a stream would.
template <class... Parts>
std::string concat(const Parts&... parts) {
  return TextPart::join({TextPart(parts)...});
}

Status make_error(ErrorKind kind, std::string_view message);

// error(ErrorKind::kData, file, ":", line, ": high is below low")
template <class... Parts>
Status error(ErrorKind kind, const Parts&... parts) {
  return make_error(kind, concat(parts...));
}

inline Status ok() { return absl::OkStatus(); }

// kOther for a status that did not come from error().
ErrorKind kind_of(const Status& status);
std::string message_of(const Status& status);

// What a program exits with after an error of this kind.
int exit_code(ErrorKind kind);

// The same error with "where: " before its message. An OK status stays OK.
Status with_context(const Status& status, std::string_view where);

}  // namespace ml

#define ML_RETURN_IF_ERROR(expression)                                            \
  do {                                                                            \
    if (::ml::Status ml_status = (expression); !ml_status.ok()) return ml_status; \
  } while (false)

// ML_ASSIGN_OR_RETURN(auto bars, read_bars(path));
#define ML_ASSIGN_OR_RETURN(target, ...) \
  ML_DETAIL_ASSIGN(ML_DETAIL_JOIN(ml_result_, __LINE__), target, __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration
#define ML_DETAIL_ASSIGN(result, target, ...) \
  auto result = (__VA_ARGS__);                \
  if (!result.ok()) return result.status();   \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define ML_DETAIL_JOIN(a, b) ML_DETAIL_PASTE(a, b)
#define ML_DETAIL_PASTE(a, b) a##b
