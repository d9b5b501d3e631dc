#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <ml/base/status.hpp>

namespace ml::data {

// Unlike the library's own tree, it keeps the file's order, repeated keys and the digits of
// numbers, all in linear time.
struct JsonNode {  // NOLINT(misc-no-recursion): copying, no deeper than parse_json() allows
  enum class Kind : std::uint8_t { kValue, kArray, kObject };

  Kind kind = Kind::kValue;
  std::string key;   // in the object above
  std::string text;  // of a value; empty for null
  std::vector<JsonNode> children;

  bool is_value() const { return kind == Kind::kValue; }
  bool is_array() const { return kind == Kind::kArray; }
  bool is_object() const { return kind == Kind::kObject; }
};

// Also takes the NaN that Python writes, as null.
Result<JsonNode> parse_json(std::string text, int depth_limit);

}  // namespace ml::data
