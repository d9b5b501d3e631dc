#include <ml/infra/evaluation/comparison.hpp>

#include <algorithm>
#include <array>
#include <utility>

#include <ml/base/build.hpp>
#include <ml/base/verdict/verdict.hpp>

#include "infra/text/json.hpp"
#include "infra/text/strings.hpp"

namespace ml {
namespace {

// A summary's figures that are worth a column, and the names of those.
constexpr auto kComparedFigures =
    std::to_array<std::pair<const char*, const char*>>({{"bars", "bars"},
                                                        {"net_log_return", "net log return"},
                                                        {"sharpe", "Sharpe"},
                                                        {"max_drawdown", "max drawdown"},
                                                        {"trades", "trades"},
                                                        {"mean_return", "mean return"},
                                                        {"mse", "MSE"}});

TextTable results_table(const Comparison& comparison) {
  TextTable table = {{"", "model"}};
  for (const ComparedRun& run : comparison.runs) table.push_back({run.folder.string(), run.model});
  for (const auto& [key, name] : kComparedFigures) {
    std::vector<std::string> column = {name};
    for (const ComparedRun& run : comparison.runs) {
      const auto found = run.figures.find(key);
      if (found == run.figures.end()) {
        column.emplace_back("-");
      } else {
        column.push_back(found->first == "max_drawdown" ? percent(found->second)
                                                        : figure(found->second));
      }
    }
    if (std::ranges::count(column, "-") == std::ssize(comparison.runs)) continue;
    for (std::size_t row = 0; row < table.size(); ++row) table[row].push_back(column[row]);
  }
  table.front().emplace_back("verdict");
  auto row = table.begin();
  for (const ComparedRun& run : comparison.runs)
    (++row)->push_back(run.verdict.empty() ? concat("none (", run.span, ")") : run.verdict);
  return table;
}

TextTable options_table(const Comparison& comparison) {
  TextTable table = {{""}};
  for (const ComparedRun& run : comparison.runs) table.front().push_back(run.folder.string());
  for (const std::string& key : comparison.options) {
    std::vector<std::string>& row = table.emplace_back(1, key);
    for (const ComparedRun& run : comparison.runs)
      row.push_back(run.options.contains(key) ? run.options.at(key) : "-");
  }
  return table;
}

TextTable common_table(const Comparison& comparison) {
  TextTable table = {{"", "net log return", "Sharpe", "from the best",
                      concat(percent(kIntervalLevel), " interval"), "p-value", "could be luck"}};
  for (std::size_t at = 0; at < comparison.runs.size(); ++at) {
    const std::optional<CommonResult>& own = comparison.runs[at].common;
    if (!own) continue;
    std::vector<std::string> row = {comparison.runs[at].folder.string(),
                                    figure(own->net_log_return), figure(own->sharpe, 3)};
    if (at != comparison.best) {
      row.insert(row.end(),
                 {figure(own->difference, 3),
                  concat(figure(own->interval.low, 2), " to ", figure(own->interval.high, 2)),
                  figure(own->p_value, 2), own->could_be_luck() ? "yes" : "no"});
    }
    row.resize(table.front().size(), "-");
    table.push_back(std::move(row));
  }
  return table;
}

std::string aligned_table(const std::string& title, const TextTable& table) {
  if (table.size() < 2) return "";
  std::vector<int> widths(table.front().size());
  for (const auto& row : table) {
    for (std::size_t at = 0; at < row.size(); ++at)
      widths[at] = std::max(widths[at], static_cast<int>(row[at].size()));
  }
  std::string text = title + '\n';
  for (const auto& row : table) {
    text += absl::StrFormat("%-*s", widths.front(), row.front());
    for (std::size_t at = 1; at < row.size(); ++at)
      text += absl::StrFormat("  %*s", widths[at], row[at]);
    text += '\n';
  }
  return text + '\n';
}

Json json_of_run(const ComparedRun& run) {
  Json figures = Json::object();
  for (const auto& [key, value] : run.figures) {
    const auto whole = static_cast<std::int64_t>(std::clamp(value, -1e15, 1e15));
    figures[key] = static_cast<double>(whole) == value ? Json(whole) : Json(value);
  }
  Json json = {{"run", run.folder.string()},
               {"model", run.model},
               {"verdict", run.verdict.empty() ? Json() : Json(run.verdict)},
               {"reason", run.reason},
               {"test", nullptr}};
  json[run.span] = figures;
  json["options"] = run.options;
  json["common"] = nullptr;
  if (const std::optional<CommonResult>& own = run.common) {
    json["common"] = {{"net_log_return", own->net_log_return},
                      {"sharpe", own->sharpe},
                      {"sharpe_difference", own->difference},
                      {"interval", {own->interval.low, own->interval.high}},
                      {"p_value", own->p_value},
                      {"could_be_luck", own->could_be_luck()}};
  }
  return json;
}

}  // namespace

bool CommonResult::could_be_luck() const { return p_value > kSignificance; }

ComparisonTables tables_of(const Comparison& comparison) {
  return {results_table(comparison), options_table(comparison), common_table(comparison)};
}

std::string to_json(const Comparison& comparison) {
  Json json = {{"mltrade", kVersion},
               {"runs", Json::array()},
               {"options", comparison.options},
               {"common", nullptr}};
  for (const ComparedRun& run : comparison.runs) json["runs"].push_back(json_of_run(run));
  if (comparison.best) {
    json["common"] = {{"bars", comparison.common_times_ns.size()},
                      {"first", format_time(comparison.common_times_ns.front())},
                      {"last", format_time(comparison.common_times_ns.back())},
                      {"best", comparison.runs[*comparison.best].folder.string()}};
  }
  json["conclusion"] = comparison.conclusion;
  json["warnings"] = comparison.warnings;
  return dump(json, 2) + '\n';
}

std::string to_text(const Comparison& comparison) {
  const auto [results, options, common] = tables_of(comparison);
  return aligned_table("Each on its own span", results) +
         aligned_table("Options that differ", options) +
         aligned_table("On the bars that they share", common) + comparison.conclusion + '\n';
}

}  // namespace ml
