#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <ml/base/statistics/bootstrap.hpp>

namespace ml {

// A run on the bars that all have scored, beside the one with the highest Sharpe ratio there.
struct CommonResult {
  std::vector<double> returns;  // from each of those bars to the next
  double net_log_return = 0;
  double sharpe = 0;  // yearly, like the next two; 0 for a run that stayed flat
  double difference = 0;
  Interval interval;   // of that difference, at kIntervalLevel
  double p_value = 1;  // two-sided, and multiplied by the number of pairs of runs

  bool could_be_luck() const;
};

struct ComparedRun {
  std::filesystem::path folder;
  std::string model;
  std::string verdict;  // empty where it has none
  std::string reason;
  std::string span;                            // "test", or "validation" where that was left unseen
  std::map<std::string, double> figures;       // of its own span, as its summary has them
  std::map<std::string, std::string> options;  // those of Comparison::options that it has
  std::optional<CommonResult> common;  // of one that traded the common bars without look-ahead
};

struct Comparison {
  std::vector<ComparedRun> runs;
  std::vector<std::string> options;  // the keys in which at least two of them differ
  std::vector<std::int64_t> common_times_ns;
  std::optional<std::size_t> best;  // on those bars; an index into `runs`
  std::string conclusion;           // in plain words
  std::vector<std::string> warnings;
};

std::string to_json(const Comparison& comparison);
std::string to_text(const Comparison& comparison);

// Cells of text, of which the first row is the header. The terminal and the page both show these.
using TextTable = std::vector<std::vector<std::string>>;

struct ComparisonTables {
  TextTable results;
  TextTable options;  // with no more than a header where none differ
  TextTable common;   // likewise where no bars are common
};

ComparisonTables tables_of(const Comparison& comparison);

}  // namespace ml
