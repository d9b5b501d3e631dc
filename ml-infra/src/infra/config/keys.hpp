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

struct KeyValue {
  std::string key;
  std::string value;  // as --set takes it
};

// Where `options` differ from `usual`, in the order of their declaration.
template <Declared Options>
std::vector<KeyValue> changed_keys(Options options, Options usual = {}) {
  OptionSet given;
  OptionSet unchanged;
  declare(given, options);
  declare(unchanged, usual);
  std::vector<KeyValue> changed;
  auto original = unchanged.begin();
  for (const Option& option : given) {
    if (option.text() != (original++)->text()) changed.push_back({option.key(), option.text()});
  }
  return changed;
}

}  // namespace ml
