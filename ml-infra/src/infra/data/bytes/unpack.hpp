#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include <ml/infra/data/data_options.hpp>

#include "infra/data/bytes/stream.hpp"

// Compression and archives. A stream that stops early or fails its checksum is an error.
namespace ml::data {

// What is inside gzip or zstd. Any other source comes back as it is.
Result<Source> decompressed(const Source& source, const DataLimits& limits);

// The files in a zip archive, or the sheets of a workbook. Any other source comes back alone.
Result<std::vector<Source>> members_of(const Source& source, const DataOptions& options);

// Whether `packed` bytes may become `unpacked` ones.
Status check_unpacked(std::string_view name, std::uint64_t packed, std::uint64_t unpacked,
                      const DataLimits& limits);

}  // namespace ml::data
