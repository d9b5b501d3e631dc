#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "infra/data/tables/json_tree.hpp"

namespace ml::data {

struct JsonCell {
  std::string path;  // "hd.ts_event"; in a row without names, the column's number
  std::string_view text;
};

// False ends the walk.
using JsonRowVisitor = std::function<bool(const std::vector<JsonCell>&)>;

// Finds the rows of prices, however deep they lie, in any of these shapes:
//   a list of objects, or of lists, with or without a list of names beside it
//   an object of objects, keyed by time
//   a list, or an object keyed by time, for each column
//   one object or one list, which is one row
// A symbol above the rows, or the key of one list among several, becomes a cell of each row.
Status visit_json_rows(const JsonNode& root, const JsonRowVisitor& visit);

}  // namespace ml::data
