#include <algorithm>
#include <utility>

#include <ml/infra/prediction/engine.hpp>
#include <ml/infra/prediction/predict.hpp>

#include "infra/data/reader.hpp"
#include "infra/prediction/input_file.hpp"
#include "infra/text/csv.hpp"

namespace ml {
namespace {

struct Symbol {
  std::string name;
  BarFile file;
  runtime::Instrument instrument;
  std::size_t next = 0;

  // Of the bar that is so many after the next.
  std::int64_t time_ns(std::size_t later = 0) const {
    return next + later < file.bars.size() ? file.bars[next + later].time_ns : INT64_MAX;
  }
};

// The bars that are ranked together start within one bar's length, and no symbol has two of them.
struct Round {
  std::int64_t first_ns = INT64_MAX;  // and so where all bars are used up
  std::int64_t last_ns = INT64_MIN;

  Round(const std::vector<Symbol>& symbols, double interval_s) {
    std::int64_t end_ns = INT64_MAX;
    for (const Symbol& symbol : symbols) {
      first_ns = std::min(first_ns, symbol.time_ns());
      end_ns = std::min(end_ns, symbol.time_ns(1));
    }
    // A day is an hour shorter when the clocks change, and a month may lack three days.
    const double window_s = 0.9 * interval_s;
    for (const Symbol& symbol : symbols) {
      const std::int64_t time_ns = symbol.time_ns();
      if (time_ns < end_ns && seconds_between({first_ns}, {time_ns}) <= window_s)
        last_ns = std::max(last_ns, time_ns);
    }
  }
};

Result<std::vector<Symbol>> read_all(const runtime::Bundle& bundle, const InputFile& source,
                                     const PredictOptions& options) {
  ML_ASSIGN_OR_RETURN(const auto fresh, runtime::Instrument::create(bundle));
  if (!source.data.symbol.empty())
    return error(ErrorKind::kConfiguration, "--top ranks all the symbols, so leave --symbol out");
  ML_ASSIGN_OR_RETURN(auto files, data::read_symbols(source.file, source.data, options.on_warning));
  std::vector<Symbol> symbols;
  symbols.reserve(files.size());
  for (auto& [name, report] : files) {
    BarFile& file = report.file;
    for (const std::string& warning : file.warnings)
      options.on_warning(concat(name, ": ", warning));
    symbols.push_back({name, std::move(file), fresh});
  }
  const auto end_of = [](const Symbol& symbol) {
    return symbol.file.bars.empty() ? INT64_MIN : symbol.file.bars.back().time_ns;
  };
  const Symbol& latest = *std::ranges::max_element(symbols, {}, end_of);
  ML_RETURN_IF_ERROR(source.check(latest.file.bars, bundle.fit.interval_s, options));
  return symbols;
}

}  // namespace

Result<PredictSummary> predict_top(const runtime::Bundle& bundle, const Catalog& catalog, int top,
                                   Device device, const PredictOptions& options,
                                   std::ostream& csv) {
  if (top < 1) return error(ErrorKind::kConfiguration, "--top must be at least 1");
  ML_ASSIGN_OR_RETURN(const InputFile source, InputFile::of(bundle, options));
  ML_ASSIGN_OR_RETURN(const Strategy strategy, advisers_from(catalog)(bundle));
  const Checkpoint& weights = bundle.weights;  // a Policy needs no entry in the catalog
  ML_ASSIGN_OR_RETURN(const auto model, holds_policy(weights) ? load_members(weights, load_agent)
                                                              : catalog.load(weights));
  ML_ASSIGN_OR_RETURN(std::vector<Symbol> symbols, read_all(bundle, source, options));
  const int count = static_cast<int>(symbols.size());
  ML_ASSIGN_OR_RETURN(
      InferenceEngine engine,
      InferenceEngine::create(*model, device,
                              {.instruments = count, .top = top, .precision = Precision::kFp32}));
  std::vector<double> extra;
  std::vector<float> observation(bundle.observation_size());
  const auto load = [&](int row) -> Status {
    Symbol& symbol = symbols[row];
    ML_RETURN_IF_ERROR(
        symbol.instrument.advance(source.input(symbol.file, symbol.next++, extra), nullptr));
    engine.show(row, symbol.instrument.situation(bundle.fit, observation));
    engine.context(row).is_warm = symbol.instrument.is_warm();
    return ok();
  };

  PredictSummary summary;
  csv << "time,rank,symbol,action,exposure,gain,confidence\n";
  bool times_differ = false;
  while (true) {
    const auto [first_ns, time_ns] = Round(symbols, bundle.fit.interval_s);
    if (first_ns == INT64_MAX) break;
    times_differ = times_differ || first_ns != time_ns;
    for (int row = 0; row < count; ++row) {
      engine.context(row).is_active = false;
      if (symbols[row].time_ns() <= time_ns)
        ML_RETURN_IF_ERROR(with_context(load(row), symbols[row].name));
    }
    // A strategy with a state must see the bars before --from too.
    if (time_ns < source.from_ns && strategy.lookback() == 0) continue;
    ML_ASSIGN_OR_RETURN(const std::span<const Scored> best, engine.run(count));
    std::string rows;
    for (int rank = 0; rank < std::ssize(best) && time_ns >= source.from_ns;
         ++rank, ++summary.rows) {
      const Target& target = best[rank].target;
      append_row(rows, time_ns, rank + 1, text_cell(symbols[best[rank].instrument].name),
                 target.nearest_action().index(), target.exposure, target.gain, target.confidence);
    }
    csv << rows;
  }
  if (times_differ) {
    options.on_warning(
        "the symbols' times differ, so bars that start within one bar's length were ranked "
        "together, at the latest of their times");
  }
  if (const std::int64_t non_finite = engine.health().non_finite_rows; non_finite > 0) {
    options.on_warning(
        concat("the model's output was not finite for ", non_finite, " bars, which were left out"));
  }
  if (summary.rows == 0) {
    options.on_warning(concat("nothing was ranked: a symbol needs ",
                              warmup_bars(bundle.market.features), " earlier bars"));
  }
  ML_RETURN_IF_ERROR(flushed(csv));
  return summary;
}

}  // namespace ml
