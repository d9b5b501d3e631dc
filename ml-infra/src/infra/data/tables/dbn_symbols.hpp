#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <ml/base/status.hpp>

namespace ml::data {

// A little-endian field, at any alignment. The caller has checked that it lies inside `bytes`.
template <class T>
T field_at(std::string_view bytes, std::size_t offset) {
  T value{};
  std::memcpy(&value, bytes.data() + offset, sizeof(T));
  return value;
}

// Which symbol an instrument id of a DBN file stands for, and when.
class DbnSymbols {
 public:
  // `header` is the file up to its first record. Of several symbols at once, `preferred` wins.
  static Result<DbnSymbols> read(std::string_view header, std::string preferred);

  // A live session maps its symbols in records.
  void add_record(std::string_view record);

  // Empty if the file does not say.
  std::string_view find(std::uint32_t instrument, std::uint64_t time_ns) const;

 private:
  struct Interval {
    std::string symbol;
    std::uint32_t first = 0;  // YYYYMMDD
    std::uint32_t end = UINT32_MAX;
  };

  int version_ = 0;
  std::size_t width_ = 0;
  std::string preferred_;
  std::unordered_map<std::uint32_t, std::vector<Interval>> intervals_;
};

}  // namespace ml::data
