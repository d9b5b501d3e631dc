// The workload of `direct`, at the sizes of tools/peers/jax_portfolio.py: an update trades 8
// stretches of 64 bars in 54 instruments, with 8 inputs and two layers of 64.
#include <algorithm>
#include <memory>
#include <utility>

#include <ml/base/market/signal/screening.hpp>
#include <ml/base/market/synthetic/synthetic.hpp>
#include <ml/direct/trainer.hpp>

#include "bench.hpp"

namespace ml::bench {
namespace {

constexpr int kFutures = 54;
constexpr Span kDirectSpan{0, 3000};

// The network reads what the screening regression weighs, and two features of the whole panel.
Result<Panel> panel_with_eight_inputs() {
  constexpr int kFirstReturn = 6;
  constexpr int kReturns = 6;
  ML_ASSIGN_OR_RETURN(std::vector<InstrumentBars> instruments,
                      synthetic_panel({.bars = kDirectSpan.end, .instruments = kFutures}));
  ML_ASSIGN_OR_RETURN(const Panel panel, Panel::create(std::move(instruments), {}, kDirectSpan));
  LinearModel regression = screening_regression(panel, kDirectSpan);
  std::ranges::fill(regression.layer.weight, 0.0F);
  std::fill_n(regression.layer.weight.begin() + kFirstReturn, kReturns, 0.05F);
  return panel.with_screening(std::make_shared<Screening>(kDirectSpan, std::move(regression)));
}

}  // namespace

Result<GuardedTrainer> make_direct_trainer(const Arguments& arguments, Device device, int run) {
  static const Result<Panel> panel = panel_with_eight_inputs();
  ML_RETURN_IF_ERROR(panel.status());
  ML_ASSIGN_OR_RETURN(const Execution execution, execution_of(arguments, run));
  direct::Options options{
      .objective = direct::Objective::kSharpe,
      .trunk = {64, 64},
      .windows = 8 * kFutures,
      .window_bars = 64,
      .optimizer = {.learning_rate = 1e-3F, .weight_decay = 0.1F, .max_gradient_norm = 1}};
  OptionSet keys;
  declare(keys, options);
  ML_RETURN_IF_ERROR(apply_all(arguments.settings, keys));
  return direct::Trainer::create(*panel, kDirectSpan, options, device, execution);
}

}  // namespace ml::bench
