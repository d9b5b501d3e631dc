// Text in any encoding as UTF-8.
#include <array>
#include <utility>

#include <unicode/ucnv.h>
#include <unicode/ucsdet.h>
#include <unicode/ustring.h>

#include "infra/data/bytes/unpack.hpp"
#include "infra/data/cells/messages.hpp"
#include "infra/text/strings.hpp"

namespace ml::data {
namespace {

// ICU's conversion, as a stream.
class Utf8Stream final : public Stream {
 public:
  Utf8Stream(StreamPtr inner, std::string encoding)
      : Stream(inner->name()), inner_(std::move(inner)), encoding_(std::move(encoding)) {
    ucnv_setToUCallBack(from_.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr,
                        &status_);
  }

 private:
  Result<std::size_t> read(std::span<char> buffer) override {
    char* out = buffer.data();
    for (bool has_ended = false; out == buffer.data() && !has_ended;) {
      ML_ASSIGN_OR_RETURN(const std::string_view input, inner_->peek());
      has_ended = input.empty();
      const char* const start = has_ended ? "" : input.data();
      const char* in = start;
      ucnv_convertEx(to_.getAlias(), from_.getAlias(), &out, buffer.data() + buffer.size(), &in,
                     start + input.size(), pivot_.data(), &pivot_read_, &pivot_written_,
                     pivot_.data() + pivot_.size(), 0, static_cast<UBool>(has_ended), &status_);
      inner_->skip(in - start);
      if (status_ == U_BUFFER_OVERFLOW_ERROR) status_ = U_ZERO_ERROR;
      if (status_ <= U_ZERO_ERROR) continue;
      return fault(name(), ": the text is not valid ", encoding_,
                   "; name its encoding in data.encoding");
    }
    return out - buffer.data();
  }

  StreamPtr inner_;
  std::string encoding_;
  UErrorCode status_ = U_ZERO_ERROR;
  icu::LocalUConverterPointer from_{ucnv_open(encoding_.c_str(), &status_)};
  icu::LocalUConverterPointer to_{ucnv_open("UTF-8", &status_)};
  std::array<UChar, 4096> pivot_{};
  UChar* pivot_read_ = pivot_.data();
  UChar* pivot_written_ = pivot_.data();
};

// The detector calls ASCII Latin-1, and to convert it would slow down nearly every file.
bool needs_no_conversion(std::string_view lines) {
  UErrorCode status = U_ZERO_ERROR;
  u_strFromUTF8(nullptr, 0, nullptr, lines.data(), static_cast<std::int32_t>(lines.size()),
                &status);
  return status != U_INVALID_CHAR_FOUND && lines.find('\0') == kNowhere;
}

// Empty where ICU finds none.
std::string detect_encoding(std::string_view head) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUCharsetDetectorPointer detector(ucsdet_open(&status));
  ucsdet_setText(detector.getAlias(), head.data(), static_cast<std::int32_t>(head.size()), &status);
  std::int32_t count = 0;
  const UCharsetMatch** matches = ucsdet_detectAll(detector.getAlias(), &count, &status);
  for (const UCharsetMatch* match : std::span(matches, count)) {
    // Digits weigh little with the detector, and in these they would not be digits.
    const std::string_view name = ucsdet_getName(match, &status);
    if (!name.starts_with("IBM") && (!name.starts_with("UTF-16") || head.find('\0') != kNowhere))
      return std::string(name);
  }
  return "";
}

}  // namespace

Result<Source> as_utf8(const Source& source, std::string encoding) {
  constexpr std::size_t kHeadBytes = 65'536;
  if (encoding.empty()) {
    ML_ASSIGN_OR_RETURN(const std::string head, source.head(kHeadBytes));
    const std::size_t whole = head.size() < kHeadBytes ? kNowhere : head.find_last_of("\r\n,");
    if (!needs_no_conversion(std::string_view(head).substr(0, whole)))
      encoding = detect_encoding(head);
    if (encoding.empty()) return source;
  }
  UErrorCode status = U_ZERO_ERROR;
  if (ucnv_countAliases(encoding.c_str(), &status) == 0) {
    return error(ErrorKind::kConfiguration, "data.encoding ", excerpt(encoding),
                 " is unknown; give a name such as Shift-JIS, GBK or Windows-1251");
  }
  return decoded<Utf8Stream>(source, encoding, encoding);
}

}  // namespace ml::data
