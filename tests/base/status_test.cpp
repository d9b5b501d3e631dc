#include <ml/base/status.hpp>

#include "support/catch.hpp"

namespace ml {
namespace {

Result<int> doubled(const Result<int>& number) {
  ML_ASSIGN_OR_RETURN(const int value, number);
  return 2 * value;
}

TEST_CASE("an error keeps its kind and its message through context") {
  for (int code = 0; code <= static_cast<int>(ErrorKind::kInference); ++code) {
    const auto kind = static_cast<ErrorKind>(code);
    const Status status = with_context(error(kind, "high ", 101.2, " is low"), "bars.csv:7");
    CHECK(kind_of(status) == kind);
    CHECK(message_of(status) == "bars.csv:7: high 101.2 is low");
  }
  CHECK(with_context(ok(), "anywhere").ok());
  CHECK(kind_of(absl::NotFoundError("foreign")) == ErrorKind::kOther);
}

TEST_CASE("ML_ASSIGN_OR_RETURN passes on the value or the error") {
  CHECK(*doubled(21) == 42);
  CHECK(kind_of(doubled(error(ErrorKind::kData, "none")).status()) == ErrorKind::kData);
}

}  // namespace
}  // namespace ml
