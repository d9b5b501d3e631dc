#pragma once

#include <functional>
#include <string_view>

#include "infra/data/bytes/stream.hpp"

namespace ml::data {

// The start of an element. All names are without their namespace's prefix.
struct XmlTag {
  std::string_view name;
  const char** attributes = nullptr;  // names and values in turn, and then null

  // Empty where there is none.
  std::string_view operator[](std::string_view attribute) const;
};

struct XmlVisitor {
  std::function<void(const XmlTag&)> start = [](const XmlTag&) {};

  // With the text since the last tag. An error ends the parse.
  std::function<Status(std::string_view name, std::string_view text)> end =
      [](std::string_view, std::string_view) { return ok(); };
};

Status parse_xml(const Source& source, const XmlVisitor& visitor);

}  // namespace ml::data
