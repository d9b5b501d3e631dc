#include <ml/infra/monitoring/progress.hpp>

#include "support/catch.hpp"

namespace ml {

TEST_CASE("progress gives the rate and the time left") {
  CHECK(describe({.steps = 1'000'000,
                  .planned_steps = 4'000'000,
                  .seconds = 2,
                  .best_validation = 0.01234}) ==
        " 25%  1.00M of 4.00M steps  500k steps/s  6s left  best validation +0.01234");
  CHECK(describe({.steps = 900, .planned_steps = 999'900, .seconds = 10}) ==
        "  0%  900 of 1.00M steps  90 steps/s  3h05m left");
  CHECK_THAT(describe({.steps = 1, .planned_steps = 2, .seconds = 30}),
             Catch::Contains(" 0.0333 steps/s"));
  CHECK(describe({.planned_steps = 12'345}) == "  0%  0 of 12.3k steps");
}

TEST_CASE("the progress bar keeps its width") {
  CHECK(progress_bar({.steps = 0, .planned_steps = 10}, 4) == ">   ");
  CHECK(progress_bar({.steps = 5, .planned_steps = 10}, 4) == "==> ");
  CHECK(progress_bar({.steps = 12, .planned_steps = 10}, 4) == "====");
}

}  // namespace ml
