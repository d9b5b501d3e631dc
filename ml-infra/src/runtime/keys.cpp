#include <ml/runtime/keys.hpp>

#include <algorithm>

#include <sodium.h>

#include <ml/base/storage/detail/file.hpp>

namespace ml::runtime {
namespace {

using namespace std::string_view_literals;

// The DER before the key's 32 bytes, from RFC 8410.
constexpr auto kPublicStart = "\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00"sv;
constexpr auto kPrivateStart = "\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20"sv;

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

template <class Key>
Result<Key> read_pem(const std::filesystem::path& file, std::string_view label,
                     std::string_view start, std::string_view how_to_make) {
  constexpr std::size_t kMaxBytes = 65536;
  if (sodium_init() < 0) return error(ErrorKind::kOther, "libsodium did not start");
  ML_ASSIGN_OR_RETURN(const std::string text,
                      read_file(file, kMaxBytes, ErrorKind::kConfiguration));
  const std::string opening = concat("-----BEGIN ", label, " KEY-----");
  const std::size_t found = text.find(opening);
  const std::string_view rest =
      found == std::string::npos ? "" : std::string_view(text).substr(found + opening.size());
  const std::string_view body = rest.substr(0, rest.find('-'));

  std::array<unsigned char, 64> der{};
  std::size_t size = 0;
  std::array<unsigned char, 32> key{};
  if (sodium_base642bin(der.data(), der.size(), body.data(), body.size(), " \t\r\n", &size, nullptr,
                        sodium_base64_VARIANT_ORIGINAL) != 0 ||
      size != start.size() + key.size() ||
      !std::equal(der.begin(), der.begin() + start.size(), bytes_of(start))) {
    return error(ErrorKind::kConfiguration, file.string(), ": this is no unencrypted Ed25519 ",
                 label, " KEY in PEM; make one with ", how_to_make);
  }
  std::copy_n(der.begin() + start.size(), key.size(), key.begin());
  return Key{key};
}

struct KeyPair {
  explicit KeyPair(const PrivateKey& key) {
    crypto_sign_seed_keypair(open.bytes.data(), secret.data(), key.seed.data());
  }
  ~KeyPair() { sodium_memzero(secret.data(), secret.size()); }

  PublicKey open;
  std::array<unsigned char, crypto_sign_SECRETKEYBYTES> secret{};
};

}  // namespace

Result<PublicKey> PublicKey::read(const std::filesystem::path& pem) {
  return read_pem<PublicKey>(pem, "PUBLIC", kPublicStart, "openssl pkey -in private.pem -pubout");
}

Result<PrivateKey> PrivateKey::read(const std::filesystem::path& pem) {
  return read_pem<PrivateKey>(pem, "PRIVATE", kPrivateStart, "openssl genpkey -algorithm ed25519");
}

bool PublicKey::verifies(std::string_view message, std::string_view signature) const {
  return signature.size() == crypto_sign_BYTES &&
         crypto_sign_verify_detached(bytes_of(signature), bytes_of(message), message.size(),
                                     bytes.data()) == 0;
}

std::string PrivateKey::sign(std::string_view message) const {
  std::array<unsigned char, crypto_sign_BYTES> signature{};
  crypto_sign_detached(signature.data(), nullptr, bytes_of(message), message.size(),
                       KeyPair(*this).secret.data());
  return {signature.begin(), signature.end()};
}

PublicKey PrivateKey::public_key() const { return KeyPair(*this).open; }

std::string sha256_of(std::string_view bytes) {
  std::array<unsigned char, crypto_hash_sha256_BYTES> digest{};
  crypto_hash_sha256(digest.data(), bytes_of(bytes), bytes.size());
  std::array<char, (2 * crypto_hash_sha256_BYTES) + 1> hex{};
  return sodium_bin2hex(hex.data(), hex.size(), digest.data(), digest.size());
}

}  // namespace ml::runtime
