#pragma once

#include <filesystem>
#include <string>

#include <ml/base/status.hpp>
#include <ml/runtime/limits.hpp>

namespace ml::serving {

// Keeps the limits that are in force for one served name, so that an instrument which is new after
// a restart gets them too. Without a folder it keeps nothing.
class LimitsFile {
 public:
  LimitsFile() = default;
  LimitsFile(const std::filesystem::path& folder, const std::string& served);

  Result<runtime::Limits> read() const;
  Status write(const runtime::Limits& limits) const;

 private:
  std::filesystem::path file_;
};

}  // namespace ml::serving
