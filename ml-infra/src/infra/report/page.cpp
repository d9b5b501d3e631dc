#include <filesystem>

#include <ml/base/build.hpp>
#include <ml/infra/report/report.hpp>

#include "infra/evaluation/names.hpp"
#include "infra/report/sections.hpp"
#include "infra/report/style.hpp"

namespace ml {
namespace report {
namespace {

constexpr const char* kHead = R"html(<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
)html";

std::string title_of(const RunReport& report) {
  const Scorecard& score = report.score;
  const std::string what =
      score.portfolio ? concat(score.portfolio->instruments.size(), " instruments") : score.symbol;
  const std::string start = concat(report.model, " on ", what, what.empty() ? "" : " in ");
  if (score.is_synthetic()) return start + "the synthetic market";
  const std::string name = std::filesystem::path(score.data_file).filename();
  return start + (name.empty() ? score.data_file : name);
}

Html details_section(const RunReport& report) {
  const Scorecard& score = report.score;
  Html list;
  const auto add = [&](const Html& label, const Html& value) {
    list += tag("dt", label) + tag("dd", value);
  };
  for (const auto& [label, value] : report.facts) add(label, value);
  add("Data", score.is_synthetic() ? "the synthetic market" : score.data_file);
  add("Scored", concat(format_time(score.first_time_ns), " to ", format_time(score.last_time_ns),
                       ", with ", number(score.periods_per_year), " periods to a year"));
  Html costs;
  for (const NamedCost& cost : named_costs(score)) {
    const std::string value = std::visit([](const auto& held) { return concat(held); }, cost.value);
    costs += tag("div", concat(cost.name, " ", value, cost.assumed ? " (assumed)" : ""));
  }
  add("Costs", costs);
  Html account;
  for (const auto& [key, value] : account_settings(score.market)) {
    account += tag("div", concat(key, " ", value));
  }
  if (!account.str().empty()) add("Account", account);
  return section("Details", tag("dl", list));
}

// What a walk-forward or a study adds to a run's page.
struct Additions {
  const char* kind = "Run";
  std::span<const Track> seeds;
  Html results;
  Html search;
};

std::string page(const RunReport& report, const Additions& more) {
  const Scorecard& score = report.score;
  Html body =
      tag("header",
          tag("p", concat(more.kind, " report")) + tag("h1", title_of(report)) +
              tag("p", concat(number(score.agent.bars), " bars from ", date_of(score.first_time_ns),
                              " to ", date_of(score.last_time_ns), ": ",
                              kScoredSpanWords.at(static_cast<int>(score.span))))) +
      verdict_section(report);
  if (report.on_bars) body += replay_section(*report.on_bars);
  if (!report.record.periods.empty()) {
    body += equity_section(report, more.seeds) + drawdown_section(report) + months_section(report) +
            rolling_section(report);
    body += score.portfolio ? exposure_section(report) + instruments_section(*score.portfolio)
                            : positions_section(report);
    body += trading_section(report) + costs_section(report) + actions_section(report);
    if (!score.portfolio) body += regimes_section(report);
    body += density_section(report) + more.results;
  }
  if (report.forecast) body += calibration_section(*report.forecast);
  body += features_section(report.analysis) + ensemble_section(report.analysis) +
          learning_section(report.learning) + more.search + details_section(report);
  return document(title_of(report), body);
}

}  // namespace

std::string document(const std::string& title, const Html& body) {
  const Html head = Html::raw(kHead) + tag("title", title) + tag("style", Html::raw(kStyleSheet));
  const Html footer = tag("footer", concat("Made by mltrade ", kVersion,
                                           ". Fills are simulated, and times are in UTC."));
  return "<!DOCTYPE html>\n" +
         tag("html lang='en'", tag("head", head) + tag("body", body + footer)).str() + '\n';
}

}  // namespace report

std::string to_html(const RunReport& report) { return report::page(report, {}); }

std::string to_html(const WalkForwardReport& report) {
  return report::page(
      report.joined,
      {.kind = "Walk-forward", .seeds = report.seeds, .results = report::folds_section(report)});
}

std::string to_html(const StudyReport& report) {
  return report::page(report.winner, {.kind = "Study", .search = report::study_sections(report)});
}

}  // namespace ml
