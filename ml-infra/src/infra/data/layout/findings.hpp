#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <ml/infra/data/data_options.hpp>

namespace ml::data {

// A row of one of the files that are read.
struct Place {
  std::int64_t table : 24 = 0;
  std::int64_t number : 40 = 0;
};

// Rows of one kind.
struct RowCount {
  std::int64_t count = 0;
  Place first;
  std::string why;  // for the first

  void add(Place place, std::string_view detail = "") {
    if (count++ > 0) return;
    first = place;
    why = detail;
  }

  void append(const RowCount& later) {
    if (count > 0) {
      count += later.count;
    } else {
      *this = later;
    }
  }
};

// What the stages of the reader have to say. The files of a folder say the same only once.
struct Findings {
  std::vector<ReadingChoice> decisions;
  std::vector<std::string> warnings;
  RowCount no_prices;
  RowCount no_volume;
  RowCount repeated;
  RowCount swapped;
  RowCount widened;
  RowCount rescaled;
  RowCount bad;
  std::optional<Place>
      conflicting_row;  // the row that the first bad one is at odds with, if that is why

  void decide(std::string_view topic, std::string choice) {
    add_once(decisions, {.topic = std::string(topic), .choice = std::move(choice)});
  }

  template <class... Parts>
  void warn(const Parts&... parts) {
    add_once(warnings, concat(parts...));
  }

 private:
  template <class T>
  static void add_once(std::vector<T>& list, T item) {
    if (std::find(list.begin(), list.end(), item) == list.end()) list.push_back(std::move(item));
  }
};

}  // namespace ml::data
