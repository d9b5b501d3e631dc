#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include <ml/base/market/data/bars.hpp>

#include "infra/data/cells/simple_number.hpp"
#include "infra/data/layout/findings.hpp"

namespace ml::data {

// The rows that have a time and prices. A trade is a bar of one price. They are kept by column, so
// that the bars become the result without a copy, and a column that the file lacks costs nothing.
struct Records {
  using Values = std::vector<double>;  // one for each record, or empty

  Bars bars;
  std::vector<Place> places;
  Values quote_volumes;
  Values adjusted_closes;
  Values splits;
  Values contracts;  // indices into contract_names
  Values publishers;
  std::vector<Values> extras;

  std::vector<std::string> contract_names;

  std::size_t size() const { return bars.size(); }

  // Calls `change` with each column that is not empty.
  template <class Change>
  void each_column(const Change& change) {
    change(bars);
    change(places);
    for (Values* values : {&quote_volumes, &adjusted_closes, &splits, &contracts, &publishers}) {
      if (!values->empty()) change(*values);
    }
    for (Values& values : extras) {
      if (!values.empty()) change(values);
    }
  }

  // Growing holds the bars twice for a moment, while room that is never written costs no memory.
  void try_to_reserve(std::size_t count);

  // Each column is as long as the bars, or empty, and stays so.
  void append(const Records& later);

  void keep(const std::vector<bool>& kept);
};

// A missing value becomes the last one known.
void forward_fill(Records::Values& values);

}  // namespace ml::data
