#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "base/statistics/modes/sample.hpp"

namespace ml::modes {

// A bandwidth spans from kSteps to twice as many steps of a grid.
inline constexpr int kSteps = 5;
inline constexpr int kTileCells = 768;

// A slope below this share of the density, per bandwidth, is no rise. Else binning errors, which
// are a fifth of it, would put modes on every plateau.
inline constexpr double kMinRise = 1e-7;

// A stretch of a grid, with the nodes `first` to `first + cells`. Node i is at origin + i * step.
struct Tile {
  double origin = 0;
  double step = 0;
  std::int64_t first = 0;
  int cells = 0;

  ML_HOST_DEVICE bool is(const Tile& other) const {
    return origin == other.origin && step == other.step && first == other.first &&
           cells == other.cells;
  }
};

// The density of a sample on one tile, in memory that a workgroup shares.
class Grid {
 public:
  // Spreads each value over the kOrder nodes around it, with the weights of Lagrange interpolation.
  // They keep all moments below that order, so a coarse grid is as good as a far finer histogram.
  template <class Workgroup>
  ML_HOST_DEVICE void bin(const Sample& sample, const Tile& tile) {
    const int nodes = tile.cells + 1 + (2 * kMargin);
    for (int i = Workgroup::rank(); i < nodes; i += Workgroup::kThreads) counts_[i] = 0;
    Workgroup::sync();

    const double per_step = 1 / tile.step;
    const auto first_past = [&](std::int64_t node) {
      return sample.first_where([&](double x) { return (x - tile.origin) * per_step >= node; });
    };
    const int begin = first_past(tile.first - kTaps - (kOrder / 2));
    const std::int64_t count = first_past(tile.first + tile.cells + kTaps + (kOrder / 2)) - begin;
    const int end = begin + static_cast<int>(count * (Workgroup::rank() + 1) / Workgroup::kThreads);
    for (int i = begin + static_cast<int>(count * Workgroup::rank() / Workgroup::kThreads);
         i < end;) {
      const double cell = std::floor((sample.values[i] - tile.origin) * per_step);
      Terms sums{};
      for (; i < end; ++i) {
        const double position = (sample.values[i] - tile.origin) * per_step;
        if (position >= cell + 1) break;
        add_powers(position - cell - 0.5, sums);
      }
      spread<Workgroup>(sums,
                        static_cast<int>(static_cast<std::int64_t>(cell) - tile.first) + kMargin);
    }
    Workgroup::sync();
    for (int i = Workgroup::rank(); i < nodes; i += Workgroup::kThreads) {
      weights_[i] = static_cast<double>(static_cast<std::int64_t>(counts_[i])) / kFixedOne;
    }
  }

  // Convolves what was binned. A direct sum leaves gaps exactly empty, where an FFT leaves noise.
  template <class Workgroup>
  ML_HOST_DEVICE void smooth(const Tile& tile, double bandwidth) {
    const double ratio = tile.step / bandwidth;
    const int reach = static_cast<int>(kReach / ratio);
    for (int j = Workgroup::rank(); j <= reach; j += Workgroup::kThreads) {
      const double z = j * ratio;
      const double bell = std::exp(-z * z / 2);
      taps_[j] = {bell, z * bell, ((z * z) - 1) * bell * ratio};
    }
    Workgroup::sync();
    for (int i = Workgroup::rank(); i <= tile.cells; i += Workgroup::kThreads) {
      const double* around = &weights_[i + kMargin];
      Node node{around[0], 0, -around[0] * ratio};
      for (int j = 1; j <= reach; ++j) {
        node.density += (around[j] + around[-j]) * taps_[j].density;
        node.slope += (around[j] - around[-j]) * taps_[j].slope;
        node.bend += (around[j] + around[-j]) * taps_[j].bend;
      }
      node.slope -= kMinRise * node.density;
      nodes_[i] = node;
    }
    Workgroup::sync();
  }

  struct Node {
    double density;  // 1 on a lone value
    double slope;    // of the density, per bandwidth
    double bend;     // the change of the slope, per step
  };
  ML_HOST_DEVICE const Node& operator[](int node) const { return nodes_[node]; }

 private:
  static constexpr int kOrder = 10;
  static constexpr int kReach = 8;  // bandwidths, beyond which the kernel is below 1e-13
  static constexpr int kTaps = 2 * kSteps * kReach;
  static constexpr int kMargin = kTaps + kOrder;
  static constexpr int kBins = kTileCells + 1 + (2 * kMargin);
  static constexpr double kFixedOne = 0x1p31;  // integers add up alike in any order

  using Terms = std::array<double, kOrder>;

  // For each node, the coefficients of its weight in the distance from the middle of a cell.
  ML_HOST_DEVICE static constexpr std::array<Terms, kOrder> lagrange_polynomials() {
    std::array<Terms, kOrder> polynomials{};
    for (int node = 0; node < kOrder; ++node) {
      Terms& terms = polynomials[node];
      terms[0] = 1;
      for (int other = 0; other < kOrder; ++other) {
        if (other == node) continue;
        const double root = other - ((kOrder - 1) / 2.0);
        for (int power = kOrder - 1; power >= 0; --power) {
          const double lower = power > 0 ? terms[power - 1] : 0;
          terms[power] = (lower - (root * terms[power])) / (node - other);
        }
      }
    }
    return polynomials;
  }

  ML_HOST_DEVICE static void add_powers(double distance, Terms& sums) {
    const double square = distance * distance;
    double even = 1;
    double odd = distance;
    for (int power = 0; power < kOrder; power += 2) {
      sums[power] += even;
      sums[power + 1] += odd;
      even *= square;
      odd *= square;
    }
  }

  template <class Workgroup>
  ML_HOST_DEVICE void spread(const Terms& sums, int cell) {
    constexpr auto kPolynomials = lagrange_polynomials();
    for (int node = 0; node < kOrder; ++node) {
      double weight = 0;
      for (int power = 0; power < kOrder; ++power)
        weight += kPolynomials[node][power] * sums[power];
      Workgroup::add(counts_[cell + 1 - (kOrder / 2) + node],
                     static_cast<std::int64_t>(weight * kFixedOne));
    }
  }

  std::array<std::uint64_t, kBins> counts_;
  std::array<double, kBins> weights_;
  std::array<Node, kTaps + 1> taps_;
  std::array<Node, kTileCells + 1> nodes_;
};

}  // namespace ml::modes
