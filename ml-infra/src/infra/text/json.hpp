#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include <ml/base/status.hpp>

namespace ml {

using Json = nlohmann::ordered_json;

// Bytes that are not UTF-8, as a path may hold, become U+FFFD. Numbers that are not finite are
// null.
std::string dump(const Json& json, int indent = -1);

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

// Empty where the object has no text under this key.
inline std::optional<std::string> text_in(const Json& json, const char* key) {
  const auto found = json.find(key);
  if (found == json.end() || !found->is_string()) return std::nullopt;
  return found->get<std::string>();
}

// Of what was stored: a checkpoint error unless its "version" is this one. `things` names its kind,
// in the plural. Throws a Json::exception where it is no JSON or has no version.
Result<Json> parse_stored(std::string_view text, int version, std::string_view things);

}  // namespace ml
