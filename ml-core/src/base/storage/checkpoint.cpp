#include <ml/base/storage/checkpoint.hpp>

#include <array>
#include <new>

#include <sodium.h>

#include <ml/base/storage/detail/file.hpp>

#include "base/storage/safetensors.hpp"

namespace ml {
namespace {

constexpr const char* kVersionKey = "mltrade.format";
constexpr const char* kCheckpointVersion = "1";
constexpr const char* kDigestKey = "mltrade.sha256";
constexpr std::size_t kMaxFileBytes = std::size_t{64} << 30U;

// Numbers go in as 8 little-endian bytes, and text after its length, so that no two sequences of
// fields make the same stream.
class Sha256 {
 public:
  Sha256() { crypto_hash_sha256_init(&state_); }

  void add(std::uint64_t number) { update(&number, sizeof number); }
  void add(std::string_view text) {
    add(text.size());
    update(text.data(), text.size());
  }

  std::string finish() {
    std::array<unsigned char, crypto_hash_sha256_BYTES> digest{};
    crypto_hash_sha256_final(&state_, digest.data());
    std::array<char, 2 * crypto_hash_sha256_BYTES + 1> hex{};
    return sodium_bin2hex(hex.data(), hex.size(), digest.data(), digest.size());
  }

 private:
  void update(const void* bytes, std::size_t size) {
    crypto_hash_sha256_update(&state_, static_cast<const unsigned char*>(bytes), size);
  }

  crypto_hash_sha256_state state_{};
};

// Of the content and not the layout, so it survives a rewrite by another safetensors library.
std::string content_sha256(const Checkpoint& checkpoint) {
  Sha256 hash;
  hash.add(weights_sha256(checkpoint));
  for (const auto& [key, value] : checkpoint.metadata) {
    hash.add(key);
    hash.add(value);
  }
  return hash.finish();
}

Result<safetensors::Encoded> encode_with_digest(const Checkpoint& checkpoint) {
  auto metadata = checkpoint.metadata;
  if (!metadata.emplace(kVersionKey, kCheckpointVersion).second ||
      !metadata.emplace(kDigestKey, content_sha256(checkpoint)).second) {
    return error(ErrorKind::kCheckpoint, "the metadata keys ", kVersionKey, " and ", kDigestKey,
                 " are reserved");
  }
  return safetensors::encode(checkpoint.tensors, metadata);
}

}  // namespace

Result<Checkpoint> decode_checkpoint(std::string_view bytes) {
  ML_ASSIGN_OR_RETURN(Checkpoint checkpoint, safetensors::decode(bytes));
  const auto version = checkpoint.metadata.extract(kVersionKey);
  const auto digest = checkpoint.metadata.extract(kDigestKey);
  if (!version && !digest) return checkpoint;
  if (version && version.mapped() != kCheckpointVersion) {
    return error(ErrorKind::kCheckpoint, "the checkpoint has format ", version.mapped(),
                 ", and this build reads format ", kCheckpointVersion,
                 "; use the version that wrote it");
  }
  if (!version || !digest || digest.mapped() != content_sha256(checkpoint)) {
    return error(ErrorKind::kCheckpoint,
                 "the content does not match its SHA-256, so the file was damaged or altered");
  }
  return checkpoint;
}

Result<std::string> encode_checkpoint(const Checkpoint& checkpoint) {
  ML_ASSIGN_OR_RETURN(safetensors::Encoded encoded, encode_with_digest(checkpoint));
  for (const std::string_view part : encoded.data) encoded.head += part;
  return std::move(encoded.head);
}

Status save_checkpoint(const Checkpoint& checkpoint, const std::filesystem::path& file) {
  Result<safetensors::Encoded> encoded = encode_with_digest(checkpoint);
  if (!encoded.ok()) return with_context(encoded.status(), file.string());
  std::vector<std::string_view>& parts = encoded->data;
  parts.insert(parts.begin(), encoded->head);
  return write_file_atomically(file, parts, ErrorKind::kCheckpoint);
}

Result<Checkpoint> load_checkpoint(const std::filesystem::path& file) try {
  ML_ASSIGN_OR_RETURN(const std::string bytes,
                      read_file(file, kMaxFileBytes, ErrorKind::kCheckpoint));
  Result<Checkpoint> checkpoint = decode_checkpoint(bytes);
  if (!checkpoint.ok()) return with_context(checkpoint.status(), file.string());
  return checkpoint;
} catch (const std::bad_alloc&) {
  return error(ErrorKind::kMemory, file.string(), ": the checkpoint does not fit in memory");
}

std::string weights_sha256(const Checkpoint& checkpoint) {
  Sha256 hash;
  for (const auto& [name, tensor] : checkpoint.tensors) {
    hash.add(name);
    hash.add(safetensors::info(tensor.dtype).name);
    hash.add(tensor.shape.size());
    for (const std::int64_t size : tensor.shape) hash.add(size);
    hash.add(safetensors::bytes_of(tensor));
  }
  return hash.finish();
}

}  // namespace ml
