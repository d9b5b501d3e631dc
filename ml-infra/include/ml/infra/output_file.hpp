#pragma once

#include <filesystem>
#include <functional>
#include <ostream>
#include <vector>

#include <ml/base/status.hpp>

namespace ml {

struct OutputFile {
  std::filesystem::path path;
  bool replace = false;

  // Files, folders, patterns or "-" that are read for it. It is an error if it is one of their
  // files.
  std::vector<std::filesystem::path> inputs;
};

// The file gets its name only once `write` has succeeded, and a second writer meanwhile is refused.
// A pipe or a device is written directly.
Status write_output(const OutputFile& file, const std::function<Status(std::ostream&)>& write);

}  // namespace ml
