#include <ml/infra/compare.hpp>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iterator>
#include <set>
#include <utility>

#include <absl/strings/str_join.h>

#include <ml/base/detail/figures.hpp>
#include <ml/base/statistics/intercept.hpp>
#include <ml/base/statistics/returns.hpp>
#include <ml/core/device/guarded.hpp>
#include <ml/infra/data/read_table.hpp>

#include "infra/evaluation/read_summary.hpp"
#include "infra/evaluation/saved_run.hpp"
#include "infra/storage/origin.hpp"
#include "infra/studies/folds.hpp"
#include "infra/studies/study_folder.hpp"

namespace ml {
namespace {

namespace fs = std::filesystem;

// Fewer cannot tell anything apart.
constexpr std::size_t kMinCommonBars = 30;

struct StoredRun {
  ComparedRun shown;   // with all of its options
  NumberTable equity;  // and the close; without rows where it did not trade
  double cash_rate = 0;
  bool looks_ahead = false;
};

std::string text_of(const Setting& setting) {
  if (const auto* items = std::get_if<std::vector<std::string>>(&setting.value))
    return concat("[", absl::StrJoin(*items, ", "), "]");
  const auto* text = std::get_if<std::string>(&setting.value);
  return text != nullptr ? *text : "";
}

Result<StoredRun> read_stored_run(const fs::path& given) {
  ML_RETURN_IF_ERROR(recover_folder(given, run_files::kSummary));
  const bool is_walk = command_in(given) == kWalkForwardCommand;
  ML_ASSIGN_OR_RETURN(const fs::path folder, is_walk ? given : run_of(given));
  std::error_code absent;
  if (!fs::exists(folder / run_files::kSummary, absent)) {
    return error(
        ErrorKind::kCheckpoint, given.string(),
        ": no finished run is here; give a folder that train, backtest, walkforward or tune wrote");
  }
  ML_ASSIGN_OR_RETURN(const Json summary, read_summary(folder / run_files::kSummary));
  const bool is_tested = summary.contains("test") && summary["test"].is_object();
  StoredRun run{{.folder = given,
                 .model = text_in(summary, "model").value_or(""),
                 .span = is_tested ? "test" : "validation"}};
  if (is_tested) {
    run.shown.verdict = text_in(summary, "verdict").value_or("");
    run.shown.reason = text_in(summary, "reason").value_or("");
    run.looks_ahead = !summary.value("look_ahead", Json()).empty();
  }
  const Json figures = summary.value(run.shown.span, Json::object());
  for (const auto& entry : figures.items()) {
    if (entry.value().is_number()) run.shown.figures[entry.key()] = entry.value();
  }
  ML_ASSIGN_OR_RETURN(
      const Settings settings,
      read_settings(folder / (is_walk ? study_files::kConfig : run_files::kConfig)));
  for (const Setting& setting : settings) {
    // A study leaves these to each training, and a run stores what it chose.
    const bool is_open = text_of(setting) == "auto" &&
                         (is_execution_key(setting.key) || setting.key == "validation.lag");
    if (!is_open) run.shown.options[setting.key] = text_of(setting);
  }
  run.shown.options["model"] = run.shown.model;
  if (const auto rate = run.shown.options.find("carry.cash_rate"); rate != run.shown.options.end())
    run.cash_rate = std::strtod(rate->second.c_str(), nullptr);
  if (!run.shown.verdict.empty() && !run.looks_ahead) {
    ML_ASSIGN_OR_RETURN(run.equity,
                        read_table(folder / run_files::kEquity, {}, {"equity", "close"}));
  }
  return run;
}

// A key of one model's own does not count where the other runs have another model.
void keep_differing_options(Comparison& comparison) {
  std::map<std::string, std::set<std::string>> values;
  for (const ComparedRun& run : comparison.runs) {
    for (const auto& [key, value] : run.options) values[key].insert(value);
  }
  for (const auto& [key, own] : values) {
    if (own.size() > 1) comparison.options.push_back(key);
  }
  for (ComparedRun& run : comparison.runs)
    std::erase_if(run.options,
                  [&](const auto& option) { return values.at(option.first).size() == 1; });
}

std::vector<std::int64_t> common_times(const std::vector<const StoredRun*>& runs) {
  std::vector<std::int64_t> times = runs.front()->equity.times_ns;
  for (const StoredRun* run : runs) {
    std::vector<std::int64_t> kept;
    std::ranges::set_intersection(times, run->equity.times_ns, std::back_inserter(kept));
    times = std::move(kept);
  }
  return times;
}

// Of one of the table's columns, from each of these times to the next.
std::vector<double> returns_at(const NumberTable& table, int column,
                               std::span<const std::int64_t> times) {
  std::vector<double> returns;
  const std::vector<double>& values = table.columns[column].values;
  std::size_t row =
      std::ranges::lower_bound(table.times_ns, times.front()) - table.times_ns.begin();
  for (const std::int64_t time_ns : times.subspan(1)) {
    const double before = values[row];
    while (table.times_ns[row] < time_ns) ++row;
    returns.push_back((values[row] / before) - 1);
  }
  return returns;
}

std::vector<double> above_cash(std::vector<double> returns, double rate,
                               std::span<const std::int64_t> times) {
  for (std::size_t at = 0; at < returns.size(); ++at) {
    returns[at] -= rate * static_cast<double>(times[at + 1] - times[at]) / (365.0 * kNanosPerDay);
    if (std::abs(returns[at]) < 1e-14) returns[at] = 0;
  }
  return returns;
}

// The best of several is partly the luckiest, so a p-value allows for every pair that could have
// been picked (Bonferroni).
void test_differences(const std::vector<StoredRun>& stored, Comparison& comparison) {
  constexpr double kErrorsInInterval = 1.6448536;
  static_assert(kIntervalLevel == 0.9);
  const std::vector<std::int64_t>& times = comparison.common_times_ns;
  Bars clock;
  for (const std::int64_t time_ns : times) clock.push_back({.time_ns = time_ns});
  const double periods = periods_per_year(clock);

  std::map<std::size_t, std::vector<double>> excess;
  std::map<std::size_t, CommonResult> results;
  for (std::size_t at = 0; at < stored.size(); ++at) {
    if (stored[at].equity.times_ns.empty()) continue;
    CommonResult& own = results[at] = {returns_at(stored[at].equity, 0, times)};
    for (const double change : own.returns) own.net_log_return += std::log1p(change);
    excess[at] = above_cash(own.returns, stored[at].cash_rate, times);
    own.sharpe = summarize_returns(excess[at], periods).sharpe.value_or(0);
  }
  const std::size_t best = std::ranges::max_element(results, {}, [](const auto& own) {
                             return own.second.sharpe;
                           })->first;
  const auto pairs = static_cast<double>(results.size() * (results.size() - 1)) / 2;
  for (auto& [at, own] : results) {
    const SharpeDifference test = sharpe_difference(excess[at], excess[best]);
    const double margin = kErrorsInInterval * test.standard_error * std::sqrt(periods);
    own.difference = test.difference * std::sqrt(periods);
    own.interval = {own.difference - margin, own.difference + margin};
    own.p_value = std::min(pairs * test.p_value, 1.0);
    comparison.runs[at].common = std::move(own);
  }
  comparison.best = best;
}

std::string conclusion_of(const Comparison& comparison, const ComparedRun& best) {
  std::vector<std::string> beaten;
  std::vector<std::string> near;
  for (const ComparedRun& run : comparison.runs) {
    if (run.common && &run != &best)
      (run.common->could_be_luck() ? near : beaten).push_back(run.folder.string());
  }
  const std::vector<std::int64_t>& times = comparison.common_times_ns;
  return concat(
      "On the ", times.size(), " bars from ", format_time(times.front()), " to ",
      format_time(times.back()), ", ", best.folder.string(), " has the highest Sharpe ratio.",
      best.common &&
              std::ranges::count(best.common->returns, 0.0) == std::ssize(best.common->returns)
          ? " It stayed flat, which counts as 0."
          : "",
      beaten.empty()
          ? ""
          : concat(" Its lead over ", absl::StrJoin(beaten, ", "), " is more than luck explains."),
      near.empty() ? "" : concat(" Its lead over ", absl::StrJoin(near, ", "), " could be luck."));
}

Result<Comparison> compare_stored(const std::vector<StoredRun>& stored) {
  Comparison comparison;
  std::vector<const StoredRun*> traded;
  for (const StoredRun& run : stored) {
    comparison.runs.push_back(run.shown);
    if (!run.equity.times_ns.empty()) traded.push_back(&run);
    if (run.looks_ahead)
      comparison.warnings.push_back(concat(run.shown.folder.string(),
                                           " is left out of the test of differences. ",
                                           run.shown.reason));
  }
  keep_differing_options(comparison);
  if (traded.size() < 2) {
    comparison.conclusion =
        "Fewer than two of them have traded a test span without look-ahead, so no difference was "
        "tested.";
    return comparison;
  }
  const std::vector<std::int64_t> times = common_times(traded);
  if (times.size() < kMinCommonBars) {
    comparison.conclusion = concat("They have ", times.size(),
                                   " scored bars in common, and a test of their difference needs ",
                                   kMinCommonBars, ".");
    return comparison;
  }
  comparison.common_times_ns = times;
  test_differences(stored, comparison);
  comparison.conclusion = conclusion_of(comparison, comparison.runs[comparison.best.value_or(0)]);
  const std::vector<double> market = returns_at(traded.front()->equity, 1, times);
  for (const StoredRun* run : traded) {
    const auto is_near = [](double a, double b) { return std::abs(a - b) < 1e-6; };
    if (!std::ranges::equal(market, returns_at(run->equity, 1, times), is_near))
      comparison.warnings.push_back(concat(run->shown.folder.string(), " traded other prices than ",
                                           traded.front()->shown.folder.string()));
  }
  return comparison;
}

}  // namespace

Result<Comparison> compare(std::span<const fs::path> folders) {
  if (folders.size() < 2)
    return error(ErrorKind::kConfiguration, "compare needs at least two runs");
  return guarded([&]() -> Result<Comparison> {
    std::vector<StoredRun> stored;
    for (const fs::path& folder : folders) {
      ML_ASSIGN_OR_RETURN(stored.emplace_back(), read_stored_run(folder));
    }
    return compare_stored(stored);
  });
}

}  // namespace ml
