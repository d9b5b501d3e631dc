#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "base/statistics/modes/grid.hpp"
#include "base/statistics/modes/sample.hpp"

namespace ml::modes {

// A place where the count of modes is about to change: the slope has a peak or a trough there, or
// the interval ends, and a slightly wider kernel brings the slope to 0.
struct Event {
  double wait = HUGE_VAL;  // proportional to the growth of the squared bandwidth until then
  double origin = 0;       // its place is origin + offset, which may not fit in one number
  double offset = 0;
  int side = 0;  // -1 and 1 for the ends of the interval
};

struct Census {
  int modes = 0;
  Event next;

  ML_HOST_DEVICE Census operator+(const Census& other) const {
    return {modes + other.modes, other.next.wait < next.wait ? other.next : next};
  }
};

// The slope of the density across one cell, from 0 to 1, as a cubic. Its turning points reveal a
// mode and a valley that lie between the same two nodes.
class CellSlope {
 public:
  ML_HOST_DEVICE CellSlope(const Grid::Node& left, const Grid::Node& right)
      : a_(left.slope),
        b_(left.bend),
        c_((3 * (right.slope - left.slope)) - (2 * left.bend) - right.bend),
        d_((2 * (left.slope - right.slope)) + left.bend + right.bend),
        end_(right.slope) {}

  ML_HOST_DEVICE double at(double t) const {
    return t == 1 ? end_ : a_ + (t * (b_ + (t * (c_ + (t * d_)))));
  }

  // By the heat equation, smoothing moves the slope at the rate of its second derivative.
  ML_HOST_DEVICE double wait_at(double t) const { return -at(t) / (c_ + (3 * d_ * t)); }

  // In order. NaN if there are none.
  ML_HOST_DEVICE std::array<double, 2> turning_points() const {
    const double q = -(c_ + std::copysign(std::sqrt((c_ * c_) - (3 * d_ * b_)), c_));
    const double one = q / (3 * d_);
    const double other = b_ / q;
    return one < other ? std::array{one, other} : std::array{other, one};
  }

 private:
  double a_;  // of 1, t, t^2 and t^3
  double b_;
  double c_;
  double d_;
  double end_;  // the value at 1, exactly as the next cell has it
};

// Counts modes tile by tile. Tiles skip gaps, so no outlier makes the grid coarser or larger.
template <class Workgroup>
class Counter {
 public:
  ML_HOST_DEVICE Counter(const Sample& sample, const Interval& interval, Grid& grid)
      : sample_(sample), low_(interval.low.at()), high_(interval.high.at()), grid_(&grid) {}

  // `bandwidth` is from kSteps to twice as many steps. It may stop once it has more than `enough`.
  ML_HOST_DEVICE Census count(double bandwidth, double step, int enough) {
    const double per_step = 1 / step;
    const int start =
        sample_.first_where([&](double x) { return (x - low_) * per_step >= -kNear; });
    Tile tile{sample_.values[start], step, -kNear};
    const auto position = [&](double x) { return (x - tile.origin) * per_step; };
    const auto first_past = [&](double node) {
      return sample_.first_where([&](double x) { return position(x) >= node; });
    };

    Census census;
    while (census.modes <= enough) {
      const auto first = static_cast<double>(tile.first);
      const double last_value = sample_.values[first_past(first + kTileCells + kNear) - 1];
      const double end = std::fmin(position(last_value) + kNear, position(high_)) + 1;
      if (end <= first + 1) break;
      tile.cells = static_cast<int>(std::fmin(end - first, kTileCells));
      if (!tile.is(binned_)) grid_->bin<Workgroup>(sample_, tile);
      binned_ = tile;
      grid_->smooth<Workgroup>(tile, bandwidth);
      census = census + Workgroup::sum(scan(tile, position(low_) - first, position(high_) - first));

      tile.first += tile.cells;
      const int next = first_past(static_cast<double>(tile.first - kNear + 1));
      if (next == sample_.size) break;
      if (position(sample_.values[next]) > static_cast<double>(tile.first + kNear)) {
        tile = {sample_.values[next], step, -kNear};
      }
    }
    return census;
  }

 private:
  // A mode is within one bandwidth of a value, so the density there is at least 0.6.
  static constexpr int kNear = (2 * kSteps) + 2;
  static constexpr double kMinDensity = 0.25;

  // This thread's share of the tile. The interval reaches from the node `low` to the node `high`.
  ML_HOST_DEVICE Census scan(const Tile& tile, double low, double high) const {
    Census census;
    const Grid& grid = *grid_;
    for (int cell = Workgroup::rank(); cell < tile.cells; cell += Workgroup::kThreads) {
      const double from = std::max(low - cell, 0.0);
      const double to = std::min(high - cell, 1.0);
      if (from >= to || grid[cell].density < kMinDensity) continue;

      const CellSlope slope(grid[cell], grid[cell + 1]);
      bool rises = slope.at(from) > 0;
      const auto walk_to = [&](double t) {
        const bool rose = rises;
        rises = slope.at(t) > 0;
        if (rose && !rises) ++census.modes;
      };
      const auto watch = [&](double t, int side) {
        const double wait = slope.wait_at(t);
        if (wait >= 0 && wait < census.next.wait) {
          const double node = static_cast<double>(tile.first + cell) + t;
          census.next = {wait, tile.origin, node * tile.step, side};
        }
      };
      for (const double t : slope.turning_points()) {
        if (t >= from && t < to) {
          walk_to(t);
          watch(t, 0);
        }
      }
      walk_to(to);
      if (low >= cell) watch(from, -1);
      if (high <= cell + 1) watch(to, 1);
    }
    return census;
  }

  Sample sample_;
  double low_;
  double high_;
  Grid* grid_;
  Tile binned_;  // most samples fit one tile, and are binned once for all bandwidths of an octave
};

// For a sample that is finite and not empty.
template <class Workgroup>
ML_HOST_DEVICE int count_at(const Sample& sample, double central, double bandwidth, int enough,
                            Grid& grid) {
  Counter<Workgroup> counter(sample, central_interval(sample, central), grid);
  return counter.count(bandwidth, bandwidth / kSteps, enough).modes;
}

}  // namespace ml::modes
