#include <array>

#include "infra/report/sections.hpp"

namespace ml {
namespace report {
namespace {

Html text_table(const TextTable& cells) {
  std::vector<Row> rows;
  for (const std::vector<std::string>& row : std::span(cells).subspan(1))
    rows.emplace_back(row.begin(), row.end());
  return table({cells.front().begin(), cells.front().end()}, rows);
}

Html common_equity_chart(const Comparison& comparison) {
  constexpr std::array kStyles = {"agent",  "short", "oracle", "rule",
                                  "market", "ink",   "missed", "seed"};
  Chart chart{.title = "Equity on the common bars",
              .scale = Scale::kGrowth,
              .x_ticks = date_ticks(comparison.common_times_ns),
              .height = 300};
  for (const ComparedRun& run : comparison.runs) {
    const std::size_t drawn = chart.series.size();
    if (!run.common || drawn == kMaxLines) continue;
    const bool is_named = drawn < kStyles.size();
    chart.series.push_back({is_named ? run.folder.string() : "",
                            is_named ? kStyles.at(drawn) : "faint thin",
                            log_equity(run.common->returns)});
  }
  return draw(chart);
}

Html comparison_body(const Comparison& comparison, const std::string& title) {
  const auto [results, options, common] = tables_of(comparison);
  Html body = tag("header", tag("p", "Comparison") + tag("h1", title)) +
              tag("section class='verdict'", tag("p", comparison.conclusion));
  Html remarks;
  for (const std::string& warning : comparison.warnings)
    remarks += tag("li", tag("b", "Warning: ") + warning);
  if (!comparison.warnings.empty()) body += tag("ul class='remarks'", remarks);
  if (comparison.best) {
    body +=
        section("On the bars that they share",
                note("After all costs, on a logarithmic scale. A p-value allows for every pair of "
                     "these runs. That one is better says nothing of whether it has an edge.") +
                    common_equity_chart(comparison) + text_table(common));
  }
  return body + section("Each on its own span", text_table(results)) +
         section("Options that differ",
                 options.size() > 1 ? text_table(options) : note("There are none."));
}

}  // namespace
}  // namespace report

std::string to_html(const Comparison& comparison) {
  const std::string title = concat(comparison.runs.size(), " runs side by side");
  return report::document(title, report::comparison_body(comparison, title));
}

}  // namespace ml
