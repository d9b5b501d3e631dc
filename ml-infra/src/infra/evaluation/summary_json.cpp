#include "infra/evaluation/summary_json.hpp"

#include <cmath>

#include <ml/base/build.hpp>

#include "infra/evaluation/analysis.hpp"
#include "infra/evaluation/names.hpp"
#include "infra/evaluation/read_summary.hpp"

namespace ml {
namespace {

// One list of keys, for writing and for reading.
void visit_record(auto& record, const auto& visit) {
  visit("model", record.model);
  visit("device", record.device);
  visit("hardware", record.hardware);
  visit("path", record.path);
  visit("path_reason", record.path_reason);
  visit("kernels", record.kernels);
  visit("precision", record.precision);
  visit("seed", record.seed);
  visit("environments", record.environments);
  visit("planned_steps", record.planned_steps);
  visit("steps", record.steps);
  visit("seconds", record.seconds);
  visit("best_steps", record.best_steps);
  visit("best_validation", record.best_validation);
  visit("last_weights_sha256", record.last_weights_sha256);
  visit("training_warnings", record.warnings);
  visit("resumed_from_step", record.resumed_from_step);
  visit("memory_estimated_bytes", record.memory.estimated_bytes);
  visit("memory_estimated_parts", record.memory.estimated_parts);
  visit("memory_peak_bytes", record.memory.peak_bytes);
  visit("memory_peak_reserved_bytes", record.memory.peak_reserved_bytes);
  visit("memory_peak_host_bytes", record.memory.peak_host_bytes);
}

Json by_name(std::span<const std::string_view> names, std::span<const double> shares) {
  Json json;
  for (std::size_t i = 0; i < names.size(); ++i) json[std::string(names[i])] = shares[i];
  return json;
}

Json costs_json(const Scorecard& score) {
  Json json;
  Json assumed = Json::array();
  for (const NamedCost& cost : named_costs(score)) {
    std::visit([&](const auto& value) { json[std::string(cost.name)] = value; }, cost.value);
    if (cost.assumed) assumed.push_back(cost.name);
  }
  json["assumed"] = std::move(assumed);
  return json;
}

void add_score(const EpisodeScore& score, Json& json) {
  json["env"] = score.env;
  json["test"] = {{"episodes", score.episodes}, {"mean_return", score.mean_return}};
  json["baselines"]["random"] = {{"episodes", score.episodes},
                                 {"mean_return", score.random_mean_return}};
  json["verdict"] = nullptr;
}

// Of a Scorecard or a TableScore.
Json data_json(const auto& score) {
  const bool is_synthetic = score.data_file.empty();
  return {{"synthetic", is_synthetic},
          {"file", is_synthetic ? Json() : Json(score.data_file)},
          {"span", kScoredSpanNames.at(static_cast<int>(score.span))},
          {"first", format_time(score.first_time_ns)},
          {"last", format_time(score.last_time_ns)}};
}

void add_score(const TableScore& score, Json& json) {
  json["env"] = "table";
  json["data"] = data_json(score);
  json["test"] = nullptr;
  json[score.span == ScoredSpan::kValidation ? "validation" : "test"] = {{"bars", score.rows}};
  json["verdict"] = nullptr;
}

Json json_of(const std::optional<Interval>& interval) {
  return interval ? Json::array({interval->low, interval->high}) : Json();
}

Json json_of(const std::optional<Intercept>& fit) {
  if (!fit) return {};
  return {{"alpha", fit->alpha},
          {"beta", fit->beta},
          {"standard_error", fit->standard_error},
          {"p_value", fit->p_value}};
}

void add_assessment(const Assessment& result, Json& json) {
  json["verdict"] = kVerdictNames.at(static_cast<int>(result.verdict));
  json["reason"] = result.reason;
  json["checks"] = {{"enough_trades", result.checks.enough_trades},
                    {"deflated_sharpe", result.checks.deflated_sharpe},
                    {"doubled_costs", result.checks.doubled_costs},
                    {"beats_market", result.checks.beats_market},
                    {"tradable_prices", result.checks.tradable_prices},
                    {"high_costs", result.checks.high_costs},
                    {"no_look_ahead", result.checks.no_look_ahead}};
  json["looks"] = result.looks;
  json["max_looks"] = result.max_looks;
  json["psr"] = or_null(result.psr);
  json["dsr"] = or_null(result.dsr);
  json["intercept"] = json_of(result.intercept);
  json["least_detectable_sharpe"] = result.least_detectable_sharpe;
  json["intervals"] = {{"level", kIntervalLevel},
                       {"net_log_return", json_of(result.intervals.net_log_return)},
                       {"sharpe", json_of(result.intervals.sharpe)}};
  json["break_even_costs"] = or_null(result.break_even_costs);
  json["break_even_bps"] = or_null(result.break_even_bps);
  json["doubled_costs"] = ml::json_of(result.doubled);
  json["delayed"] = ml::json_of(result.delayed);
  json["crossing"] = ml::json_of(result.crossing);
  json["crossing"].update({{"spread_bps", result.crossing_spread_bps},
                           {"dsr", or_null(result.crossing_dsr)},
                           {"intercept", json_of(result.crossing_intercept)}});
  json["high_costs"] = result.high_costs ? ml::json_of(*result.high_costs) : Json();
  json["look_ahead"] = result.look_ahead;
  json["trusted_features"] = result.trusted_features;
}

void add_portfolio(const PortfolioScore& score, Json& json) {
  Json symbols = Json::array();
  Json instruments = Json::object();
  for (const InstrumentScore& own : score.instruments) {
    symbols.push_back(own.symbol);
    instruments[own.symbol] = {{"bars", own.bars},
                               {"trades", own.trades},
                               {"profit", own.profit},
                               {"contribution", own.contribution},
                               {"mean_exposure", own.mean_exposure},
                               {"turnover", own.turnover}};
  }
  json["symbols"] = std::move(symbols);
  json["instruments"] = std::move(instruments);
  json["portfolio"] = {
      {"mean_gross", score.mean_gross}, {"mean_net", score.mean_net}, {"turnover", score.turnover}};
}

Json json_of(const OrderQuality& quality) {
  return {{"orders", quality.orders},
          {"fill_rate", or_null(quality.fill_rate)},
          {"cost_bps", or_null(quality.cost_bps)},
          {"markout_bps", or_null(quality.markout_bps)}};
}

Json json_of(const ExecutionQuality& execution) {
  Json json = json_of(execution.all);
  for (std::size_t type = 0; type < kOrderTypeNames.size(); ++type)
    json["by_type"][std::string(kOrderTypeNames[type])] = json_of(execution.by_type[type]);
  return json;
}

Json json_of(const Profit<double>& profit) {
  return {{"gross", profit.gross},   {"fees", profit.fees},   {"spread", profit.spread},
          {"impact", profit.impact}, {"carry", profit.carry}, {"written_off", profit.written_off},
          {"net", profit.net()}};
}

Json json_of(const ReplayScore& replayed) {
  const Scorecard& score = *replayed.score;
  Json json = ml::json_of(score.agent);
  json.update(json_of(score.execution));
  json["profit"] = json_of(score.profit);
  for (const auto& [name, performance] : score.baselines)
    json["baselines"][name] = ml::json_of(performance);
  json["latency_ms"] = score.market.orders.latency_ms;
  json["data"] = {
      {"file", replayed.quotes_file}, {"quotes", replayed.quotes}, {"trades", replayed.trades}};
  return json;
}

Json errors_json(const ForecastErrors& errors) {
  return {{"mse", errors.mse}, {"mae", errors.mae}};
}

// To a summary that has its score already.
void add_forecast(const ForecastScore& score, Json& summary) {
  summary[summary["test"].is_null() ? "validation" : "test"].update(ml::json_of(score));
  Json naive;
  for (const ForecastErrors& errors : score.baselines) naive[errors.name] = errors_json(errors);
  if (summary["baselines"].is_null()) {
    summary["baselines"] = naive;
  } else {
    for (Json& rule : summary["baselines"]) rule.update({{"mse", nullptr}, {"mae", nullptr}});
    summary["baselines"]["flat"].update(naive["zero"]);
  }
  summary["forecast"] = {{"parameters", score.parameters},
                         {"lookback", score.lookback},
                         {"horizon", score.horizon},
                         {"targets", score.targets},
                         {"baselines", naive},
                         {"calibration", Json::array()}};
  for (const auto& [forecast, actual, standard_error] : score.calibration)
    summary["forecast"]["calibration"].push_back(
        {{"forecast", forecast}, {"actual", actual}, {"standard_error", standard_error}});
}

}  // namespace

void add_score(const Scorecard& score, Json& json) {
  json["env"] = "market";
  json["data"] = data_json(score);
  if (score.portfolio) add_portfolio(*score.portfolio, json);
  json["periods_per_year"] = score.periods_per_year;
  json["costs"] = costs_json(score);
  json["account"] = Json::object();
  for (const auto& [key, value] : account_settings(score.market)) json["account"][key] = value;
  json["test"] = nullptr;
  json[score.span == ScoredSpan::kValidation ? "validation" : "test"] = json_of(score.agent);
  json["profit"] = json_of(score.profit);
  json["execution"] = json_of(score.execution);
  if (score.replayed) json["replayed"] = json_of(*score.replayed);
  json["action_mix"] = {{"exposure", by_name(kExposureNames, score.actions.exposure)},
                        {"order", by_name(kOrderTypeNames, score.actions.order)},
                        {"urgency", by_name(kUrgencyNames, score.actions.urgency)}};
  for (const auto& [name, performance] : score.baselines) {
    json["baselines"][name] = json_of(performance);
  }
  if (score.is_synthetic()) json["oracle_share"] = or_null(score.oracle_share);
  json["verdict"] = nullptr;
  if (!score.assessment) return;
  add_assessment(*score.assessment, json);
  json[kBasisKey] = {{"settings", score.basis.settings},
                     {"looks", score.basis.looks},
                     {"prior_trials", score.basis.prior_trials}};
}

Json json_of(const Performance& performance) {
  return {{"bars", performance.bars},
          {"net_log_return", performance.net_log_return},
          {"sharpe", or_null(performance.sharpe)},
          {"sortino", or_null(performance.sortino)},
          {"calmar", or_null(performance.calmar)},
          {"max_drawdown", performance.max_drawdown},
          {"trades", performance.trades},
          {"breaches", performance.breaches},
          {"halted_bars", performance.halted_bars}};
}

Json json_of(const TrainingRecord& record) {
  Json json;
  visit_record(record, [&](const char* key, const auto& field) { json[key] = field; });
  return json;
}

Json json_of(const ForecastScore& score) {
  Json json = {{"forecasts", score.forecasts}, {"loss", score.loss}};
  json.update(errors_json(score.errors));
  json["information_coefficient"] = score.information_coefficient.value_or(NAN);
  json["hit_rate"] = score.hit_rate.value_or(NAN);
  json["coverage"] = Json::object();
  for (const auto& [percentile, share] : score.coverage)
    json["coverage"][concat(percentile)] = share;
  return json;
}

void to_json(Json& json, const TargetScale& scale) {
  json = {{"name", scale.name}, {"mean", scale.mean}, {"deviation", scale.deviation}};
}

void from_json(const Json& json, TargetScale& scale) {
  scale = {json.at("name"), json.at("mean"), json.at("deviation")};
}

TrainingRecord training_record_from(const Json& json) {
  TrainingRecord record;
  Json complete = json;
  complete.emplace("kernels", "");  // the summaries of 0.1.0 lack it
  visit_record(record, [&](const char* key, auto& field) { complete.at(key).get_to(field); });
  return record;
}

std::string to_json(const RunSummary& summary) {
  const TrainingRecord& training = summary.training;
  Json json = {
      {"version", kSummaryVersion}, {"mltrade", kVersion}, {"run", summary.folder.string()}};
  json.update(json_of(training));
  json["weights_sha256"] = summary.weights_sha256;
  json["env_steps_per_s"] = training.env_steps_per_s();
  json["stopped_early"] = training.steps < training.planned_steps;
  std::visit([&](const auto& score) { add_score(score, json); }, summary.score);
  if (summary.forecast) add_forecast(*summary.forecast, json);
  add_analysis(summary.analysis, json);
  json["warnings"] = summary.warnings;
  return dump(json, 2) + '\n';
}

}  // namespace ml
