#include "infra/text/csv.hpp"

#include <absl/strings/str_replace.h>

#include <ml/base/status.hpp>

#include "infra/text/strings.hpp"

namespace ml {

std::string text_cell(std::string_view text) {
  const bool like_formula = trim(text).find_first_of("=+-@") == 0;
  std::string cell = concat(like_formula ? "'" : "", text);
  if (cell.find_first_of(",;\"\t\r\n") == kNowhere) return cell;
  return concat('"', absl::StrReplaceAll(cell, {{"\"", "\"\""}}), '"');
}

}  // namespace ml
