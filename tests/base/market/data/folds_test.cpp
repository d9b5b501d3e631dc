#include <rapidcheck.h>

#include <ml/base/market/data/detail/folds.hpp>

#include "support/catch.hpp"
#include "support/results.hpp"

namespace ml {
namespace {

using test::must;

TEST_CASE("folds tile the test span, and each learns only from bars a gap before its own") {
  CHECK(rc::check([] {
    const int bars = *rc::gen::inRange(2000, 100'000);
    const int gap = *rc::gen::inRange(0, 50);
    const int count = *rc::gen::inRange(1, 40);
    const bool rolls = *rc::gen::arbitrary<bool>();
    const FoldWindow window = rolls ? FoldWindow::kRolling : FoldWindow::kExpanding;
    const Spans whole = must(split_bars(bars, {.validation = 0.1, .test = 0.5, .gap = gap}));

    std::vector<Spans> folds = must(lay_out_folds(whole, count, window));
    RC_ASSERT(std::ssize(folds) == count);
    std::int64_t reached = whole.test.begin;
    for (const Spans& fold : folds) {
      RC_ASSERT(fold.test.begin == reached);
      RC_ASSERT(std::abs(fold.test.size() - (whole.test.size() / count)) <= 1);
      reached = fold.test.end;
    }
    RC_ASSERT(reached == bars);

    folds.push_back(latest_window(whole, window));
    RC_ASSERT(folds.back().test == (Span{bars - 8, bars}));
    for (const Spans& fold : folds) {
      RC_ASSERT(fold.train.end + gap == fold.validation.begin);
      RC_ASSERT(fold.validation.end + gap == fold.test.begin);
      RC_ASSERT(fold.validation.size() == whole.validation.size());
      if (rolls) RC_ASSERT(fold.train.size() == whole.train.size());
      if (!rolls) RC_ASSERT(fold.train.begin == whole.train.begin);
    }
  }));
}

TEST_CASE("too many folds are refused with the most that fit") {
  const Spans whole = must(split_bars(1000, {.test = 0.1}));
  CHECK(lay_out_folds(whole, 12, FoldWindow::kRolling).ok());
  CHECK_THAT(message_of(lay_out_folds(whole, 13, FoldWindow::kRolling).status()),
             Catch::Contains("from 1 to 12 folds"));
}

}  // namespace
}  // namespace ml
