#include "infra/data/bytes/xml.hpp"

#include <memory>
#include <string>

#include <expat.h>

#include "infra/data/cells/messages.hpp"

namespace ml::data {
namespace {

std::string_view local_name(std::string_view name) { return name.substr(name.rfind(':') + 1); }

struct ParserState {
  const XmlVisitor* visitor;
  std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser{XML_ParserCreate(nullptr),
                                                                      XML_ParserFree};
  std::string text;
  Status status;

  static ParserState& of(void* own) { return *static_cast<ParserState*>(own); }

  static void start(void* own, const char* name, const char** attributes) {
    of(own).text.clear();
    of(own).visitor->start({local_name(name), attributes});
  }

  static void end(void* own, const char* name) {
    ParserState& parse = of(own);
    parse.status.Update(parse.visitor->end(local_name(name), parse.text));
    if (!parse.status.ok()) XML_StopParser(parse.parser.get(), XML_FALSE);
  }

  static void add_text(void* own, const char* text, int size) { of(own).text.append(text, size); }
};

}  // namespace

std::string_view XmlTag::operator[](std::string_view attribute) const {
  for (const char* const* pair = attributes; *pair != nullptr; pair += 2) {
    if (local_name(pair[0]) == attribute) return pair[1];
  }
  return {};
}

Status parse_xml(const Source& source, const XmlVisitor& visitor) {
  ML_ASSIGN_OR_RETURN(const StreamPtr stream, source.open());
  ParserState parse{&visitor};
  XML_Parser parser = parse.parser.get();
  XML_SetUserData(parser, &parse);
  XML_SetElementHandler(parser, ParserState::start, ParserState::end);
  XML_SetCharacterDataHandler(parser, ParserState::add_text);
  while (true) {
    ML_ASSIGN_OR_RETURN(const std::string_view bytes, stream->peek());
    if (XML_Parse(parser, bytes.data(), static_cast<int>(bytes.size()), bytes.empty() ? 1 : 0) !=
        XML_STATUS_OK) {
      ML_RETURN_IF_ERROR(parse.status);
      return fault(source.name, ": it is damaged (", XML_ErrorString(XML_GetErrorCode(parser)),
                   "); save it again");
    }
    if (bytes.empty()) return ok();
    stream->skip(bytes.size());
  }
}

}  // namespace ml::data
