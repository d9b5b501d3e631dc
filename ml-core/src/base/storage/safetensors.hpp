#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <ml/base/storage/checkpoint.hpp>

// The safetensors format: a u64 size, a JSON header of that size, then the tensors' bytes.
namespace ml::safetensors {

struct TypeInfo {
  std::string_view name;
  std::size_t bytes;
};

// In the order of DType.
inline constexpr std::array<TypeInfo, 6> kTypes = {
    {{"F32", 4}, {"F64", 8}, {"I32", 4}, {"I64", 8}, {"U8", 1}, {"I8", 1}}};

inline TypeInfo info(DType dtype) { return kTypes.at(static_cast<std::size_t>(dtype)); }

inline std::string_view bytes_of(const HostTensor& tensor) {
  return {reinterpret_cast<const char*>(tensor.bytes.data()), tensor.bytes.size()};
}

// A file is `head`, then each of `data`, which are views of the tensors.
struct Encoded {
  std::string head;
  std::vector<std::string_view> data;
};

Result<Encoded> encode(const std::map<std::string, HostTensor>& tensors,
                       const std::map<std::string, std::string>& metadata);

// Refuses holes, overlaps, repeated keys and trailing bytes.
Result<Checkpoint> decode(std::string_view file);

}  // namespace ml::safetensors
