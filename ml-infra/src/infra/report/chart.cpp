#include "infra/report/chart.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>
#include <span>

#include <absl/strings/str_format.h>

namespace ml::report {
namespace {

constexpr int kGrid = 2000;  // a path's coordinates are whole numbers up to this
constexpr int kColumns = 500;
constexpr std::size_t kMaxDots = 3000;

bool is_finite(const Point& point) { return std::isfinite(point.x + point.y); }

struct Range {
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();

  void include(double value) { *this = {std::min(low, value), std::max(high, value)}; }

  // By a share of its length, after it was given one.
  void widen(double margin) {
    if (low > high) *this = {0, 1};
    const double size = std::max(std::abs(low), std::abs(high));
    const double more =
        high - low > 1e-9 * size ? margin * (high - low) : 0.01 * std::max(size, 1.0);
    *this = {low - more, high + more};
  }

  double share_of(double value) const { return (value - low) / (high - low); }
};

// From the data's coordinates to shares of the plot, from its top left.
struct Frame {
  Range x;
  Range y;

  explicit Frame(const Chart& chart) {
    for (const Series& series : chart.series) {
      for (const Point& point : series.points | std::views::filter(is_finite)) {
        x.include(point.x);
        if (series.sets_range) y.include(point.y);
      }
    }
    x.widen(0);
    y.widen(0.05);
  }

  Point place(const Point& point) const {
    return {x.share_of(point.x), std::clamp(1 - y.share_of(point.y), -1.0, 2.0)};
  }
};

// The ends, and each column's extremes in their order.
std::vector<Point> thinned(std::span<const Point> points) {
  if (points.size() <= 2 * kColumns) return {points.begin(), points.end()};
  std::vector<Point> kept = {points.front()};
  for (std::size_t column = 0; column < kColumns; ++column) {
    const auto [low, high] = std::ranges::minmax_element(
        points.begin() + (column * points.size() / kColumns),
        points.begin() + ((column + 1) * points.size() / kColumns), {}, &Point::y);
    kept.push_back(*std::min(low, high));
    kept.push_back(*std::max(low, high));
  }
  kept.push_back(points.back());
  return kept;
}

Html path(const Series& series, const Frame& frame) {
  std::vector<Point> points = series.points;
  std::erase_if(points, std::not_fn(is_finite));
  if (points.empty()) return {};
  points = thinned(points);
  if (series.mark == Mark::kArea) {
    points.insert(points.begin(), {points.front().x, 0});
    points.push_back({points.back().x, 0});
  }
  std::string steps;
  for (const Point& point : points) {
    const auto [x, y] = frame.place(point);
    absl::StrAppendFormat(&steps, "%s%d,%d", steps.empty() ? "M" : " ", std::lround(x * kGrid),
                          std::lround(y * kGrid));
  }
  return tag(absl::StrFormat("path class='%s%s' d='%s'", series.style,
                             series.mark == Mark::kArea ? " area" : "", steps));
}

Html dots(const Series& series, const Frame& frame) {
  Html circles;
  const std::size_t stride = (series.points.size() / kMaxDots) + 1;
  for (std::size_t i = 0; i < series.points.size(); i += stride) {
    const auto [x, y] = frame.place(series.points[i]);
    if (!is_finite(series.points[i]) || y < 0 || y > 1) continue;
    circles += tag(absl::StrFormat("circle cx='%.2f%%' cy='%.2f%%' r='3.5'", 100 * x, 100 * y));
  }
  return tag(absl::StrFormat("g class='%s'", series.style), circles);
}

Html axes(const Chart& chart, const Frame& frame) {
  Html marks;
  for (const Tick& tick : round_ticks(frame.y.low, frame.y.high, chart.scale)) {
    const double y = 100 * frame.place({0, tick.value}).y;
    marks += tag(absl::StrFormat("line class='%s' x2='100%%' y1='%.2f%%' y2='%.2f%%'",
                                 tick.value == 0 ? "zero" : "grid", y, y)) +
             tag(absl::StrFormat("text x='-8' y='%.2f%%' dy='4' text-anchor='end'", y), tick.label);
  }
  const bool given = !chart.x_ticks.empty();
  std::size_t letters = 0;
  for (const Tick& tick : chart.x_ticks) letters += tick.label.size();
  int count = 0;
  for (const Tick& tick :
       given ? chart.x_ticks : round_ticks(frame.x.low, frame.x.high, Scale::kPlain)) {
    const double x = 100 * frame.x.share_of(tick.value);
    const char* anchor = "middle";
    if (given && x < 1) anchor = "start";
    if (x > (given ? 92 : 99)) anchor = "end";
    if (given)
      marks += tag(absl::StrFormat("line class='grid' x1='%.2f%%' x2='%.2f%%' y2='100%%'", x, x));
    // Of long dates a phone has room for every second one.
    marks += tag(absl::StrFormat("text x='%.2f%%' y='100%%' dy='18' text-anchor='%s'%s", x, anchor,
                                 letters > 30 && count++ % 2 == 1 ? " class='wide'" : ""),
                 tick.label);
  }
  return marks;
}

Html legend(const Chart& chart) {
  Html keys;
  for (const Series& series : chart.series) {
    if (series.name.empty()) continue;
    const char* shape = series.mark == Mark::kArea ? "box" : "stroke";
    if (series.mark == Mark::kDots) shape = "dot";
    keys += tag("span", tag(absl::StrFormat("i class='%s %s'", shape, series.style)) + series.name);
  }
  return keys.str().empty() ? keys : tag("div class='legend'", keys);
}

}  // namespace

Html draw(const Chart& chart) {
  const Frame frame(chart);
  Html stretched;
  for (const Band& band : chart.bands) {
    const auto left = std::lround(kGrid * frame.x.share_of(band.from));
    stretched += tag(absl::StrFormat(
        "rect class='%s' x='%d' width='%d' height='%d' opacity='%.2f'", band.style, left,
        std::lround(kGrid * frame.x.share_of(band.to)) - left, kGrid, band.strength));
  }
  Html on_top;
  for (const Series& series : chart.series | std::views::reverse) {
    if (series.mark == Mark::kDots) {
      on_top += dots(series, frame);
    } else {
      stretched += path(series, frame);
    }
  }
  const Html plot =
      tag(absl::StrFormat("svg viewBox='0 0 %d %d' preserveAspectRatio='none'", kGrid, kGrid),
          stretched);
  const Html svg = tag(absl::StrFormat("svg role='img' width='100%%' height='%d'", chart.height),
                       tag("title", chart.title) + axes(chart, frame) + plot + on_top);
  return tag("figure", legend(chart) + tag("div class='plot'", svg) +
                           (chart.x_name.empty() ? Html() : tag("figcaption", chart.x_name)));
}

}  // namespace ml::report
