#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "infra/data/cells/times.hpp"
#include "infra/data/layout/layout.hpp"
#include "infra/data/series/records.hpp"
#include "infra/data/series/symbol_filter.hpp"

namespace ml::data {

// Gives each text a number, in the order in which they come.
class Numbering {
 public:
  double of(std::string_view text);
  const std::vector<std::string>& texts() const { return texts_; }

  // Takes in the texts of `later`, and changes `numbers` from its own to these.
  void append(const Numbering& later, Records::Values& numbers);

 private:
  std::map<std::string, double, std::less<>> numbers_;
  std::vector<std::string> texts_;
};

// What some rows come to, and all that the rows after them depend on.
struct ParsedRows {
  SymbolFilter symbols;
  TimeReader times;
  Numbering contracts;
  Numbering publishers;
  Records records;
  Findings findings;

  // Adds the next rows, which were parsed on their own, as if they had been parsed after these.
  // False, with nothing added, where that could have made a difference.
  bool append(ParsedRows later);
};

// All that it takes to read any row of one input.
struct RowRules {
  const Input* input = nullptr;
  std::int64_t index = 0;  // of the input
  char decimal = '.';
  const DataOptions* options = nullptr;

  bool has_symbols() const {
    return input->layout.roles[Role::kSymbol] || input->layout.roles[Role::kContract];
  }

  // Where there are symbols, the user may first have to hear that one must be chosen.
  bool stop_at(const ParsedRows& parsed) const {
    return parsed.findings.bad.count > 0 && options->on_bad_row == OnBadRow::kError &&
           !has_symbols();
  }
};

// Adds the rows that `scan` visits to `parsed`.
Status parse_block(const RowScan& scan, const RowRules& rules, ParsedRows& parsed);

}  // namespace ml::data
