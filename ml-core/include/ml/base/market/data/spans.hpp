#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <ml/base/market/data/bars.hpp>
#include <ml/base/status.hpp>

namespace ml {

class OptionSet;

// The bars from `begin` up to, and without, `end`.
struct Span {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  bool operator==(const Span&) const = default;
  std::int64_t size() const { return end - begin; }

  template <class T>
  std::span<const T> of(const std::vector<T>& values) const {
    return std::span(values).subspan(begin, size());
  }
};

struct SplitOptions {
  double validation = 0.15;
  double test = 0.15;
  int gap = 8;

  // Dates or times, such as "2024-03-01". Where one is empty, the data's end or a share decides.
  std::string train_from;
  std::string validation_from;
  std::string test_from;
  std::string test_until;
};

void declare(OptionSet& set, SplitOptions& split);

// The features of earlier bars are finite, but their windows are not yet full.
inline constexpr int kWarmupBars = 64;
inline constexpr std::int64_t kMinScoredBars = 8;  // in a span for validation or test

// In order of time: the features' warm-up, train, a gap, validation, a gap, test.
struct Spans {
  Span train;
  Span validation;
  Span test;
};

// Too few bars are a data error that says how many are needed.
Result<Spans> split_bars(std::span<const Bar> bars, const SplitOptions& split = {});

// The same for a number of bars, and so by shares alone.
Result<Spans> split_bars(std::int64_t bars, const SplitOptions& split = {});

// Every bar after the features' warm-up, for data that is not split.
Result<Span> whole_span(std::int64_t bars, int warmup = kWarmupBars);

// An error unless `span` lies among `bars` bars and holds at least one step, that is two bars.
Status check_span(Span span, std::int64_t bars);

// What yearly figures of this span of the bars are scaled by.
double periods_per_year_of(const Bars& bars, Span span);

}  // namespace ml
