#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include <ml/base/status.hpp>

// What serve and predict keep of one instrument over a restart.
namespace ml {

struct StoredState {
  std::string trader;  // from save()
  std::map<std::string, std::string> notes;
};

// A name is the user's text, so it never becomes a path.
std::filesystem::path state_file(const std::filesystem::path& folder, const std::string& name);

// Empty where there is no such file.
Result<std::optional<StoredState>> read_state_file(const std::filesystem::path& file);
Status write_state_file(const std::filesystem::path& file, const StoredState& state);

}  // namespace ml
