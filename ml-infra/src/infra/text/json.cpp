#include "infra/text/json.hpp"

namespace ml {

std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Result<Json> parse_stored(std::string_view text, int version, std::string_view things) {
  Json json = Json::parse(text);
  if (json.at("version") == version) return json;
  return error(ErrorKind::kCheckpoint, "this mltrade reads ", things, " of version ", version,
               ", not ", dump(json.at("version")));
}

}  // namespace ml
