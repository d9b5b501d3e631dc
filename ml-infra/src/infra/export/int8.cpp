#include <algorithm>

#include <ATen/ATen.h>

#include <ml/base/market/backtest/strategies.hpp>
#include <ml/core/inference/quantization.hpp>

#include "infra/export/conversions.hpp"
#include "infra/tasks/data_cache.hpp"

namespace ml {
namespace {

// With the positions that the agent's own trading gives it.
Result<at::Tensor> observations_on(const Panel& panel, Span span, const Strategy& agent,
                                   std::uint64_t seed) {
  constexpr std::int64_t kMaxBars = 500'000;
  span.begin = std::max(span.begin, span.end - (kMaxBars / panel.instruments()));
  std::vector<float> seen;
  const Strategy watched = [&](const Situation& situation) {
    seen.insert(seen.end(), situation.observation.begin(), situation.observation.end());
    return agent.decide(situation);
  };
  ML_RETURN_IF_ERROR(backtest(panel, span, watched, seed).status());
  return at::tensor(seen).view({-1, panel.observation_size()});
}

Result<QuantizationEffect> compare(const Panel& panel, Span span, const Strategy& fp32,
                                   const std::vector<Policy>& rounded, std::uint64_t seed) {
  ML_ASSIGN_OR_RETURN(const Strategy int8, strategy_of(rounded, panel.observation_size()));
  QuantizationEffect effect;
  const Strategy both = [&](const Situation& situation) {
    const Target target = fp32.decide(situation);
    const FactoredAction own = target.nearest_action();
    const FactoredAction other = int8(situation);
    ++effect.bars;
    effect.action_agreement += own == other ? 1 : 0;
    effect.exposure_agreement += own.exposure == other.exposure ? 1 : 0;
    return target;
  };
  ML_ASSIGN_OR_RETURN(const Backtest before, backtest(panel, span, both, seed));
  ML_ASSIGN_OR_RETURN(const Backtest after, backtest(panel, span, int8, seed));
  effect.action_agreement /= static_cast<double>(effect.bars);
  effect.exposure_agreement /= static_cast<double>(effect.bars);
  effect.fp32_net_log_return = before.performance.net_log_return;
  effect.int8_net_log_return = after.performance.net_log_return;
  return effect;
}

}  // namespace

Result<std::pair<std::vector<Policy>, QuantizationEffect>> to_int8(const SavedRun& run,
                                                                   int aware_updates) {
  RunOptions options = run.options;

  const Provenance& provenance = run.provenance;
  ML_ASSIGN_OR_RETURN(MarketData data, load_bars(options));
  if (data_sha256(data.instruments) != provenance.data_sha256) {
    return error(ErrorKind::kData, options.data_file, ": the bars have changed since the run was",
                 " trained, so int8 cannot be checked on its validation span; restore them");
  }
  ML_ASSIGN_OR_RETURN(const Panel panel,
                      panel_with_fit(provenance.fit, provenance.fits, std::move(data), options));
  ML_ASSIGN_OR_RETURN(std::vector<Policy> rounded, policies_in(run.best));
  ML_ASSIGN_OR_RETURN(const Strategy agent, strategy_of(rounded, panel.observation_size()));
  if (aware_updates > 0) {
    ML_ASSIGN_OR_RETURN(const at::Tensor seen,
                        observations_on(panel, provenance.spans.train, agent, options.seed));
    for (Policy& member : rounded) {
      ML_ASSIGN_OR_RETURN(
          member, train_quantized(member, seen, {.updates = aware_updates, .seed = options.seed}));
    }
  }
  for (Policy& member : rounded) member = quantized(std::move(member));
  ML_ASSIGN_OR_RETURN(const QuantizationEffect effect,
                      compare(panel, provenance.spans.validation, agent, rounded, options.seed));
  return std::pair(std::move(rounded), effect);
}

}  // namespace ml
