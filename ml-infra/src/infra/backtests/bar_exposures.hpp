#pragma once

#include <string>
#include <vector>

#include <ml/base/market/backtest/backtest.hpp>
#include <ml/infra/data/read_exposures.hpp>

namespace ml {

// A user's decisions, on the bars of a panel.
class BarExposures {
 public:
  // Of the rows within `times`. A row counts from its instrument's first bar that is not earlier.
  // `panel` must outlive it.
  static Result<BarExposures> place(const Panel& panel, const std::vector<ExposureSeries>& series,
                                    Span times);

  // Of the timeline, from the first decision to the last row.
  Span span() const { return span_; }

  // At a bar without a decision it keeps the position, unless its last order is still unfilled.
  Strategy strategy(OrderStyle style) const;

  // In the form that read_exposures() takes.
  std::string csv() const;

  // For each sign that they know the future, a clause with the evidence.
  std::vector<std::string> look_ahead() const;

  // Of rows that match no bar, and where `result` did not hold what was asked for.
  std::vector<std::string> warnings(const Backtest& result) const;

 private:
  explicit BarExposures(const Panel& panel) : panel_(&panel) {}

  Status check_limits(int instrument) const;
  // The last decision at each of an instrument's scored bars, and 0 before the first.
  std::vector<double> standing(int instrument) const;

  const Panel* panel_;
  Span span_;
  std::vector<std::string> warnings_;
  std::vector<std::vector<double>>
      decisions_;  // [instruments, their bars], NaN where there is none
};

}  // namespace ml
