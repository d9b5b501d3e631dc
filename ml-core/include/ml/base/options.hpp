#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include <ml/base/status.hpp>

// One declaration, beside its struct, gives an option its parsing, validation, text and help:
//
//   void declare(OptionSet& set, Costs& costs) {
//     set.add("costs.spread_bps", costs.spread_bps, "The full spread.").at_least(0);
//   }

namespace ml {

enum class OptionKind : std::uint8_t {
  kBool,
  kInteger,
  kNumber,
  kText,
  kChoice,
  kIntegerList,
  kTextList,
};

// A named view of one field, which must outlive it. Errors are kConfiguration, and name the key.
class Option {
 public:
  // Bounds on a number, or on each element of a list. `between` includes both ends.
  Option& at_least(double low);
  Option& above(double low);
  Option& at_most(double high);
  Option& below(double high);
  Option& between(double low, double high) { return at_least(low).at_most(high); }

  // The word for an empty std::optional, in place of "auto".
  Option& when_empty(std::string_view word);

  const std::string& key() const { return key_; }
  const std::string& help() const { return help_; }
  OptionKind kind() const;
  bool is_list() const;

  // True for an empty std::optional, whose text() is a word whatever the kind.
  bool is_empty() const;

  // What set() takes, in words: "a number from 0 to 1".
  std::string allowed() const;

  // The shortest text that set() turns back into the same value. A list reads [1, 2]; an element
  // that needs it is in double quotes, with its own quotes doubled.
  std::string text() const;

  // A list's elements, without quotes. For any other kind, text() alone.
  std::vector<std::string> items() const;

  // A refused value leaves the field as it was. A list's brackets are optional.
  Status set(std::string_view text);
  Status set_items(std::span<const std::string> items);

  // Checks a value that was written straight into the field.
  Status validate() const;

 private:
  friend class OptionSet;

  struct Choice {
    std::vector<std::string> names;
    std::function<std::size_t()> read;
    std::function<void(std::size_t)> write;
  };
  template <class... Numbers>
  using FieldOf = std::variant<Choice, bool*, std::string*, std::vector<int>*,
                               std::vector<std::string>*, Numbers*..., std::optional<Numbers>*...>;
  using Field = FieldOf<int, std::int64_t, std::uint64_t, float, double>;

  struct Bound {
    double value = 0;
    bool inclusive = true;
  };

  Option(std::string_view key, Field field, std::string_view help)
      : key_(key), help_(help), field_(std::move(field)) {}

  template <class T>
  bool accepts(const T& value) const;
  template <class T>
  bool assign(T* field, std::string_view text) const;
  template <class T>
  bool assign(std::vector<T>* field, std::span<const std::string> items) const;
  std::string bounds_in_words() const;
  Status refusal(std::string_view text) const;

  std::string key_;
  std::string help_;
  Field field_;
  std::optional<Bound> low_;
  std::optional<Bound> high_;
  std::string empty_word_ = "auto";
};

// Options in the order of their declaration.
class OptionSet {
 public:
  // bool, int, int64_t, uint64_t, float, double, a std::optional of a number, std::string,
  // std::vector<int> or std::vector<std::string>.
  template <class T>
  Option& add(std::string_view key, T& field, std::string_view help) {
    return options_.emplace_back(Option(key, &field, help));
  }

  // An enum whose enumerators count up from 0, with their names in that order.
  template <class Enum>
    requires std::is_enum_v<Enum>
  Option& add(std::string_view key, Enum& field, std::span<const std::string_view> names,
              std::string_view help) {
    Option::Choice choice{
        .names = std::vector<std::string>(names.begin(), names.end()),
        .read = [&field] { return static_cast<std::size_t>(field); },
        .write = [&field](std::size_t index) { field = static_cast<Enum>(index); }};
    return options_.emplace_back(Option(key, std::move(choice), help));
  }

  template <class Enum>
    requires std::is_enum_v<Enum>
  Option& add(std::string_view key, Enum& field, std::initializer_list<std::string_view> names,
              std::string_view help) {
    return add(key, field, std::span(names.begin(), names.size()), help);
  }

  // The error for an unknown key suggests the nearest one.
  Result<Option*> find(std::string_view key);
  Status set(std::string_view key, std::string_view text);

  // The first value that its declaration does not allow, or a key that was declared twice.
  Status validate() const;

  auto begin() const { return options_.begin(); }
  auto end() const { return options_.end(); }

 private:
  std::deque<Option> options_;  // references survive add()
};

template <class Options>
concept Declared = requires(OptionSet& set, Options& options) { declare(set, options); };

// Checks a struct against its declare().
template <Declared Options>
Status validate(Options options) {
  OptionSet set;
  declare(set, options);
  return set.validate();
}

}  // namespace ml
