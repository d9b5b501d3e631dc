#include "infra/prediction/predict_portfolio.hpp"

#include <algorithm>
#include <ostream>
#include <set>
#include <utility>

#include <ml/infra/data/read_panel.hpp>
#include <ml/runtime/paper_portfolio.hpp>

#include "infra/evaluation/names.hpp"
#include "infra/prediction/input_file.hpp"
#include "infra/text/csv.hpp"

namespace ml {
namespace {

class PanelReplay {
 public:
  PanelReplay(runtime::PaperPortfolio account, const InputFile& source, const PanelFile& file,
              const PredictOptions& options)
      : account_(std::move(account)),
        source_(source),
        all_(file.instruments),
        options_(options),
        next_(all_.size()),
        extras_(all_.size()) {}

  Result<PredictSummary> run(const Bars& timeline, std::ostream& csv) {
    csv << "time,symbol,exposure,close,order,urgency,units,limit_price,position,equity,confidence,"
           "standing,close_with_next_bar\n";
    for (const Bar& time : timeline) {
      ML_RETURN_IF_ERROR(with_context(take(time.time_ns), source_.file));
      if (!(csv << std::exchange(rows_, {}))) break;
    }
    ML_RETURN_IF_ERROR(flushed(csv));
    summary_.equity = account_.equity();
    return summary_;
  }

 private:
  Status take(std::int64_t time_ns) {
    std::vector<runtime::SymbolInput> bars;
    std::vector<std::string_view> ending;
    for (std::size_t at = 0; at < all_.size(); ++at) {
      const InstrumentBars& own = all_[at];
      if (next_[at] == own.bars.size() || own.bars[next_[at]].time_ns != time_ns) continue;
      bars.push_back({own.symbol, source_.input(own, next_[at]++, extras_[at])});
      if (next_[at] == own.bars.size()) ending.push_back(own.symbol);
    }
    if (time_ns < source_.from_ns) {
      ML_RETURN_IF_ERROR(account_.warm_up(bars));
    } else {
      ML_ASSIGN_OR_RETURN(const auto decisions, account_.decide(bars));
      for (std::size_t at = 0; at < bars.size(); ++at) write(bars[at].input.bar, decisions[at]);
    }
    for (const std::string_view symbol : ending) account_.end(symbol);
    return ok();
  }

  void write(const Bar& bar, const runtime::SymbolDecision& decision) {
    append_row(rows_, bar.time_ns, text_cell(decision.symbol), decision.exposure, bar.close,
               kOrderTypeNames.at(static_cast<int>(decision.action.order)),
               kUrgencyNames.at(static_cast<int>(decision.action.urgency)), decision.units,
               decision.limit_price, decision.position, account_.equity(), decision.confidence,
               runtime::kStandingNames.at(static_cast<int>(decision.standing)),
               decision.close_with_next_bar);
    ++summary_.rows;
    const auto warn = [&](const std::string& what) {
      if (warned_.insert(what).second)
        options_.on_warning(
            concat("at ", format_time(bar.time_ns), ", first for '", decision.symbol, "', ", what));
    };
    if (decision.drifting_feature >= 0) {
      warn(concat("the feature '", account_.trader().feature_names().at(decision.drifting_feature),
                  "' has drifted from the training span"));
    }
    if (decision.standing == runtime::Standing::kGuarded)
      warn("the model's output was not finite or broke a limit, so the decision was flat");
  }

  runtime::PaperPortfolio account_;
  const InputFile& source_;
  const std::vector<InstrumentBars>& all_;
  const PredictOptions& options_;
  std::vector<std::size_t> next_;
  std::vector<std::vector<double>> extras_;
  std::string rows_;
  std::set<std::string> warned_;
  PredictSummary summary_;
};

}  // namespace

Result<PredictSummary> predict_portfolio(runtime::Bundle bundle, const PredictOptions& options,
                                         std::ostream& csv) {
  ML_ASSIGN_OR_RETURN(InputFile source, InputFile::of(bundle, options));
  if (source.file == kStandardInput) {
    return error(ErrorKind::kConfiguration,
                 "lines do not say when all the bars of a time have come,",
                 " so a portfolio cannot follow them; give a file, or use mltrade serve");
  }
  DataOptions& data = source.data;
  if (data.symbols.empty())
    data.symbols = {data.symbol.empty() ? kAllSymbols : std::exchange(data.symbol, "")};
  ML_ASSIGN_OR_RETURN(PanelFile file, read_panel(source.file, data));
  if (!source.instruments_file.empty()) {
    ML_ASSIGN_OR_RETURN(bundle.market.instruments,
                        read_instruments(source.instruments_file, file.warnings));
  }
  std::ranges::for_each(file.warnings, options.on_warning);
  ML_ASSIGN_OR_RETURN(const Bars timeline, timeline_of(file.instruments));
  const auto end_of = [](const InstrumentBars& own) { return own.bars.back().time_ns; };
  ML_RETURN_IF_ERROR(source.check(std::ranges::max_element(file.instruments, {}, end_of)->bars,
                                  bundle.fit.interval_s, options));

  // The instruments stand in the order of a backtest's, so that the sums are the same.
  const std::vector<std::string> trained = std::exchange(bundle.symbols, {});
  std::ranges::transform(file.instruments, std::back_inserter(bundle.symbols),
                         &InstrumentBars::symbol);
  if (const auto others = std::ranges::count_if(
          bundle.symbols,
          [&](const std::string& symbol) { return !std::ranges::binary_search(trained, symbol); });
      others > 0) {
    options.on_warning(concat("the model was not trained on ", others, " of these ",
                              bundle.symbols.size(), " symbols; --symbols chooses among them"));
  }
  ML_RETURN_IF_ERROR(check_one_currency(bundle.symbols, bundle.market));
  runtime::TraderOptions terms = options.trader;
  terms.guards = false;
  ML_ASSIGN_OR_RETURN(runtime::PortfolioTrader trader,
                      runtime::PortfolioTrader::create(bundle, terms));
  return PanelReplay({std::move(trader), bundle}, source, file, options).run(timeline, csv);
}

}  // namespace ml
