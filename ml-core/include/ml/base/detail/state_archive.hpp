#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace ml {

// Saves or restores a small state through one list of its fields:
//
//   void serialize(auto& archive) { archive(count_, mean_, window_); }
//
// Each number takes a 64-bit word, so what is saved does not depend on how a class is laid out.
class StateArchive {
 public:
  // One that is written.
  StateArchive() = default;

  // One that is read. Past its end it gives zeros.
  explicit StateArchive(std::vector<std::uint64_t> words)
      : words_(std::move(words)), reads_(true) {}

  // Numbers, optional ones, enums, ranges of a known length, and classes that have serialize().
  void operator()(auto&... fields) { (serialize(fields), ...); }

  const std::vector<std::uint64_t>& words() const { return words_; }
  std::string bytes() const {
    return {reinterpret_cast<const char*>(words_.data()), sizeof words_[0] * words_.size()};
  }
  bool was_read_whole() const { return next_ == words_.size(); }

 private:
  template <class T>
  void serialize(T& field) {
    if constexpr (std::is_floating_point_v<T>) {
      field =
          static_cast<T>(std::bit_cast<double>(pass(std::bit_cast<std::uint64_t>(1.0 * field))));
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      field = static_cast<T>(pass(static_cast<std::uint64_t>(field)));
    } else if constexpr (requires { field.has_value(); }) {
      bool is_set = field.has_value();
      auto value = field.value_or(0);
      (*this)(is_set, value);
      field = is_set ? T(value) : T();
    } else if constexpr (std::ranges::range<T>) {
      for (auto& element : field) serialize(element);
    } else {
      field.serialize(*this);
    }
  }

  std::uint64_t pass(std::uint64_t word) {
    if (!reads_) return words_.emplace_back(word);
    return next_++ < words_.size() ? words_[next_ - 1] : 0;
  }

  std::vector<std::uint64_t> words_;
  bool reads_ = false;
  std::size_t next_ = 0;
};

}  // namespace ml
