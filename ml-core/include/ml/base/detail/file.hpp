#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include <ml/base/status.hpp>

namespace ml {

// Errors name the file and the cause, and are of the kind that the caller passes.

// The whole of a file or a pipe. More than `limit` bytes is an error.
Result<std::string> read_file(const std::filesystem::path& file, std::size_t limit,
                              ErrorKind kind = ErrorKind::kOther);

// After an error, a crash or a power cut the file is the old one or the new one, never a mixture.
// Its folder must exist.
Status write_file_atomically(const std::filesystem::path& file, std::string_view bytes,
                             ErrorKind kind = ErrorKind::kOther);

// The same for content in several parts, which are not copied.
Status write_file_atomically(const std::filesystem::path& file,
                             std::span<const std::string_view> parts,
                             ErrorKind kind = ErrorKind::kOther);

}  // namespace ml
