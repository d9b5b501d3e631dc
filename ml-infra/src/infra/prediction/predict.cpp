#include <ml/infra/prediction/predict.hpp>

#include <optional>
#include <set>
#include <utility>

#include <ml/runtime/paper_account.hpp>

#include "infra/data/line_reader.hpp"
#include "infra/evaluation/names.hpp"
#include "infra/prediction/input_file.hpp"
#include "infra/prediction/predict_portfolio.hpp"
#include "infra/prediction/stream_state.hpp"
#include "infra/text/csv.hpp"
#include "infra/text/json.hpp"

namespace ml {
namespace {

using runtime::Decision;

class Session {
 public:
  Session(runtime::PaperAccount account, InputFile source, const PredictOptions& options,
          std::ostream& csv)
      : account_(std::move(account)), source_(std::move(source)), options_(options), csv_(csv) {}

  Result<PredictSummary> read_file(double interval_s) {
    ML_ASSIGN_OR_RETURN(const BarFile file, read_bar_file(source_.file, source_.data));
    for (const std::string& warning : file.warnings) options_.on_warning(warning);
    ML_RETURN_IF_ERROR(source_.check(file.bars, interval_s, options_));
    csv_ << kHeader;
    for (std::size_t index = 0; index < file.bars.size() && csv_; ++index) {
      ML_RETURN_IF_ERROR(with_context(take(file, index), source_.file));
      csv_ << std::exchange(rows_, {});
    }
    return finish();
  }

  Result<PredictSummary> read_lines(std::istream& lines) {
    ML_ASSIGN_OR_RETURN(data::LineReader reader, data::LineReader::open(lines, source_.data));
    csv_ << kHeader;
    StreamState state(options_);
    const Status status = take_lines(reader, state);
    ML_RETURN_IF_ERROR(release_rows(state));
    ML_RETURN_IF_ERROR(status);
    if (summary_.refused > 0 && !last_) return error(ErrorKind::kData, "every line was refused");
    return finish();
  }

 private:
  static constexpr const char* kHeader =
      "time,close,action,exposure,order,urgency,units,limit_price,position,equity,confidence,"
      "disagreement,standing,close_with_next_bar,distrust\n";

  Status take_lines(data::LineReader& reader, StreamState& state) {
    constexpr std::size_t kMaxHeldBytes = 1 << 16;
    while (csv_.flush()) {
      ML_ASSIGN_OR_RETURN(const bool has_line, reader.next());
      if (!has_line) break;
      const Result<BarFile> bar = reader.bar();
      if (kind_of(bar.status()) == ErrorKind::kConfiguration) return bar.status();
      if (bar.ok() && !state.is_open()) {
        std::ranges::for_each(bar->warnings, options_.on_warning);
        ML_RETURN_IF_ERROR(state.open(reader.symbol().value_or("")));
      }
      if (bar.ok()) ML_RETURN_IF_ERROR(state.prepare_for(bar->bars.front(), account_));
      is_replay_ = state.may_answer_differently();
      const Status status = bar.ok() ? with_context(take(*bar, 0), reader.place()) : bar.status();
      if (!status.ok()) {
        ++summary_.refused;
        options_.on_warning("refused " + message_of(status));
      }
      // A replay would crawl if it waited for the disk at each line.
      if (!reader.has_backlog() || rows_.size() > kMaxHeldBytes)
        ML_RETURN_IF_ERROR(release_rows(state));
    }
    return ok();
  }

  // No decision is shown before its account is on the disk.
  Status release_rows(const StreamState& state) {
    const std::string rows = std::exchange(rows_, {});
    if (last_) ML_RETURN_IF_ERROR(state.save(*last_, account_));
    csv_ << rows;
    return ok();
  }

  Status take(const BarFile& file, std::size_t index) {
    const runtime::Input input = source_.input(file, index, extra_);
    if (input.bar.time_ns < source_.from_ns) {
      ML_RETURN_IF_ERROR(account_.warm_up(input));
    } else {
      ML_ASSIGN_OR_RETURN(const Decision decision, account_.decide(input));
      write(input.bar, decision);
      warn_of(input.bar, decision);
    }
    last_ = input.bar;
    return ok();
  }

  void write(const Bar& bar, const Decision& decision) {
    const FactoredAction action = decision.action;
    append_row(
        rows_, bar.time_ns, bar.close, action.index(), decision.exposure,
        kOrderTypeNames.at(static_cast<int>(action.order)),
        kUrgencyNames.at(static_cast<int>(action.urgency)), decision.units, decision.limit_price,
        decision.position, account_.equity(), decision.confidence, decision.disagreement,
        runtime::kStandingNames.at(static_cast<int>(decision.standing)),
        decision.close_with_next_bar,
        is_replay_ ? "replay" : runtime::kDistrustNames.at(static_cast<int>(decision.distrust)));
    ++summary_.rows;
  }

  // Each only the first time.
  void warn_of(const Bar& bar, const Decision& decision) {
    const auto warn = [&](const std::string& what) {
      if (warned_.insert(what).second)
        options_.on_warning(concat("at ", format_time(bar.time_ns), " ", what));
    };
    if (account_.trader().instrument().came_early())
      warn("a bar came far sooner than the model's bars do");
    if (const auto cause = static_cast<int>(decision.distrust); cause != 0) {
      warn(concat("no order could add risk, since ", runtime::kDistrustReasons.at(cause)));
    }
    if (decision.drifting_feature >= 0) {
      warn(concat("the feature '", account_.trader().feature_names().at(decision.drifting_feature),
                  "' has drifted from the training span"));
    }
    if (decision.standing == runtime::Standing::kGuarded) {
      warn("a model's output was not finite or broke a limit, so the decision was flat");
    }
  }

  Result<PredictSummary> finish() {
    ML_RETURN_IF_ERROR(flushed(csv_));
    summary_.equity = account_.equity();
    return summary_;
  }

  runtime::PaperAccount account_;
  InputFile source_;
  const PredictOptions& options_;
  std::ostream& csv_;
  std::string rows_;  // that are not yet written
  std::vector<double> extra_;
  std::set<std::string> warned_;
  std::optional<Bar> last_;  // that was taken
  bool is_replay_ = false;
  PredictSummary summary_;
};

}  // namespace

Result<PredictSummary> predict(std::span<const runtime::Bundle> bundles,
                               const PredictOptions& options, std::istream& lines,
                               std::ostream& csv) {
  if (bundles.empty()) return error(ErrorKind::kConfiguration, "predict needs a bundle");
  const runtime::Bundle& first = bundles.front();
  if (bundles.size() == 1 && first.is_portfolio()) return predict_portfolio(first, options, csv);
  ML_ASSIGN_OR_RETURN(const InputFile source, InputFile::of(first, options));
  if (!source.data.symbols.empty()) {
    return error(ErrorKind::kConfiguration,
                 "--symbols needs the bundle of a portfolio; train one with",
                 " --symbols, or choose one instrument with --symbol");
  }
  runtime::TraderOptions terms = options.trader;
  terms.guards = terms.guards && source.file == kStandardInput;
  ML_ASSIGN_OR_RETURN(runtime::Trader trader, runtime::Trader::create(bundles, terms));
  ML_ASSIGN_OR_RETURN(auto account, runtime::PaperAccount::create(std::move(trader), first));
  Session session(std::move(account), source, options, csv);
  return source.file == kStandardInput ? session.read_lines(lines)
                                       : session.read_file(first.fit.interval_s);
}

std::string to_json(const PredictSummary& summary) {
  const Json json = {
      {"rows", summary.rows}, {"refused", summary.refused}, {"equity", or_null(summary.equity)}};
  return dump(json, 2) + '\n';
}

runtime::StrategyLoader advisers_from(Catalog catalog) {
  return [catalog = std::move(catalog)](const runtime::Bundle& bundle) -> Result<Strategy> {
    if (holds_policy(bundle.weights)) return runtime::load_policy_strategy(bundle);
    ML_ASSIGN_OR_RETURN(const std::unique_ptr<Model> model, catalog.load(bundle.weights));
    Result<Strategy> strategy = model->strategy({bundle.fit, bundle.cost_margin});
    if (strategy.ok()) return strategy;
    return error(ErrorKind::kCheckpoint, message_of(strategy.status()));
  };
}

}  // namespace ml
