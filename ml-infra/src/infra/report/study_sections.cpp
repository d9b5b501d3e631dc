#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "infra/report/importance.hpp"
#include "infra/report/sections.hpp"

namespace ml::report {
namespace {

constexpr std::size_t kShownTrials = 8;
constexpr std::size_t kShownOptions = 10;

Html trials_chart(const StudyReport& report) {
  Series complete{"complete", "agent", {}, Mark::kDots};
  Series pruned{"pruned", "faint", {}, Mark::kDots};
  Series best{"best so far", "ink thin"};
  for (const Trial& trial : report.trials) {
    if (!trial.score) continue;
    const Point point{static_cast<double>(trial.number), *trial.score};
    const bool is_complete = trial.state == TrialState::kComplete;
    (is_complete ? complete : pruned).points.push_back(point);
    if (!best.points.empty()) best.points.push_back({point.x, best.points.back().y});
    if (is_complete && (best.points.empty() || point.y > best.points.back().y)) {
      best.points.push_back(point);
    }
  }
  return draw({.title = "Each trial's objective",
               .series = {std::move(complete), std::move(pruned), std::move(best)},
               .x_name = "trial",
               .height = 220});
}

Html best_trials(const StudyReport& report) {
  std::vector<const Trial*> complete;
  for (const Trial& trial : report.trials) {
    if (trial.state == TrialState::kComplete && trial.score) complete.push_back(&trial);
  }
  std::ranges::stable_sort(complete, std::greater(), &Trial::score);
  complete.resize(std::min(complete.size(), kShownTrials));
  std::vector<Row> rows;
  rows.reserve(complete.size());
  for (const Trial* trial : complete) {
    const Html name = concat("trial ", trial->number);
    const bool won = std::cmp_equal(trial - report.trials.data(), report.best);
    rows.push_back({won ? tag("b", name + ", the winner") : name,
                    precise(trial->score.value_or(0), 5), ratio(trial->sharpe)});
  }
  return table({"The best", "Objective", "Sharpe on validation"}, rows);
}

Html selection(const StudyReport& report) {
  std::vector<Row> rows;
  for (const TrialState state : {TrialState::kComplete, TrialState::kPruned, TrialState::kFailed}) {
    rows.push_back({std::string(kTrialStateNames.at(static_cast<int>(state))),
                    number(std::ranges::count(report.trials, state, &Trial::state))});
  }
  rows.push_back({"the winner's deflated Sharpe ratio on validation", confidence(report.dsr)});
  rows.push_back({"probability of overfitting", ratio(report.pbo)});
  return table({"Trials", number(report.trials.size())}, rows) +
         note(
             "The deflated ratio is the confidence that the winner is more than the luckiest of "
             "all "
             "trials. The probability of overfitting is about 0.5 where the best trial on one half "
             "of the bars is no better than the others on the rest.");
}

Html options_section(const StudyReport& report) {
  std::vector<Importance> all = importances(report);
  std::erase_if(all, [](const Importance& option) { return option.explained < 0.005; });
  all.resize(std::min(all.size(), kShownOptions));
  std::vector<Row> rows;
  rows.reserve(all.size());
  for (const auto& [option, explained, best_values] : all) {
    rows.push_back({tag("code", option) + tag("small", "best at " + best_values),
                    bar(0, explained / all.front().explained, "agent"),
                    share(std::round(100 * explained) / 100)});
  }
  std::vector<Row> chosen;
  if (report.best < report.trials.size()) {
    for (const auto& [key, value] : report.trials[report.best].values) {
      chosen.push_back({tag("code", key), value});
    }
  }
  const Html ranking =
      rows.empty() ? note("These trials are too few, or too much alike, to tell.")
                   : note(
                         "How much of the trials' ranking each option explains alone. The search "
                         "moves options together, so this is a hint and not a cause.") +
                         table({}, rows);
  return section(
      "Which options mattered",
      ranking + tag("details", tag("summary", "The winner's options") + table({}, chosen)));
}

}  // namespace

Html study_sections(const StudyReport& report) {
  return section("Trials", note(concat("The objective is the ", report.objective,
                                       ". No trial saw the test span.")) +
                               trials_chart(report) +
                               side_by_side(best_trials(report), selection(report))) +
         options_section(report);
}

}  // namespace ml::report
