#include "infra/data/bytes/encoding.hpp"

#include <array>
#include <cerrno>
#include <cstdint>
#include <utility>

#include <iconv.h>

#include "infra/data/text.hpp"

namespace ml::data {
namespace {

using namespace std::string_view_literals;

class Converter {
 public:
  explicit Converter(const char* encoding) : state_(iconv_open("UTF-8", encoding)) {}
  ~Converter() {
    if (is_open()) iconv_close(state_);
  }
  Converter(const Converter&) = delete;
  Converter& operator=(const Converter&) = delete;

  // Converts what fits and is complete, and shortens both. False at bytes that are no character.
  bool convert(std::string_view& input, std::span<char>& room) const {
    if (!is_open()) return false;
    char* in = const_cast<char*>(input.data());  // iconv only reads it
    char* out = room.data();
    std::size_t in_left = input.size();
    std::size_t out_left = room.size();
    const bool stopped = iconv(state_, &in, &in_left, &out, &out_left) == kNowhere;
    input = {in, in_left};
    room = {out, out_left};
    return !stopped || errno != EILSEQ;
  }

 private:
  bool is_open() const { return reinterpret_cast<std::intptr_t>(state_) != -1; }

  iconv_t state_;
};

class Transcoder final : public Stream {
 public:
  Transcoder(StreamPtr inner, const char* encoding)
      : Stream(inner->name()),
        inner_(std::move(inner)),
        encoding_(encoding),
        converter_(encoding) {}

 private:
  Result<std::size_t> read(std::span<char> room) override {
    constexpr std::size_t kLongestCharacter = 4;
    ML_ASSIGN_OR_RETURN(const std::string_view input, inner_->peek(kLongestCharacter));
    if (input.empty()) return 0;
    std::string_view unread = input;
    std::span<char> unused = room;
    if (!converter_.convert(unread, unused) || unused.size() == room.size()) {
      return fault(name(), ": the text is not valid ", encoding_, "; save it as UTF-8");
    }
    inner_->skip(input.size() - unread.size());
    return room.size() - unused.size();
  }

  StreamPtr inner_;
  const char* encoding_;
  Converter converter_;
};

bool is_utf8(std::string_view text) {
  std::string copy(text.size(), '\0');
  std::span<char> room = copy;
  return Converter("UTF-8").convert(text, room);
}

// Null for UTF-8, and for what is no text.
const char* encoding_of(std::string_view head) {
  constexpr auto kMarks = std::to_array<std::pair<std::string_view, const char*>>({
      {kByteOrderMark, nullptr},
      {"\xFF\xFE\0\0"sv, "UTF-32LE"},
      {"\0\0\xFE\xFF"sv, "UTF-32BE"},
      {"\xFF\xFE", "UTF-16LE"},
      {"\xFE\xFF", "UTF-16BE"},
  });
  for (const auto& [mark, encoding] : kMarks) {
    if (head.starts_with(mark)) return encoding;
  }
  // In a table of numbers in UTF-16, nearly every second byte is 0.
  std::array<std::size_t, 2> zeros{};
  for (std::size_t at = 0; at < head.size(); ++at) zeros[at % 2] += head[at] == '\0' ? 1 : 0;
  if (zeros[0] == 0 && zeros[1] > head.size() / 3) return "UTF-16LE";
  if (zeros[1] == 0 && zeros[0] > head.size() / 3) return "UTF-16BE";
  return zeros[0] + zeros[1] > 0 || is_utf8(head) ? nullptr : "Windows-1252";
}

}  // namespace

Result<Source> as_utf8(const Source& source) {
  ML_ASSIGN_OR_RETURN(const std::string head, source.head(65'536));
  const char* encoding = encoding_of(head);
  if (encoding == nullptr) return source;
  return decoded(source, encoding, [encoding](StreamPtr inner) -> StreamPtr {
    return std::make_unique<Transcoder>(std::move(inner), encoding);
  });
}

}  // namespace ml::data
