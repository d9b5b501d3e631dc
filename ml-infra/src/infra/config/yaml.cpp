// Settings from YAML, and options to YAML.
#include "infra/config/yaml.hpp"

#include <algorithm>
#include <map>

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <nlohmann/ordered_map.hpp>
#include <yaml-cpp/yaml.h>

#include <ml/base/storage/detail/file.hpp>
#include <ml/infra/config/settings.hpp>

#include "infra/config/migration.hpp"

namespace ml {
namespace {

constexpr std::string_view kConfigurationVersion = "2";
constexpr std::uintmax_t kMaxBytes = 1U << 20U;
// Aliases let a small file nest without end, or repeat a map exponentially.
constexpr std::size_t kMaxKeyLength = 200;
constexpr std::size_t kMaxKeys = 10'000;
constexpr std::string_view kDataHint = "if it holds bars, pass it with --data";

// Turns nested maps into settings with dotted keys.
class Flattener {
 public:
  Flattener(std::string file, Settings& settings) : file_(std::move(file)), settings_(settings) {}

  Status add_map(const YAML::Node& map, const std::string& prefix) {  // NOLINT(misc-no-recursion)
    for (const auto& entry : map) {
      const std::string origin = concat(file_, ":", entry.first.Mark().line + 1);
      if (!entry.first.IsScalar()) return refuse(origin, "a key must be a name");
      const std::string key = prefix + entry.first.Scalar();
      if (key.size() > kMaxKeyLength || origins_.size() >= kMaxKeys) {
        return refuse(origin, "the limits are ", kMaxKeys, " keys of ", kMaxKeyLength, " letters");
      }
      if (const auto [first, is_new] = origins_.emplace(key, origin); !is_new) {
        return refuse(origin, "'", key, "' is already set at ", first->second, "; keep one");
      }
      const bool is_section = entry.second.IsMap() && entry.second.size() > 0;
      ML_RETURN_IF_ERROR(is_section ? add_map(entry.second, key + '.')
                                    : add_value(entry.second, {.key = key, .origin = origin}));
    }
    return ok();
  }

  bool is_version_1() const { return is_version_1_; }

 private:
  template <class... Parts>
  static Status refuse(const std::string& origin, const Parts&... parts) {
    return error(ErrorKind::kConfiguration, origin, ": ", parts...);
  }

  Status add_value(const YAML::Node& node, Setting setting) {
    if (setting.key == "version") {
      is_version_1_ = node.Scalar() == "1";
      if (is_version_1_ || node.Scalar() == kConfigurationVersion) return ok();
      return refuse(setting.origin, "this mltrade reads configurations of version 1 or ",
                    kConfigurationVersion, ", not '", node.Scalar(), "'");
    }
    if (node.IsScalar()) setting.value = node.Scalar();
    if (node.IsSequence()) {
      auto& items = setting.value.emplace<std::vector<std::string>>();
      for (const YAML::Node& item : node) {
        if (!item.IsScalar()) {
          return refuse(setting.origin, "the list under '", setting.key,
                        "' must hold plain values; the keys of a section take no '-'");
        }
        items.push_back(item.Scalar());
      }
    }
    settings_.push_back(std::move(setting));
    return ok();
  }

  std::string file_;
  std::map<std::string, std::string> origins_;  // of every key so far, sections too
  Settings& settings_;
  bool is_version_1_ = false;
};

// YAML forbids tabs that indent, and the library knows no line that ends in CR alone, nor a
// no-break space after a key. Editors write them all. A tab is one of the file's own steps.
std::string with_plain_layout(const std::string& text) {
  if (text.find('\0') != std::string::npos) return text;  // UTF-16, which the library decodes
  std::vector<std::string> lines =
      absl::StrSplit(absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}}), '\n');
  const auto indented = std::ranges::find_if(lines, [](const std::string& line) {
    const std::size_t first = line.find_first_not_of(' ');
    return first > 0 && first < line.size() && absl::ascii_isalpha(line[first]);
  });
  const std::size_t width = indented == lines.end() ? 2 : indented->find_first_not_of(' ');
  const std::string step(std::min<std::size_t>(width, 8), ' ');
  for (std::string& line : lines) {
    const std::size_t key = std::min(line.find_first_not_of(" \t"), line.size());
    const std::size_t value = std::min(line.find_first_of("\"'"), line.size());
    line = absl::StrCat(absl::StrReplaceAll(line.substr(0, key), {{"\t", step}}),
                        absl::StrReplaceAll(line.substr(key, value - key), {{":\u00A0", ": "}}),
                        line.substr(value));
  }
  return absl::StrJoin(lines, "\n");
}

Result<Settings> parse(const std::string& text, const std::string& file) {
  std::vector<YAML::Node> documents = YAML::LoadAll(with_plain_layout(text));
  std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
  if (documents.empty()) return Settings();
  if (!documents.front().IsMap()) {
    return error(ErrorKind::kConfiguration, file, ":", documents.front().Mark().line + 1,
                 ": a configuration is made of 'key: value' lines; ", kDataHint);
  }
  if (documents.size() > 1) {
    return error(ErrorKind::kConfiguration, file, ":", documents[1].Mark().line + 1,
                 ": a second YAML document starts here; a configuration has one");
  }
  Settings settings;
  Flattener flattener(file, settings);
  ML_RETURN_IF_ERROR(flattener.add_map(documents.front(), ""));
  if (flattener.is_version_1()) migrate_from_version_1(settings, file);
  return settings;
}

// yaml-cpp's emitter would replace bytes that are not UTF-8, and a path must come back as it was.
std::string in_quotes(std::string_view text) {
  std::string out = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') out += '\\';
    out += absl::ascii_iscntrl(letter) ? absl::StrFormat("\\x%02x", letter) : std::string{letter};
  }
  return out + '"';
}

}  // namespace

std::string yaml_version() { return concat("version: ", kConfigurationVersion, "\n"); }

std::string yaml_comment(std::string_view text) {
  constexpr std::size_t kWidth = 98;
  std::string comment;
  const std::vector<std::string> lines =
      absl::StrSplit(std::string(text), absl::ByAnyChar("\r\n"), absl::SkipEmpty());
  for (std::string_view line : lines) {
    while (!line.empty()) {
      const std::size_t end = line.size() > kWidth ? line.rfind(' ', kWidth) : std::string::npos;
      comment += concat("# ", line.substr(0, end), "\n");
      line.remove_prefix(end == std::string::npos ? line.size() : end + 1);
    }
  }
  return comment;
}

std::string yaml_value(const Option& option) {
  std::vector<std::string> items = option.items();
  if (option.kind() == OptionKind::kText || option.kind() == OptionKind::kTextList) {
    std::ranges::transform(items, items.begin(), in_quotes);
  }
  return option.is_list() ? '[' + absl::StrJoin(items, ", ") + ']' : items.front();
}

Result<Settings> read_settings(const std::filesystem::path& file) {
  std::error_code unknown_size;
  if (std::filesystem::file_size(file, unknown_size) > kMaxBytes && !unknown_size) {
    return error(ErrorKind::kConfiguration, file.string(), ": a configuration is at most 1 MiB; ",
                 kDataHint);
  }
  ML_ASSIGN_OR_RETURN(const std::string text,
                      read_file(file, kMaxBytes, ErrorKind::kConfiguration));
  try {
    return parse(text, file.string());
  } catch (const YAML::Exception& failure) {
    return error(ErrorKind::kConfiguration, file.string(), ":", failure.mark.line + 1,
                 ": not valid YAML (", failure.msg, "); check the indentation, colons and quotes");
  }
}

std::string to_yaml(const OptionSet& options) {
  std::string yaml = yaml_version();
  nlohmann::ordered_map<std::string, std::string> sections;  // name and lines, as first declared
  for (const Option& option : options) {
    const std::size_t dot = option.key().find('.');
    if (dot == std::string::npos) {
      yaml += concat(option.key(), ": ", yaml_value(option), "\n");
      continue;
    }
    const std::string name = option.key().substr(0, dot);
    sections[name] += concat("  ", option.key().substr(dot + 1), ": ", yaml_value(option), "\n");
  }
  for (const auto& [name, lines] : sections) yaml += concat("\n", name, ":\n", lines);
  return yaml;
}

}  // namespace ml
