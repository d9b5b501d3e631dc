#include <ml/base/market/folds.hpp>

namespace ml {
namespace {

Spans moved(const Spans& whole, std::int64_t bars, FoldWindow window, Span test) {
  return {.train = {whole.train.begin + (window == FoldWindow::kRolling ? bars : 0),
                    whole.train.end + bars},
          .validation = {whole.validation.begin + bars, whole.validation.end + bars},
          .test = test};
}

}  // namespace

Result<std::vector<Spans>> lay_out_folds(const Spans& whole, int count, FoldWindow window) {
  const std::int64_t bars = whole.test.size();
  if (count < 1 || count > bars / kMinScoredBars) {
    return error(ErrorKind::kConfiguration, "the ", bars, " bars out of sample make from 1 to ",
                 bars / kMinScoredBars, " folds of at least ", kMinScoredBars, " bars, not ", count,
                 "; lower --folds, raise split.test or use a longer file");
  }
  std::vector<Spans> folds(count);
  for (int fold = 0; fold < count; ++fold) {
    const std::int64_t shift = bars * fold / count;
    folds[fold] = moved(whole, shift, window,
                        {whole.test.begin + shift, whole.test.begin + (bars * (fold + 1) / count)});
  }
  return folds;
}

Spans latest_window(const Spans& whole, FoldWindow window) {
  const Span test = {whole.test.end - kMinScoredBars, whole.test.end};
  return moved(whole, test.begin - whole.test.begin, window, test);
}

}  // namespace ml
