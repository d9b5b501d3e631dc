#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <ml/base/detail/figures.hpp>
#include <ml/core/memory/estimate.hpp>
#include <ml/infra/evaluation/summary.hpp>

#include "infra/evaluation/analysis.hpp"
#include "infra/evaluation/names.hpp"
#include "infra/text/strings.hpp"

namespace ml {
namespace {

// `measure` is what an agent is validated by.
std::string training_lines(const RunSummary& summary, const char* measure) {
  const TrainingRecord& training = summary.training;
  const bool early = training.steps < training.planned_steps;
  return line("Model", training.model, ", seed ", training.seed) +
         line("Device", training.device, " (", training.hardware, "), ", training.precision) +
         line("Path", training.path, ": ", training.path_reason) +
         line("Trained", training.steps, " steps in ", figure(training.seconds), " s, ",
              figure(training.env_steps_per_s()), " steps/s",
              early ? concat("; stopped early, of ", training.planned_steps) : "",
              training.resumed_from_step > 0 ? concat("; resumed at ", training.resumed_from_step)
                                             : "") +
         line("Memory", describe_bytes(training.memory.peak_bytes), " at the peak",
              training.device == "cpu" ? ", with the program" : " on the card",
              training.memory.estimated_bytes > 0
                  ? concat("; ", describe_bytes(training.memory.estimated_bytes), " planned")
                  : "") +
         line("Best", "at step ", training.best_steps, ", with a ",
              summary.forecast ? "loss" : measure, " of ",
              figure(summary.forecast ? -training.best_validation : training.best_validation),
              " on validation");
}

std::string cost_lines(const Scorecard& score) {
  std::vector<std::string> parts;
  bool any_assumed = false;
  for (const NamedCost& cost : named_costs(score)) {
    const std::string value = std::visit([](const auto& held) { return concat(held); }, cost.value);
    parts.push_back(concat(cost.name, " ", value, cost.assumed ? "*" : ""));
    any_assumed = any_assumed || cost.assumed;
  }
  return line("Costs", absl::StrJoin(parts, ", ")) +
         (any_assumed ? line("", "* our assumption; give your own with --set costs.NAME=VALUE")
                      : "");
}

// A line for each section.
std::string account_lines(const MarketOptions& market) {
  std::vector<std::string> lines;
  std::string last_section;
  for (const auto& [key, value] : account_settings(market)) {
    const std::string section = key.substr(0, key.find('.'));
    const std::string setting = concat(key.substr(section.size() + 1), " ", value);
    if (section == std::exchange(last_section, section)) {
      lines.back() += ", " + setting;
    } else {
      lines.push_back(concat(section, ": ", setting));
    }
  }
  std::string text;
  for (const std::string& words : lines) text += line(text.empty() ? "Account" : "", words);
  return text;
}

std::string data_lines(const Scorecard& score) {
  return line("Data",
              score.is_synthetic() ? "the synthetic market, not real prices" : score.data_file) +
         line("Scored", kScoredSpanWords.at(static_cast<int>(score.span)), ", ", score.agent.bars,
              " bars from ", format_time(score.first_time_ns), " to ",
              format_time(score.last_time_ns)) +
         line("Year", figure(score.periods_per_year), " periods");
}

std::string table(const std::string& model, const Scorecard& score) {
  const AccountOptions& account = score.market.account;
  const bool limited = account.max_drawdown || account.max_daily_loss;
  const auto aligned = [limited](const std::array<std::string, 6>& cells) {
    return absl::StrFormat("%-16s%16s%12s%14s%9s", cells[0], cells[1], cells[2], cells[3],
                           cells[4]) +
           (limited ? absl::StrFormat("%13s\n", cells[5]) : "\n");
  };
  const auto row = [&](const std::string& name, const Performance& performance) {
    return aligned({name, figure(performance.net_log_return),
                    performance.sharpe ? figure(*performance.sharpe) : "-",
                    percent(performance.max_drawdown), concat(performance.trades),
                    concat(performance.halted_bars)});
  };
  std::string text =
      aligned({"", "net log return", "Sharpe", "max drawdown", "trades", "halted bars"}) +
      row(model, score.agent);
  const Scorecard& judged = score.replayed ? *score.replayed->score : score;
  if (score.replayed) text += row("replayed", judged.agent);
  if (score.assessment) {
    text += row("  doubled costs", score.assessment->doubled) +
            row("  a bar late", score.assessment->delayed);
    if (!score.replayed) text += row("  crossing", score.assessment->crossing);
    if (const auto& high_costs = score.assessment->high_costs)
      text += row(concat("  at ", kHighCostBps, " bps"), *high_costs);
  }
  for (const auto& [name, performance] : judged.baselines)
    text += row(name == model ? name + " baseline" : name, performance);
  return text;
}

std::string shares(std::span<const std::string_view> names, std::span<const double> values) {
  std::vector<std::string> parts;
  parts.reserve(names.size());
  for (std::size_t i = 0; i < names.size(); ++i) {
    parts.push_back(concat(names[i], " ", percent(values[i])));
  }
  return absl::StrJoin(parts, ", ");
}

std::string agent_lines(const Scorecard& score) {
  const Profit<double>& profit = score.profit;
  std::string text;
  if (score.oracle_share) {
    text = line("Oracle", "the agent reached ", percent(*score.oracle_share),
                " of its net Sharpe ratio on the synthetic market");
  }
  if (const auto& portfolio = score.portfolio) {
    const auto has_bars = [](const InstrumentScore& own) { return own.bars > 0; };
    text += line("Held", std::ranges::count_if(portfolio->instruments, has_bars),
                 " instruments, at a mean of ", figure(portfolio->mean_gross, 2),
                 " times the equity gross and ", figure(portfolio->mean_net, 2),
                 " net, turned over ", figure(portfolio->turnover, 3), " times a year");
  }
  return text +
         line("Profit", figure(profit.net()), " net: ", figure(profit.gross), " gross, less ",
              figure(profit.fees), " fees, ", figure(profit.spread), " spread and ",
              figure(profit.impact), " impact",
              profit.carry == 0 ? ""
                                : concat("; ", figure(std::abs(profit.carry)), " carry ",
                                         profit.carry > 0 ? "paid" : "earned"),
              profit.written_off == 0 ? "" : "; " + figure(profit.written_off) + " written off") +
         line("Actions", shares(kExposureNames, score.actions.exposure)) +
         line("", shares(kOrderTypeNames, score.actions.order)) +
         line("", shares(kUrgencyNames, score.actions.urgency));
}

std::string replay_lines(const Scorecard& score) {
  if (!score.replayed) return "";
  const ReplayScore& replayed = *score.replayed;
  std::string text = '\n' + line("Replay", replayed.quotes, " quotes and ", replayed.trades,
                                 " trades, at a latency of ", score.market.orders.latency_ms,
                                 " ms; the baselines and the verdict go by it");
  const auto add = [&text](const std::array<std::string, 5>& cells) {
    text +=
        absl::StrFormat("%-32s%8s%11s%12s%15s\n", cells[0], cells[1], cells[2], cells[3], cells[4]);
  };
  add({"", "orders", "fill rate", "cost, bps", "markout, bps"});
  for (const auto& [name, own] : execution_rows(score)) {
    add({name, concat(own.orders), own.fill_rate ? percent(*own.fill_rate, 3) : "-",
         or_dash(own.cost_bps), or_dash(own.markout_bps)});
  }
  return text;
}

std::string range(const std::optional<Interval>& interval) {
  return interval ? concat(figure(interval->low, 3), " to ", figure(interval->high, 3)) : "-";
}

std::string verdict_lines(const Assessment& result, bool is_replayed) {
  const std::optional<Intercept>& fit = result.intercept;
  return line("Range", percent(kIntervalLevel), " intervals: net log return ",
              range(result.intervals.net_log_return), ", Sharpe ", range(result.intervals.sharpe)) +
         line("Tests", "PSR ", or_dash(result.psr), ", DSR ", or_dash(result.dsr), " after ",
              result.looks, result.looks == 1 ? " look" : " looks",
              fit ? concat("; beta ", figure(fit->beta, 2), " to the market, alpha's p-value ",
                           figure(fit->p_value, 2))
                  : "") +
         (is_replayed
              ? ""
              : line("Crossing", "DSR ", or_dash(result.crossing_dsr),
                     " with every order crossing a spread of ",
                     figure(result.crossing_spread_bps, 3), " bps at the first new price")) +
         line("Margin", break_even_words(result.break_even_costs, result.break_even_bps)) +
         (result.trusted_features.empty() ? ""
                                          : line("Trusted", trust_words(result.trusted_features))) +
         line("Verdict", kVerdictNames.at(static_cast<int>(result.verdict)), ": ", result.reason);
}

std::string fact_lines(const std::vector<Fact>& facts) {
  std::string text;
  for (const auto& [label, value] : facts) text += line(label.c_str(), value);
  return text;
}

std::string forecast_lines(const RunSummary& summary) {
  return summary.forecast ? fact_lines(forecast_facts(*summary.forecast)) : "";
}

std::string lines(const RunSummary& summary, const Scorecard& score) {
  if (summary.training.model == kExposuresModel) return to_text(kExposuresModel, score);
  return training_lines(summary, score.portfolio ? "score" : "risk-adjusted return") +
         forecast_lines(summary) + fact_lines(analysis_facts(summary.analysis)) +
         to_text(summary.training.model, score);
}

std::string lines(const RunSummary& summary, const TableScore& score) {
  return training_lines(summary, "") + line("Data", score.data_file) +
         line("Scored", kScoredSpanWords.at(static_cast<int>(score.span)), ", ", score.rows,
              " rows from ", format_time(score.first_time_ns), " to ",
              format_time(score.last_time_ns)) +
         forecast_lines(summary);
}

std::string lines(const RunSummary& summary, const EpisodeScore& score) {
  return training_lines(summary, "mean return") +
         line("Scored", score.episodes, " new episodes of ", score.env, ": a mean return of ",
              figure(score.mean_return), ", and ", figure(score.random_mean_return),
              " for random actions");
}

}  // namespace

std::string to_text(const std::string& model, const Scorecard& score) {
  return data_lines(score) + cost_lines(score) + account_lines(score.market) + '\n' +
         table(model, score) + '\n' + agent_lines(score.replayed ? *score.replayed->score : score) +
         replay_lines(score) + '\n' +
         (score.assessment ? verdict_lines(*score.assessment, score.replayed.has_value())
                           : line("Verdict", "none: ", kNoVerdictReason));
}

std::string to_text(const RunSummary& summary) {
  return std::visit([&](const auto& score) { return lines(summary, score); }, summary.score) +
         line("Run", summary.folder.string());
}

}  // namespace ml
