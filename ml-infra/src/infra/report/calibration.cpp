// Whether a forecaster's numbers mean what they say.
#include "infra/report/sections.hpp"

namespace ml::report {
namespace {

Html size_chart(const std::vector<CalibrationBin>& bins, double scale) {
  Chart chart{.title = "The mean return that followed each tenth of the forecasts",
              .series = {{"what followed", "agent", {}, Mark::kDots},
                         {"two standard errors", "faint thin"},
                         {"", "faint thin"},
                         {"as forecast", "ink thin"}},
              .x_name = "the mean forecast, in basis points"};
  for (const auto& [forecast, actual, standard_error] : bins) {
    const double x = scale * forecast;
    chart.series[0].points.push_back({x, scale * actual});
    chart.series[1].points.push_back({x, scale * (actual - (2 * standard_error))});
    chart.series[2].points.push_back({x, scale * (actual + (2 * standard_error))});
    chart.series[3].points.push_back({x, x});
  }
  return draw(chart);
}

Html coverage_table(const std::vector<Coverage>& coverage) {
  std::vector<Row> rows;
  rows.reserve(coverage.size());
  for (const auto& [percentile, below] : coverage)
    rows.push_back({concat(percentile, "%"), bar(0, below, "agent"), share(below)});
  return table({"Quantile", "", "Outcomes below it"}, rows);
}

}  // namespace

Html calibration_section(const ForecastScore& score) {
  if (score.calibration.empty()) return {};
  const Html sizes = size_chart(score.calibration, score.targets.front().deviation / kBasisPoint);
  return section(
      "Calibration",
      note("The forecasts are sorted, and cut into ten groups. Returns are over the whole horizon. "
           "Where the dots are "
           "flatter than the line, the forecasts are too bold.") +
          (score.coverage.empty() ? sizes : side_by_side(sizes, coverage_table(score.coverage))));
}

}  // namespace ml::report
