#include <ml/base/search/detail/pruning.hpp>

#include "support/catch.hpp"

namespace ml {
namespace {

using Curve = std::vector<Milestone>;

TEST_CASE("a trial is hopeless once its best is below what most had reached by then") {
  // The bests so far are 0 to 4 at a quarter, and 10 to 14 from half way on.
  std::vector<Curve> finished;
  for (const double rank : {3, 0, 4, 1, 2}) {
    finished.push_back({{0.25, rank}, {0.5, 10 + rank}, {0.75, -100}});
  }
  const Pruner pruner = Pruner::against(finished, 0.25, 0.3);
  CHECK_FALSE(pruner.is_hopeless(Curve{{0.25, -50}}));
  CHECK(pruner.is_hopeless(Curve{{0.4, 0.9}}));
  CHECK_FALSE(pruner.is_hopeless(Curve{{0.4, 1}}));
  CHECK(pruner.is_hopeless(Curve{{0.4, 1}, {0.8, 10.9}}));
  CHECK_FALSE(pruner.is_hopeless(Curve{{0.4, 11}, {0.8, -50}}));
  CHECK_FALSE(pruner.is_hopeless(Curve{{1, -50}}));

  finished.resize(3);
  CHECK_FALSE(Pruner::against(finished, 0.25, 0.3).is_hopeless(Curve{{0.8, -50}}));
}

}  // namespace
}  // namespace ml
