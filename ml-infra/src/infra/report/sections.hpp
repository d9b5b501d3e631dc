#pragma once

#include <cstdint>
#include <span>
#include <string>

#include <ml/infra/report/report.hpp>

#include "infra/report/chart.hpp"
#include "infra/report/html.hpp"

// The parts of a page, in its order.
namespace ml::report {

Html verdict_section(const RunReport& report);

// Of a walk-forward, the other seeds are drawn too.
Html equity_section(const RunReport& report, std::span<const Track> seeds);
Html drawdown_section(const RunReport& report);
Html deepest_drawdowns(const RunReport& report);
Html months_section(const RunReport& report);
Html rolling_section(const RunReport& report);
Html positions_section(const RunReport& report);

// These two are of a portfolio.
Html exposure_section(const RunReport& report);
Html instruments_section(const PortfolioScore& score);

Html replay_section(const Scorecard& on_bars);
Html trading_section(const RunReport& report);
Html costs_section(const RunReport& report);
Html actions_section(const RunReport& report);
Html regimes_section(const RunReport& report);
Html density_section(const RunReport& report);
Html folds_section(const WalkForwardReport& report);
Html calibration_section(const ForecastScore& score);
Html features_section(const ModelAnalysis& analysis);
Html ensemble_section(const ModelAnalysis& analysis);
Html learning_section(std::span<const LearningCurve> curves);
Html study_sections(const StudyReport& report);

// No more lines of one kind are drawn, whether of seeds or of trainings.
inline constexpr std::size_t kMaxLines = 24;

// A whole page, with a footer.
std::string document(const std::string& title, const Html& body);

std::vector<Point> log_equity(std::span<const double> returns);

std::string words_of(const Track& track);
inline bool is_market(const Track& baseline) {
  return baseline.name == "buy_and_hold" || baseline.name == "risk_parity";
}

// Of a record's first bar, and of those with which its periods end.
std::vector<std::int64_t> times_of(const RunReport& report);

// Along the periods of a record.
std::vector<Tick> time_ticks(const RunReport& report);
std::vector<Band> fold_bands(const TrackRecord& record);

// "2025-01-31"
inline std::string date_of(std::int64_t time_ns) { return format_time(time_ns).substr(0, 10); }

}  // namespace ml::report
