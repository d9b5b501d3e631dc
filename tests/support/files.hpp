#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace ml::test {

// A file under MLTRADE_TEST_DATA. Tests that call this carry the tag [data].
std::filesystem::path data_file(std::string_view relative);

std::string read_text(const std::filesystem::path& file);

// A new, empty folder that is removed with this object.
class TempDir {
 public:
  TempDir();
  ~TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path write(std::string_view name, std::string_view content) const;

 private:
  std::filesystem::path path_;
};

}  // namespace ml::test
