// The results of both kinds of study, as JSON and as text.
#include <algorithm>

#include <ml/base/build.hpp>
#include <ml/base/detail/figures.hpp>
#include <ml/base/search/detail/dimensions.hpp>
#include <ml/infra/studies/tune.hpp>
#include <ml/infra/studies/walkforward.hpp>

#include "infra/evaluation/summary_json.hpp"
#include "infra/studies/folds.hpp"
#include "infra/studies/study_folder.hpp"
#include "infra/text/strings.hpp"

namespace ml {
namespace {

constexpr int kStudySummaryVersion = 1;

Json head(const char* command, const std::filesystem::path& folder, std::int64_t planned_steps,
          double seconds) {
  return {{"version", kStudySummaryVersion}, {"mltrade", kVersion},         {"command", command},
          {"study", folder.string()},        {"steps_each", planned_steps}, {"seconds", seconds}};
}

std::int64_t count_of(const TuneSummary& summary, TrialState state) {
  return std::ranges::count(summary.trials, state, &Trial::state);
}

Json json_of(const std::vector<Performance>& seeds) {
  Json list = Json::array();
  for (const Performance& performance : seeds) list.push_back(ml::json_of(performance));
  return list;
}

std::string each_return(const std::vector<Performance>& seeds) {
  std::string text;
  for (const Performance& seed : seeds)
    text += absl::StrFormat("%11s", figure(seed.net_log_return, 3));
  return text;
}

}  // namespace

std::string to_json(const TuneSummary& summary) {
  Json json = head("tune", summary.folder, summary.planned_steps, summary.seconds);
  json["trials"] = summary.trials.size();
  for (const TrialState state : {TrialState::kComplete, TrialState::kPruned, TrialState::kFailed}) {
    json[std::string(kTrialStateNames.at(static_cast<int>(state)))] = count_of(summary, state);
  }
  std::int64_t steps = 0;
  for (const Trial& trial : summary.trials) steps += trial.steps;
  json["steps"] = steps;
  for (const Dimension& dimension : summary.space)
    json["space"][dimension.key] = to_text(dimension);

  const Trial& best = summary.trials.at(summary.best);
  json["best"] = {{"number", best.number},
                  {"score", or_null(best.score)},
                  {"sharpe", or_null(best.sharpe)},
                  {"config", (summary.folder / study_files::kBestConfig).string()},
                  {"run", summary.winner.folder.string()},
                  {"values", Json::object()}};
  for (const auto& [key, value] : best.values) json["best"]["values"][key] = value;

  // The winner's own keys follow. Its DSR is of the test span, and the study's of validation.
  const Json winner = Json::parse(to_json(summary.winner));
  json["dsr"] = or_null(summary.dsr);
  json["pbo"] = or_null(summary.pbo);
  json["psr"] = winner.value("psr", Json());
  json["test_dsr"] = winner.value("dsr", Json());
  json["warnings"] = summary.warnings;
  for (const auto& [key, value] : winner.items()) {
    if (!json.contains(key)) json[key] = value;
  }
  json.erase("run");
  return dump(json, 2) + '\n';
}

std::string to_text(const TuneSummary& summary) {
  const Trial& best = summary.trials.at(summary.best);
  std::string text =
      line("Trials", summary.trials.size(), " of up to ", summary.planned_steps, " steps in ",
           figure(summary.seconds), " s: ", count_of(summary, TrialState::kComplete), " complete, ",
           count_of(summary, TrialState::kPruned), " pruned, ",
           count_of(summary, TrialState::kFailed), " failed") +
      line("Winner", "trial ", best.number,
           best.sharpe
               ? concat(", with a Sharpe ratio of ", figure(*best.sharpe, 3), " on validation")
               : "");
  for (const auto& [key, value] : best.values) text += line("", key, ": ", value);
  if (summary.dsr || summary.pbo) {
    text += line("Search", "on validation, DSR ", or_dash(summary.dsr), " after ",
                 summary.trials.size(), " trials, and PBO ", or_dash(summary.pbo));
  }
  return text + '\n' + to_text(summary.winner) +
         line("Config", (summary.folder / study_files::kBestConfig).string()) +
         line("Study", summary.folder.string());
}

std::string to_json(const WalkForwardSummary& summary) {
  Json json = head(kWalkForwardCommand, summary.folder, summary.planned_steps, summary.seconds);
  json["model"] = summary.model;
  add_score(summary.score, json);
  if (const auto& assessment = summary.score.assessment) {
    json["trials"] = assessment->looks;
    json["median_seed"] = summary.seeds.at(assessment->median_seed);
    json["seeds_with_edge"] = assessment->seeds_with_edge;
  }
  json["seeds"] = summary.seeds;
  json["by_seed"] = json_of(summary.joined);
  for (const FoldResult& fold : summary.folds) {
    json["folds"].push_back({{"first", format_time(fold.first_time_ns)},
                             {"last", format_time(fold.last_time_ns)},
                             {"by_seed", json_of(fold.seeds)}});
  }
  json["final_run"] = summary.final_run ? Json(summary.final_run->string()) : Json();
  json["warnings"] = summary.warnings;
  return dump(json, 2) + '\n';
}

std::string to_text(const WalkForwardSummary& summary) {
  std::string text =
      line("Model", summary.model) +
      line("Trained", summary.folds.size() * summary.seeds.size(), " times for up to ",
           summary.planned_steps, " steps in ", figure(summary.seconds), " s") +
      absl::StrFormat("\n%-29s", "net log return");
  for (const std::uint64_t seed : summary.seeds) {
    text += absl::StrFormat("%11s", concat("seed ", seed));
  }
  for (const FoldResult& fold : summary.folds) {
    text += absl::StrFormat("\n%-29s%s", "from " + format_time(fold.first_time_ns),
                            each_return(fold.seeds));
  }
  text += absl::StrFormat("\n%-29s%s\n\n", "joined", each_return(summary.joined));
  if (const auto& assessment = summary.score.assessment; assessment && summary.seeds.size() > 1) {
    text += line("Median", "seed ", summary.seeds.at(assessment->median_seed), ", which follows; ",
                 assessment->seeds_with_edge, " of ", summary.seeds.size(), " seeds have an edge");
  }
  text += to_text(summary.model, summary.score);
  if (summary.final_run) {
    text += line("Final", summary.final_run->string(),
                 ", trained on the latest window; it was never tested, and carries this verdict");
  }
  return text + line("Study", summary.folder.string());
}

}  // namespace ml
