#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>
#include <random>

#include <ml/base/search/detail/swarm.hpp>

#include "support/catch.hpp"

namespace ml {
namespace {

constexpr int kAxes = 29;
constexpr int kParticles = 16;
constexpr int kSeeds = 20;
constexpr double kTurn = 2 * std::numbers::pi;

using Cost = std::function<double(const SearchPoint&)>;

double sphere(const SearchPoint& x) {
  double sum = 0;
  for (const double value : x) sum += value * value;
  return sum;
}

double rosenbrock(const SearchPoint& x) {
  double sum = 0;
  for (int i = 0; i + 1 < kAxes; ++i) {
    sum += (100 * std::pow(x[i + 1] + 1 - std::pow(x[i] + 1, 2), 2)) + (x[i] * x[i]);
  }
  return sum;
}

double cosines(const SearchPoint& x) {
  double sum = 0;
  for (const double value : x) sum += std::cos(kTurn * value);
  return sum;
}

double rastrigin(const SearchPoint& x) { return sphere(x) + (10 * (kAxes - cosines(x))); }

double ackley(const SearchPoint& x) {
  return 20 + std::numbers::e - (20 * std::exp(-0.2 * std::sqrt(sphere(x) / kAxes))) -
         std::exp(cosines(x) / kAxes);
}

double griewank(const SearchPoint& x) {
  double product = 1;
  for (int i = 0; i < kAxes; ++i) product *= std::cos(x[i] / std::sqrt(i + 1));
  return 1 + (sphere(x) / 4000) - product;
}

double least_by_swarm(const SearchSpace& space, const Cost& cost, int budget, int seed) {
  Swarm swarm(space, kParticles, seed);
  double least = std::numeric_limits<double>::infinity();
  for (int spent = 0; spent < budget; spent += kParticles) {
    std::vector<double> scores(std::min(kParticles, budget - spent));
    for (std::size_t at = 0; at < scores.size(); ++at) scores[at] = -cost(swarm.positions()[at]);
    least = std::min(least, -std::ranges::max(scores));
    swarm.advance(scores);
  }
  return least;
}

// The ratio of the medians of the least costs, the swarm's to that of random search. The optimum
// lies elsewhere for each seed, since a swarm drifts to the middle whatever the function.
double cost_ratio(const SearchSpace& space, const Cost& cost_of_offset, int budget) {
  std::vector<double> swarm(kSeeds);
  std::vector<double> random(kSeeds, std::numeric_limits<double>::infinity());
  for (int seed = 0; seed < kSeeds; ++seed) {
    std::mt19937 engine(seed);
    const auto draw = [&](double low, double high) {
      SearchPoint position(kAxes);
      for (double& at : position) at = std::uniform_real_distribution(low, high)(engine);
      return position;
    };
    const SearchPoint optimum = draw(0.1, 0.9);
    const Cost cost = [&](SearchPoint position) {
      for (int axis = 0; axis < kAxes; ++axis) position[axis] -= optimum[axis];
      return cost_of_offset(position);
    };
    swarm[seed] = least_by_swarm(space, cost, budget, seed);
    for (int trial = 0; trial < budget; ++trial) {
      random[seed] = std::min(random[seed], cost(draw(0, 1)));
    }
  }
  std::ranges::sort(swarm);
  std::ranges::sort(random);
  return (swarm[9] + swarm[10]) / (random[9] + random[10]);
}

TEST_CASE("at an equal budget the swarm beats random search on the standard functions") {
  const auto [name, function, width] = GENERATE(table<std::string, Cost, double>({
      {"sphere", sphere, 10.24},
      {"Rosenbrock", rosenbrock, 4.096},
      {"Rastrigin", rastrigin, 10.24},
      {"Ackley", ackley, 65.536},
      {"Griewank", griewank, 1200},
  }));
  const int budget = GENERATE(100, 1000);
  const Cost cost = [&](SearchPoint offset) {
    for (double& value : offset) value *= width;
    return function(offset);
  };
  CAPTURE(name, budget);
  CHECK(cost_ratio(SearchSpace(kAxes), cost, budget) < 0.97);
}

TEST_CASE("it also beats random search among choices, where a near miss is worth nothing") {
  const Cost misses = [](const SearchPoint& offset) {
    return std::ranges::count_if(offset, [](double value) { return std::abs(value) > 0.125; });
  };
  CHECK(cost_ratio(SearchSpace(kAxes, one_of("", {"a", "b", "c", "d"})), misses, 100) < 0.9);
}

TEST_CASE("the swarm starts where it is told, stays in bounds and leaves a region that fails") {
  const SearchPoint start = {0.25, 0.75};
  Swarm swarm(SearchSpace(2), 4, 1, start);
  CHECK(swarm.positions().front() == start);
  double best = 0;
  for (int generation = 0; generation < 60; ++generation) {
    std::vector<double> scores;
    for (const SearchPoint& at : swarm.positions()) {
      REQUIRE((std::ranges::min(at) >= 0 && std::ranges::max(at) <= 1));
      scores.push_back(at[0] > 0.9 && generation > 0 ? at[1] : NAN);
      best = std::max(best, scores.back());
    }
    swarm.advance(scores);
  }
  CHECK(best > 0.99);
}

}  // namespace
}  // namespace ml
