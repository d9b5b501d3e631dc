#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

namespace ml {

// A message in the wire format of Protocol Buffers, to which fields are added by their numbers. The
// official library is not linked, since LibTorch and Arrow each bring another version of it.
class ProtobufMessage {
 public:
  const std::string& bytes() const { return bytes_; }

  ProtobufMessage& add_integer(int field, std::int64_t value) {
    add_key(field, kVarint);
    add_varint(static_cast<std::uint64_t>(value));
    return *this;
  }
  ProtobufMessage& add_float(int field, float value) { return add_fixed(field, kFixed32, value); }
  ProtobufMessage& add_double(int field, double value) { return add_fixed(field, kFixed64, value); }
  ProtobufMessage& add_bytes(int field, std::string_view value) {
    add_key(field, kWithLength);
    add_varint(value.size());
    bytes_ += value;
    return *this;
  }
  ProtobufMessage& add_message(int field, const ProtobufMessage& value) {
    return add_bytes(field, value.bytes_);
  }

 private:
  enum WireType : std::uint8_t { kVarint = 0, kFixed64 = 1, kWithLength = 2, kFixed32 = 5 };

  void add_key(int field, WireType type) { add_varint((8 * field) + type); }
  void add_varint(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7U) bytes_ += static_cast<char>(value | 0x80U);
    bytes_ += static_cast<char>(value);
  }
  ProtobufMessage& add_fixed(int field, WireType type, auto value) {
    static_assert(std::endian::native == std::endian::little);
    add_key(field, type);
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    return *this;
  }

  std::string bytes_;
};

}  // namespace ml
