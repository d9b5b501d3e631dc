#pragma once

#include "infra/data/bytes/stream.hpp"

namespace ml::data {

// Text in UTF-16, UTF-32 or Windows-1252 as UTF-8. The first 64 KiB decide which it is. A
// byte-order mark stays, as that of UTF-8.
Result<Source> as_utf8(const Source& source);

}  // namespace ml::data
