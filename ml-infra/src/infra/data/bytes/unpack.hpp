#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <ml/infra/data/data_options.hpp>

#include "infra/data/bytes/stream.hpp"

// Compression, archives, workbooks and encodings. A stream that stops early or fails its checksum
// is an error.
namespace ml::data {

// What is inside gzip or zstd. Any other source comes back as it is.
Result<Source> decompressed(const Source& source, const DataLimits& limits);

// The files in a zip archive, or the sheets of a workbook. Any other source comes back alone.
Result<std::vector<Source>> members_of(const Source& source, const DataOptions& options);

// The visible sheets of an xlsx workbook (ECMA-376), or the one that the options name, from the
// files in its archive. Each is CSV with a line for each row, and with its dates written out.
Result<std::vector<Source>> sheets_of(const std::string& name, std::span<const Source> parts,
                                      const DataOptions& options);

// Text as UTF-8. Where `encoding` is empty, ICU tells it from the first 64 KiB. A byte-order mark
// may stay, as that of UTF-8.
Result<Source> as_utf8(const Source& source, std::string encoding);

// Whether `packed` bytes may become `unpacked` ones.
Status check_unpacked(std::string_view name, std::uint64_t packed, std::uint64_t unpacked,
                      const DataLimits& limits);

}  // namespace ml::data
