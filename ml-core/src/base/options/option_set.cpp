#include <algorithm>
#include <numeric>
#include <set>

#include <ml/base/options.hpp>

namespace ml {
namespace {

// Levenshtein's distance.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t at = 1; at < row.size(); ++at) {
      const std::size_t replaced = diagonal + (letter == b[at - 1] ? 0 : 1);
      diagonal = row[at];
      row[at] = std::min({replaced, row[at] + 1, row[at - 1] + 1});
    }
  }
  return row.back();
}

std::string_view last_part(std::string_view key) { return key.substr(key.rfind('.') + 1); }

// A wrong or missing section, or a missing unit or first word, counts as two typos however long it
// is.
std::size_t typo_distance(std::string_view typed, std::string_view key) {
  const std::size_t edits = edit_distance(typed, key);
  const std::size_t in_name = edit_distance(last_part(typed), last_part(key));
  return std::min(edits, key.starts_with(typed) || key.ends_with(concat('_', last_part(typed)))
                             ? 2
                             : 2 + in_name);
}

}  // namespace

Result<Option*> OptionSet::find(std::string_view key) {
  const auto found = std::ranges::find(options_, key, &Option::key);
  if (found != options_.end()) return &*found;

  const auto typos = [&](const Option& option) { return typo_distance(key, option.key()); };
  const auto nearest = std::ranges::min_element(options_, {}, typos);
  const bool close = nearest != options_.end() && typos(*nearest) <= 1 + key.size() / 3;
  return error(ErrorKind::kConfiguration, "unknown key '", key, "'",
               close ? concat("; did you mean '", nearest->key(), "'?") : "");
}

Status OptionSet::set(std::string_view key, std::string_view text) {
  ML_ASSIGN_OR_RETURN(Option* const option, find(key));
  return option->set(text);
}

Status OptionSet::validate() const {
  std::set<std::string_view> keys;
  for (const Option& option : options_) {
    if (!keys.insert(option.key()).second) {
      return error(ErrorKind::kConfiguration, "the key '", option.key(), "' is declared twice");
    }
    ML_RETURN_IF_ERROR(option.validate());
  }
  return ok();
}

}  // namespace ml
