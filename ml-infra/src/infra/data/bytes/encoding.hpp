#pragma once

#include <string>

#include "infra/data/bytes/stream.hpp"

namespace ml::data {

// Text as UTF-8. Where `encoding` is empty, ICU tells it from the first 64 KiB. A byte-order mark
// may stay, as that of UTF-8.
Result<Source> as_utf8(const Source& source, std::string encoding);

}  // namespace ml::data
