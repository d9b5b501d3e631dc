#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "infra/report/html.hpp"

namespace ml::report {

// What the numbers along an axis are.
enum class Scale : std::uint8_t {
  kPlain,
  kShare,
  kGrowth,  // log returns, labelled as gains
};

struct Tick {
  double value = 0;
  std::string label;
};

// A few round values from `low` to `high`, which is above it.
std::vector<Tick> round_ticks(double low, double high, Scale scale);

// For an axis whose values count these times from 0. Each tick is at the first of them that is not
// before its round date.
std::vector<Tick> date_ticks(std::span<const std::int64_t> times_ns);

struct Point {
  double x = 0;
  double y = 0;
};

enum class Mark : std::uint8_t { kLine, kArea, kDots };

struct Series {
  std::string name;           // in the legend, unless it is empty
  std::string style;          // classes of the style sheet
  std::vector<Point> points;  // by rising x
  Mark mark = Mark::kLine;
  bool sets_range = true;  // else it may run off the chart
};

// A stretch of the background.
struct Band {
  double from = 0;
  double to = 0;
  std::string style;
  double strength = 1;
};

struct Chart {
  std::string title;           // for those who cannot see it
  std::vector<Series> series;  // the first is drawn on top
  Scale scale = Scale::kPlain;
  std::vector<Tick> x_ticks;  // round numbers if empty
  std::string x_name;
  std::vector<Band> bands;
  int height = 170;  // in pixels
};

// A legend and an SVG that fills the page's width, while its text and strokes keep their size. A
// line keeps the lowest and highest point of each of a few hundred columns, so no spike is lost.
// Points that are not finite are left out.
Html draw(const Chart& chart);

}  // namespace ml::report
