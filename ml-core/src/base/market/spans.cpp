#include <ml/base/market/spans.hpp>

#include <algorithm>
#include <cmath>

#include <ml/base/market/features.hpp>
#include <ml/base/options.hpp>

namespace ml {
namespace {

constexpr std::int64_t kLeastTrainBars = 32;
constexpr std::int64_t kLeastScoredBars = 8;
constexpr double kLeastTrainShare = 0.05;

Spans lay_out(std::int64_t bars, const SplitOptions& split) {
  const auto share = [bars](double part) { return std::llround(part * static_cast<double>(bars)); };
  const Span test{bars - share(split.test), bars};
  const Span validation{test.begin - split.gap - share(split.validation), test.begin - split.gap};
  return {{kWarmupBars, validation.begin - split.gap}, validation, test};
}

bool long_enough(const Spans& spans) {
  return spans.train.size() >= kLeastTrainBars &&
         std::min(spans.validation.size(), spans.test.size()) >= kLeastScoredBars;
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
}

Result<Spans> split_bars(std::int64_t bars, const SplitOptions& split) {
  ML_RETURN_IF_ERROR(validate(split));
  if (split.validation + split.test > 1 - kLeastTrainShare) {
    return error(ErrorKind::kConfiguration, "split.validation ", split.validation,
                 " and split.test ", split.test, " leave too little to train on; together they may",
                 " be at most ", 1 - kLeastTrainShare);
  }
  const Spans spans = lay_out(bars, split);
  if (long_enough(spans)) return spans;

  std::int64_t needed = bars;
  while (!long_enough(lay_out(needed, split))) ++needed;
  return error(ErrorKind::kData, "the data is too short: it has ", bars, " bars, and at least ",
               needed, " are needed to warm the features up and to fill the training, validation",
               " and test spans; use a longer file or shorter bars");
}

Result<Span> whole_span(std::int64_t bars) {
  if (bars >= kWarmupBars + kLeastScoredBars) return Span{kWarmupBars, bars};
  return error(ErrorKind::kData, "the data is too short: it has ", bars, " bars, and at least ",
               kWarmupBars + kLeastScoredBars, " are needed, since the first ", kWarmupBars,
               " only warm the features up; use a longer file or shorter bars");
}

Status check_span(Span span, std::int64_t bars) {
  if (span.begin >= 0 && span.begin < span.end && span.end <= bars && span.size() >= 2) return ok();
  return error(ErrorKind::kData, "the span [", span.begin, ", ", span.end,
               ") must hold at least 2 bars and lie among the ", bars, " that there are");
}

}  // namespace ml
