#include <ml/base/market/data/spans.hpp>

#include <algorithm>
#include <cmath>
#include <optional>

#include <ml/base/market/data/detail/zone.hpp>
#include <ml/base/options.hpp>

namespace ml {
namespace {

constexpr std::int64_t kMinTrainBars = 32;
constexpr double kMinTrainShare = 0.05;

// The dates of SplitOptions, each as the first bar that is not before it.
struct SplitPoints {
  std::optional<std::int64_t> train;
  std::optional<std::int64_t> validation;
  std::optional<std::int64_t> test;
  std::optional<std::int64_t> end;
};

bool has_dates(const SplitOptions& split) {
  return !(split.train_from + split.validation_from + split.test_from + split.test_until).empty();
}

Result<std::optional<std::int64_t>> first_bar_from(std::span<const Bar> bars, std::string_view key,
                                                   const std::string& date) {
  if (date.empty()) return std::nullopt;
  ML_ASSIGN_OR_RETURN(const std::int64_t time_ns, parse_time(key, date));
  return std::ranges::lower_bound(bars, time_ns, {}, &Bar::time_ns) - bars.begin();
}

Spans lay_out(std::int64_t bars, const SplitOptions& split, const SplitPoints& points = {}) {
  const std::int64_t first = points.train.value_or(0);
  const std::int64_t end = points.end.value_or(bars);
  const auto share = [&](double part) {
    return std::llround(part * static_cast<double>(end - first));
  };
  const Span test{points.test.value_or(end - share(split.test)), end};
  const std::int64_t validation_end = test.begin - split.gap;
  const Span validation{points.validation.value_or(validation_end - share(split.validation)),
                        validation_end};
  return {
      {std::max<std::int64_t>(first, kWarmupBars), validation.begin - split.gap}, validation, test};
}

bool long_enough(const Spans& spans) {
  return spans.train.size() >= kMinTrainBars &&
         std::min(spans.validation.size(), spans.test.size()) >= kMinScoredBars;
}

}  // namespace

void declare(OptionSet& set, SplitOptions& split) {
  set.add("split.validation", split.validation,
          "The share of the bars on which the best checkpoint is chosen.")
      .between(0.001, 0.9);
  set.add("split.test", split.test, "The share of the bars, the newest, that is scored once.")
      .between(0.001, 0.9);
  set.add("split.gap", split.gap, "The bars left out between one span and the next.")
      .between(0, 100'000);
  set.add("split.train_from", split.train_from,
          "Training starts at this date (UTC) or time. Earlier bars only warm the features up.");
  set.add("split.validation_from", split.validation_from,
          "Validation starts at this date or time, in place of split.validation.");
  set.add("split.test_from", split.test_from,
          "The test span starts at this date or time, in place of split.test.");
  set.add("split.test_until", split.test_until, "Bars from this date or time on are left out.");
}

Result<Spans> split_bars(std::span<const Bar> bars, const SplitOptions& split) {
  if (!has_dates(split)) return split_bars(std::ssize(bars), split);
  ML_RETURN_IF_ERROR(validate(split));
  ML_RETURN_IF_ERROR(whole_span(std::ssize(bars)).status());
  SplitPoints points;
  ML_ASSIGN_OR_RETURN(points.train, first_bar_from(bars, "split.train_from", split.train_from));
  ML_ASSIGN_OR_RETURN(points.validation,
                      first_bar_from(bars, "split.validation_from", split.validation_from));
  ML_ASSIGN_OR_RETURN(points.test, first_bar_from(bars, "split.test_from", split.test_from));
  ML_ASSIGN_OR_RETURN(points.end, first_bar_from(bars, "split.test_until", split.test_until));
  const Spans spans = lay_out(std::ssize(bars), split, points);
  if (long_enough(spans)) return spans;

  const auto size = [](Span span) { return std::max<std::int64_t>(span.size(), 0); };
  return error(ErrorKind::kConfiguration, "the dates under split leave ", size(spans.train),
               " bars for training, ", size(spans.validation), " for validation and ",
               size(spans.test), " for the test, which need ", kMinTrainBars, ", ", kMinScoredBars,
               " and ", kMinScoredBars, "; give them in order, between ",
               format_time(bars.front().time_ns), " and ", format_time(bars.back().time_ns));
}

Result<Spans> split_bars(std::int64_t bars, const SplitOptions& split) {
  ML_RETURN_IF_ERROR(validate(split));
  if (has_dates(split)) {
    return error(ErrorKind::kConfiguration, "a split by date needs the bars, not their number");
  }
  if (split.validation + split.test > 1 - kMinTrainShare) {
    return error(ErrorKind::kConfiguration, "split.validation ", split.validation,
                 " and split.test ", split.test, " leave too little to train on; together they may",
                 " be at most ", 1 - kMinTrainShare);
  }
  const Spans spans = lay_out(bars, split);
  if (long_enough(spans)) return spans;

  std::int64_t needed = bars;
  while (!long_enough(lay_out(needed, split))) ++needed;
  return error(ErrorKind::kData, "the data is too short: it has ", bars, " bars, and at least ",
               needed, " are needed to warm the features up and to fill the training, validation",
               " and test spans; use a longer file or shorter bars");
}

Result<Span> whole_span(std::int64_t bars, int warmup) {
  if (bars >= warmup + kMinScoredBars) return Span{warmup, bars};
  return error(ErrorKind::kData, "the data is too short: it has ", bars, " bars, and at least ",
               warmup + kMinScoredBars, " are needed, since the first ", warmup,
               " only warm the features up; use a longer file or shorter bars");
}

Status check_span(Span span, std::int64_t bars) {
  if (span.begin >= 0 && span.begin < span.end && span.end <= bars && span.size() >= 2) return ok();
  return error(ErrorKind::kData, "the span [", span.begin, ", ", span.end,
               ") must hold at least 2 bars and lie among the ", bars, " that there are");
}

// A short span holds too few weekends to count by, so the half year that ends with it is counted,
// unless that has a density which weekends do not explain.
double periods_per_year_of(const Bars& bars, Span span) {
  constexpr double kHalfYearS = 183.0 * 86'400;
  constexpr double kWeekendFactor = 1.5;
  const double own = periods_per_year(span.of(bars));
  while (span.begin > 0 && seconds_between(bars[span.begin], bars[span.end - 1]) < kHalfYearS) {
    --span.begin;
  }
  const double longer = periods_per_year(span.of(bars));
  return std::max(own, longer) <= kWeekendFactor * std::min(own, longer) ? longer : own;
}

}  // namespace ml
