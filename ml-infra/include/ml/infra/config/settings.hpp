#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <ml/base/status.hpp>

namespace ml {

class OptionSet;

// What a user wrote for one key, not yet checked against any option.
struct Setting {
  std::string key;                                                            // "costs.spread_bps"
  std::variant<std::monostate, std::string, std::vector<std::string>> value;  // none, one or a list
  std::string origin = "settings";  // "run.yaml:14" or "--set": errors start with it
};

// Where two have the same key, the later one wins.
using Settings = std::vector<Setting>;

// "key=value", as --set takes it.
Result<Setting> parse_setting(std::string_view assignment);

// A YAML map whose keys are nested, dotted or both.
Result<Settings> read_settings(const std::filesystem::path& file);

Status apply_settings(const Settings& settings, OptionSet& options);

// YAML from which read_settings() and apply_settings() restore every value exactly.
std::string to_yaml(const OptionSet& options);

}  // namespace ml
