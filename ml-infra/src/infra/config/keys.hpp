#pragma once

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include <ml/base/options.hpp>

namespace ml {

template <class Starts = std::initializer_list<std::string_view>>
bool starts_with_any(std::string_view key, const Starts& starts) {
  return std::ranges::any_of(starts,
                             [key](std::string_view start) { return key.starts_with(start); });
}

// The options that `parts` declare, as views of them.
OptionSet keys_of(auto&... parts) {
  OptionSet set;
  (declare(set, parts), ...);
  return set;
}

// Null where no key is in a section of this name.
inline const Option* first_in_section(const OptionSet& options, const std::string& section) {
  const auto found = std::ranges::find_if(
      options, [&](const Option& option) { return option.key().starts_with(section + '.'); });
  return found == options.end() ? nullptr : &*found;
}

struct KeyValue {
  std::string key;
  std::string value;  // as --set takes it
};

// Where `options` differ from `usual`, in the order of their declaration.
template <Declared Options>
std::vector<KeyValue> changed_keys(Options options, Options usual = {}) {
  const OptionSet unchanged = keys_of(usual);
  std::vector<KeyValue> changed;
  auto original = unchanged.begin();
  for (const Option& option : keys_of(options)) {
    if (option.text() != (original++)->text()) changed.push_back({option.key(), option.text()});
  }
  return changed;
}

}  // namespace ml
