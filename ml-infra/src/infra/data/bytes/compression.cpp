#include <utility>

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "infra/data/bytes/unpack.hpp"
#include "infra/data/cells/messages.hpp"

namespace ml::data {
namespace {

// Frames, one after another, until the input ends.
class Decompressor : public Stream {
 public:
  Decompressor(StreamPtr inner, const DataLimits& limits)
      : Stream(inner->name()), inner_(std::move(inner)), limits_(limits) {}

 protected:
  struct Step {
    std::size_t taken = 0;
    std::size_t given = 0;
    bool ends_frame = false;
  };

  Status damaged(const char* why) const {
    return fault(name(), ": the compressed data is damaged (", why, "); fetch the file again");
  }

 private:
  virtual Result<Step> step(std::string_view input, std::span<char> buffer) = 0;

  Result<std::size_t> read(std::span<char> buffer) final {
    while (true) {
      ML_ASSIGN_OR_RETURN(const std::string_view input, inner_->peek());
      if (input.empty() && between_frames_) return 0;
      ML_ASSIGN_OR_RETURN(const Step done, step(input, buffer));
      inner_->skip(done.taken);
      between_frames_ = done.ends_frame;
      ML_RETURN_IF_ERROR(
          check_unpacked(name(), packed_ += done.taken, unpacked_ += done.given, limits_));
      if (done.given > 0) return done.given;
      if (input.empty() && !between_frames_) return damaged("it is cut short");
    }
  }

  StreamPtr inner_;
  DataLimits limits_;
  std::uint64_t packed_ = 0;
  std::uint64_t unpacked_ = 0;
  bool between_frames_ = false;
};

class Gzip final : public Decompressor {
 public:
  Gzip(StreamPtr inner, const DataLimits& limits) : Decompressor(std::move(inner), limits) {
    constexpr int kWithGzipHeader = 16;
    if (inflateInit2(&state_, MAX_WBITS + kWithGzipHeader) != Z_OK) throw std::bad_alloc();
  }
  ~Gzip() override { inflateEnd(&state_); }

 private:
  Result<Step> step(std::string_view input, std::span<char> buffer) override {
    constexpr std::size_t kMax = 1U << 30U;  // zlib counts in 32 bits
    input = input.substr(0, kMax);
    buffer = buffer.first(std::min(buffer.size(), kMax));
    state_.next_in = reinterpret_cast<const Bytef*>(input.data());
    state_.avail_in = input.size();
    state_.next_out = reinterpret_cast<Bytef*>(buffer.data());
    state_.avail_out = buffer.size();
    const int code = inflate(&state_, Z_NO_FLUSH);
    if (code != Z_OK && code != Z_STREAM_END && code != Z_BUF_ERROR) return damaged(zError(code));
    const Step done{.taken = input.size() - state_.avail_in,
                    .given = buffer.size() - state_.avail_out,
                    .ends_frame = code == Z_STREAM_END};
    if (done.ends_frame) inflateReset(&state_);
    return done;
  }

  z_stream state_{};
};

class Zstd final : public Decompressor {
 public:
  Zstd(StreamPtr inner, const DataLimits& limits) : Decompressor(std::move(inner), limits) {
    if (state_ == nullptr) throw std::bad_alloc();
  }
  ~Zstd() override { ZSTD_freeDCtx(state_); }

 private:
  Result<Step> step(std::string_view input, std::span<char> buffer) override {
    ZSTD_inBuffer in{.src = input.data(), .size = input.size()};
    ZSTD_outBuffer out{.dst = buffer.data(), .size = buffer.size()};
    const std::size_t code = ZSTD_decompressStream(state_, &out, &in);
    if (ZSTD_isError(code) != 0) return damaged(ZSTD_getErrorName(code));
    return Step{.taken = in.pos, .given = out.pos, .ends_frame = code == 0};
  }

  ZSTD_DCtx* state_ = ZSTD_createDCtx();
};

}  // namespace

Result<Source> decompressed(const Source& source, const DataLimits& limits) {
  ML_ASSIGN_OR_RETURN(const std::string head, source.head(4));
  std::uint32_t magic = 0;  // little-endian
  head.copy(reinterpret_cast<char*>(&magic), sizeof magic);
  if ((magic & 0xFFFFU) == 0x8B1F) return decoded<Gzip>(source, "gzip", limits);
  if (magic == ZSTD_MAGICNUMBER ||
      (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START) {
    return decoded<Zstd>(source, "zstd", limits);
  }
  return source;
}

Status check_unpacked(std::string_view name, std::uint64_t packed, std::uint64_t unpacked,
                      const DataLimits& limits) {
  constexpr std::uint64_t kAlwaysAllowed = 64U << 20U;
  if (std::cmp_greater(unpacked, limits.unpacked_bytes)) {
    return fault(name, ": its unpacked size in bytes is ",
                 over_limit(limits.unpacked_bytes, "unpacked_bytes"));
  }
  if (unpacked > kAlwaysAllowed && unpacked / limits.unpacked_ratio > packed) {
    return fault(name, ": the ratio of its unpacked to its packed size is ",
                 over_limit(limits.unpacked_ratio, "unpacked_ratio"));
  }
  return ok();
}

}  // namespace ml::data
