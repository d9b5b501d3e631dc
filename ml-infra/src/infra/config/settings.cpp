#include <ml/infra/config/settings.hpp>

#include <absl/strings/ascii.h>

#include <ml/base/options.hpp>

#include "infra/config/keys.hpp"

namespace ml {
namespace {

std::string trimmed(std::string_view text) {
  return std::string(absl::StripAsciiWhitespace({text.data(), text.size()}));
}

Status apply_setting(const Setting& setting, OptionSet& options) {
  const bool has_value = !std::holds_alternative<std::monostate>(setting.value);
  if (const Option* member = first_in_section(options, setting.key)) {
    if (!has_value) return ok();  // a section whose keys are all commented out
    return error(ErrorKind::kConfiguration, "'", setting.key,
                 "' is a section and takes no value; set a key in it, such as '", member->key(),
                 "'");
  }

  ML_ASSIGN_OR_RETURN(Option* const option, options.find(setting.key));
  if (const auto* text = std::get_if<std::string>(&setting.value)) return option->set(*text);
  if (const auto* items = std::get_if<std::vector<std::string>>(&setting.value)) {
    return option->set_items(*items);
  }
  return error(ErrorKind::kConfiguration, setting.key, " has no value; give it ", option->allowed(),
               ", or leave it out");
}

}  // namespace

Result<Setting> parse_setting(std::string_view assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals == std::string_view::npos) {
    return error(ErrorKind::kConfiguration, "--set takes key=value, not '", assignment, "'");
  }
  return Setting{.key = trimmed(assignment.substr(0, equals)),
                 .value = trimmed(assignment.substr(equals + 1)),
                 .origin = "--set"};
}

Status apply_settings(const Settings& settings, OptionSet& options) {
  for (const Setting& setting : settings) {
    ML_RETURN_IF_ERROR(with_context(apply_setting(setting, options), setting.origin));
  }
  return ok();
}

}  // namespace ml
