#include "infra/evaluation/scoring.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include <ml/base/market/backtest/baselines.hpp>
#include <ml/runtime/keys.hpp>

#include "infra/config/keys.hpp"
#include "infra/evaluation/looks.hpp"
#include "infra/evaluation/read_summary.hpp"
#include "infra/storage/provenance.hpp"
#include "infra/text/json.hpp"

namespace ml {
namespace {

ActionMix action_mix(const TrackRecord& record) {
  ActionMix mix;
  double rows = 0;
  for (const InstrumentRecord& instrument : record.backtest.instruments) {
    for (const InstrumentRow& row : instrument.rows) {
      const FactoredAction action = row.asked.nearest_action();
      ++mix.exposure.at(static_cast<int>(action.exposure));
      ++mix.order.at(static_cast<int>(action.order));
      ++mix.urgency.at(static_cast<int>(action.urgency));
      ++rows;
    }
  }
  for (const std::span<double> branch :
       {std::span<double>(mix.exposure), {mix.order}, {mix.urgency}}) {
    for (double& share : branch) share /= std::max(rows, 1.0);
  }
  return mix;
}

double mean_spread_bps(const TrackRecord& record) {
  double sum = 0;
  double rows = 0;
  for (const TradedSpan& traded : record.spans) {
    const Panel& panel = traded.panel;
    for (int at = 0; at < panel.instruments(); ++at) {
      const auto bars = panel.bars_of(at, traded.span).of(panel.market(at).columns());
      for (const MarketBar<double>& bar : bars) sum += 2 * bar.half_spread;
      rows += static_cast<double>(bars.size());
    }
  }
  return sum / std::max(rows, 1.0) / kBasisPoint;
}

std::optional<PortfolioScore> portfolio_score(const TrackRecord& record) {
  if (record.spans.front().panel.symbols().empty()) return std::nullopt;
  const auto times = static_cast<double>(record.backtest.rows.size());
  const double years = (times - 1) / record.periods_per_year;
  PortfolioScore score;
  for (const BacktestRow& row : record.backtest.rows) {
    score.mean_gross += row.gross / times;
    score.mean_net += row.net / times;
    score.turnover += row.turnover / years;
  }
  for (const InstrumentRecord& own : record.backtest.instruments) {
    double exposure = 0;
    for (const InstrumentRow& row : own.rows)
      exposure += row.exposure / static_cast<double>(own.rows.size());
    score.instruments.push_back({own.symbol, std::ssize(own.rows), own.trades, own.profit.net(),
                                 own.contribution, exposure, own.turnover / years});
  }
  return score;
}

Span span_of(const TrackRecord& record) {
  return {record.spans.front().span.begin, record.spans.back().span.end};
}

std::span<const Bar> bars_of(const TrackRecord& record) {
  return span_of(record).of(record.spans.back().panel.bars());
}

// Each span's own regression takes over at its first bar, and sees the features that were hidden
// from the model too. Empty where a span has none.
Result<std::optional<Strategy>> linear_baseline(const std::vector<ModelSpan>& spans) {
  std::map<std::int64_t, Strategy> by_start;
  for (const auto& [traded, linear] : spans) {
    if (!linear) return std::nullopt;
    const Panel& panel = traded.panel;
    ML_RETURN_IF_ERROR(check_span(traded.span, panel.size()));
    ML_ASSIGN_OR_RETURN(const Strategy own,
                        strategy_of(linear->policy(), panel.observation_size()));
    by_start[panel.bars()[traded.span.begin].time_ns] = Strategy(
        [own, all = panel.unscreened(), seen = std::vector<float>(panel.observation_size())](
            std::span<const Situation> situations, std::span<Target> targets) mutable {
          std::ranges::transform(situations, targets.begin(), [&](Situation situation) {
            all.market(situation.instrument)
                .write_observations({situation.index, situation.index + 1}, seen.data());
            situation.observation = seen;
            return own.decide(situation);
          });
        });
  }
  return Strategy([by_start](std::span<const Situation> situations, std::span<Target> targets) {
    std::prev(by_start.upper_bound(situations.front().now.time_ns))
        ->second.decide(situations, targets);
  });
}

// Null unless the options ask for one.
Result<std::shared_ptr<const QuoteReplay>> replay_for(const std::vector<TradedSpan>& spans,
                                                      const RunOptions& options) {
  if (changed_keys(options.replay).empty()) return nullptr;
  std::vector<PanelSpan> bars;
  bars.reserve(spans.size());
  for (const TradedSpan& traded : spans) bars.push_back({traded.panel, traded.span});
  ML_ASSIGN_OR_RETURN(QuoteReplay replay, replay_quotes(options.replay, bars, options.data));
  return std::make_shared<const QuoteReplay>(std::move(replay));
}

}  // namespace

Result<ModelSpan> traded_span(const Checkpoint& checkpoint, const Catalog& catalog,
                              const Panel& panel, Span span, const RunOptions& options) {
  ML_ASSIGN_OR_RETURN(const std::unique_ptr<Model> model, catalog.load(checkpoint));
  ML_ASSIGN_OR_RETURN(const SpanStrategy trading,
                      model->strategy_over(panel, span, options.forecast.cost_margin));
  ML_ASSIGN_OR_RETURN(const Provenance provenance, Provenance::read(checkpoint));
  return ModelSpan{{panel, span, copies_of(trading.strategy)}, provenance.linear};
}

Result<TrackRecord> trade(const std::vector<ModelSpan>& spans, const RunOptions& options) {
  TrackOptions track{options.seed,
                     options.is_portfolio() ? portfolio_baselines() : baselines(options.seed),
                     options.data.trusted_features, options.data_file.empty()};
  ML_ASSIGN_OR_RETURN(const std::optional<Strategy> linear, linear_baseline(spans));
  if (linear) track.baselines.push_back({"linear", *linear});
  if (track.is_synthetic)
    track.baselines.push_back({"oracle", synthetic_oracle(options.synthetic)});
  std::vector<TradedSpan> traded;
  std::ranges::transform(spans, std::back_inserter(traded), &ModelSpan::traded);
  ML_ASSIGN_OR_RETURN(track.replay, replay_for(traded, options));
  return track_record(std::move(traded), std::move(track));
}

std::map<std::string, std::string> trading_settings(const RunOptions& options) {
  RunOptions bearing{.seed = options.seed,
                     .data = options.data,
                     .market = options.market,
                     .backtest = options.backtest};
  bearing.data.limits = {};
  bearing.market.reward = {};
  bearing.market.features = {};
  std::map<std::string, std::string> settings;
  for (const auto& changes :
       {changed_keys(bearing),
        changed_keys(ForecastOptions{.cost_margin = options.forecast.cost_margin})}) {
    // As JSON will hold it, should it not be UTF-8.
    for (const auto& [key, value] : changes) settings[key] = Json::parse(dump(value));
  }
  if (options.market.instruments)
    settings["the SHA-256 of instruments.file"] = table_sha256(options.market);
  return settings;
}

// How the file was read is left out, since the data's hash says what came of that.
LookId look_id(std::string weights_sha256, const std::string& data_sha256, Span span,
               const RunOptions& options) {
  const RunOptions terms{
      .market = options.market, .forecast = options.forecast, .backtest = options.backtest};
  const std::string text =
      concat(dump(trading_settings(terms)), data_sha256, " ", span.begin, " ", span.end);
  return {std::move(weights_sha256), runtime::sha256_of(text).substr(0, 32)};
}

Look look_of(const TrackRecord& record, std::string weights_sha256, const std::string& data_sha256,
             const RunOptions& options) {
  const auto& replay = record.options.replay;
  const std::string data =
      replay ? concat(data_sha256, " replayed ", replay->quotes, " ", replay->trades) : data_sha256;
  return Look::at(bars_of(record),
                  look_id(std::move(weights_sha256), data, span_of(record), options));
}

namespace {

Scorecard scorecard_without_replay(const TrackRecord& record, const RunOptions& options) {
  Scorecard score{.data_file = options.data_file,
                  .symbol = options.data.symbol,
                  .first_time_ns = record.backtest.rows.front().time_ns,
                  .last_time_ns = record.periods.back().time_ns,
                  .periods_per_year = record.periods_per_year,
                  .market = options.market,
                  .mean_spread_bps = mean_spread_bps(record),
                  .agent = record.agent.performance,
                  .profit = record.backtest.profit,
                  .actions = action_mix(record),
                  .portfolio = portfolio_score(record),
                  .execution = execution_quality(record.backtest, record.spans.front().panel),
                  .is_spread_quoted = record.spans.front().panel.market().fit().has_quotes};
  for (const Track& rival : record.baselines) {
    score.baselines.push_back({rival.name, rival.performance});
    if (rival.name == "oracle" && rival.performance.sharpe > 0) {
      score.oracle_share = score.agent.sharpe.value_or(0) / rival.performance.sharpe.value_or(1);
    }
  }
  return score;
}

}  // namespace

Scorecard make_scorecard(const TrackRecord& record, const RunOptions& options) {
  Scorecard score = scorecard_without_replay(record, options);
  if (record.replayed) {
    const QuoteReplay& replay = *record.options.replay;
    score.replayed = {
        options.replay.quotes, replay.quotes, replay.trades,
        std::make_shared<const Scorecard>(scorecard_without_replay(*record.replayed, options))};
  }
  return score;
}

std::vector<std::string> score_warnings(const TrackRecord& record) {
  std::vector<std::string> warnings = record.judged().backtest.warnings;
  if (record.replayed) {
    std::ranges::copy(record.options.replay->warnings, std::back_inserter(warnings));
  } else if (record.spans.front().panel.options().orders.latency_ms != OrderOptions().latency_ms) {
    warnings.emplace_back("orders.latency_ms has an effect only in a replay; give --quotes");
  }
  const Performance& agent = record.judged().agent.performance;
  if (agent.bars < kMinVerdictBars) {
    warnings.push_back(concat("the scored span is short: ", agent.bars,
                              " bars cannot tell skill from luck; use a longer file"));
  }
  if (agent.trades == 0) warnings.emplace_back("the agent made no trade");
  if (record.judged().backtest.ruined) {
    warnings.emplace_back("the agent's account was ruined, and then stayed flat");
  }
  return warnings;
}

AssessedScore score_with_verdict(std::span<const TrackRecord> seeds, std::span<const Look> looks,
                                 const RunOptions& options, const std::filesystem::path& folder,
                                 const Json& stored, std::int64_t in_sample_bars) {
  std::vector<std::string> warnings = note_in_ledger(looks);
  std::vector<LookId> own(looks.size());
  std::ranges::transform(looks, own.begin(), &Look::id);
  const LookCount count = count_looks(folder, bars_of(seeds.front()), own);
  const std::int64_t counted =
      std::max(count.looks, looks_counted_in(stored, options.test.prior_trials));
  const Assessment assessment =
      assess(seeds, {options.test.prior_trials + counted, in_sample_bars});

  const TrackRecord& median = seeds[assessment.median_seed];
  Scorecard score = make_scorecard(median, options);
  score.assessment = assessment;
  score.basis = {.settings = trading_settings(options), .prior_trials = options.test.prior_trials};
  for (const LookId& id : own) score.basis.looks.push_back({id.model, id.terms});
  std::ranges::copy(count.warnings, std::back_inserter(warnings));
  std::ranges::copy(score_warnings(median), std::back_inserter(warnings));
  return {std::move(score), assessment.median_seed, std::move(warnings)};
}

}  // namespace ml
