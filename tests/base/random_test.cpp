#include <array>
#include <cmath>

#include <ml/base/random.hpp>

#include "support/catch.hpp"

namespace ml {
namespace {

TEST_CASE("splitmix64 gives the published sequence") {
  CHECK(splitmix64(0) == 0xE220A8397B1DCDAFULL);
  CHECK(splitmix64(0x9E3779B97F4A7C15ULL) == 0x6E789E6AA1B965F4ULL);
}

TEST_CASE("neighbouring steps, lanes, seeds, streams and forks are jointly uniform") {
  const Random random(1, Stream::kUser);
  const int neighbour = GENERATE(range(0, 5));
  constexpr int kDraws = 100'000;
  std::array<int, 100> cells{};
  for (int draw = 0; draw < kDraws; ++draw) {
    const int step = 2 * (draw / 300);
    const int lane = 2 * (draw % 300);
    const std::array others = {random.uniform(step + 1, lane), random.uniform(step, lane + 1),
                               Random(2, Stream::kUser).uniform(step, lane),
                               Random(1, Stream::kNoise).uniform(step, lane),
                               random.fork(0).uniform(step, lane)};
    ++cells.at((10 * random.below(10, step, lane)) + static_cast<int>(10 * others.at(neighbour)));
  }
  double chi_squared = 0;
  for (const int count : cells) chi_squared += std::pow(count - 1000.0, 2) / 1000.0;
  CHECK(chi_squared < 148.2);  // 99 degrees of freedom, p = 0.001
}

TEST_CASE("normal draws have the moments of the standard normal law") {
  const Random random(3, Stream::kUser);
  constexpr int kDraws = 400'000;
  std::array<double, 5> moments{};
  for (int draw = 0; draw < kDraws; ++draw) {
    const double x = random.normal(draw / 1000, draw % 1000);
    for (int power = 1; power <= 4; ++power) moments.at(power) += std::pow(x, power) / kDraws;
  }
  CHECK(moments[1] == Approx(0).margin(0.006));
  CHECK(moments[2] == Approx(1).margin(0.009));
  CHECK(moments[3] == Approx(0).margin(0.025));
  CHECK(moments[4] == Approx(3).margin(0.06));
}

}  // namespace
}  // namespace ml
