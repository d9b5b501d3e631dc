#pragma once

#include <filesystem>
#include <vector>

#include <ml/infra/data/data_options.hpp>

#include "infra/data/bytes/stream.hpp"

namespace ml::data {

// What a path stands for, in order of name: a file, standard input, all files under a folder, or
// those that match a pattern. Archives are opened and compression is undone.
Result<std::vector<Source>> find_sources(const std::filesystem::path& path,
                                         const DataOptions& options);

// Hidden files, and those that Parquet's writers and Excel leave beside the data.
bool is_side_file(std::string_view name);

// Its file's name, without the endings of its format and its compression, or one such as _quotes.
std::string stem_of(const Source& source);

// The files alone.
Result<std::vector<std::filesystem::path>> files_of(const std::filesystem::path& path);

}  // namespace ml::data
