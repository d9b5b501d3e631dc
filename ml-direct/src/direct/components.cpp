#include "direct/components.hpp"

#include <algorithm>
#include <utility>

#include <ml/base/market/signal/detail/exposure_account.hpp>
#include <ml/base/market/signal/screening.hpp>
#include <ml/core/nn/detail/aten_memory.hpp>
#include <ml/core/nn/detail/fused_network.hpp>
#include <ml/core/tensor/detail/buffers.hpp>
#include <ml/core/training/path.hpp>

namespace ml::direct {
namespace {

constexpr std::size_t kMaxTrunkLayers = 8;
constexpr std::int64_t kMaxBatchRows = 1 << 18;
constexpr int kUntradedBars = 2;

}  // namespace

Result<int> window_bars_for(const Options& options, std::int64_t span_bars) {
  if (span_bars < kUntradedBars + 2) {
    return error(ErrorKind::kData, "model=direct needs at least ", kUntradedBars + 2,
                 " training bars, not ", span_bars);
  }
  return static_cast<int>(std::min<std::int64_t>(options.window_bars, span_bars - kUntradedBars));
}

Result<Components> Components::create(const Options& options, Dimensions sizes, Device device,
                                      const Execution& execution) {
  if (options.trunk.empty() || options.trunk.size() > kMaxTrunkLayers) {
    return error(ErrorKind::kConfiguration, "direct.trunk takes from 1 to ", kMaxTrunkLayers,
                 " widths, not ", options.trunk.size());
  }
  ML_ASSIGN_OR_RETURN(const int window_bars, window_bars_for(options, sizes.bars + kUntradedBars));
  const int stretches = ceil_div(options.windows, sizes.in_stretch());
  const int windows = stretches * sizes.in_stretch();
  const std::int64_t rows = std::int64_t{windows} * window_bars;
  const std::int64_t all_bars = sizes.instruments * sizes.bars;
  if (rows > kMaxBatchRows) {
    return error(ErrorKind::kConfiguration, "direct.windows times direct.window_bars is ", rows,
                 ", and the limit is ", kMaxBatchRows);
  }
  std::vector<int> widths = options.trunk;
  widths.push_back(sizes.outputs);
  const Network network(sizes.inputs, trunk_stages(sizes.inputs, widths));
  ML_ASSIGN_OR_RETURN(
      const ExecutionChoice choice,
      choose_execution(execution, device, FusedNetwork::obstacle(network), {&network}));

  charge_to("the weights and the optimizer", "direct.trunk", MemoryEstimate::Kind::kSaved);
  const at::Tensor parameters = make_buffer({network.parameter_size()}, at::kFloat, device);
  const std::int64_t updates = ceil_div(execution.planned_steps, rows);
  AdamOptions adam_setup = adam_options(options.optimizer, updates, choice.precision);
  // Adam's first steps are as large for noise as for a signal, and would spoil a good start.
  adam_setup.learning_rate.warmup = updates / 5;
  ML_ASSIGN_OR_RETURN(const Adam adam, Adam::create({parameters}, adam_setup));
  LearnerSetup setup{.network = network,
                     .loss = {options.objective},
                     .choice = choice,
                     .parameters = parameters,
                     .gradient = adam.gradients().front(),
                     .loss_scale = adam.loss_scale()};

  charge_to(kTrainingBarsPart, "the number of bars");
  setup.bars = make_buffer({all_bars, kBytesOf<ExposureBar>}, at::kByte, device);
  setup.offsets = make_buffer({all_bars, sizes.outputs}, at::kFloat, device);
  const at::Tensor features = make_buffer({all_bars, sizes.inputs}, at::kFloat, device);

  charge_to("a batch", kWindowsKey);  // with what a learner adds
  setup.rows = make_buffer({windows, window_bars}, at::kLong, device);
  setup.inputs = make_buffer({rows, sizes.inputs}, at::kFloat, device);
  setup.moments = make_buffer({stretches, 2}, at::kFloat, device);
  return Components{
      setup, adam, features, make_buffer({windows}, at::kLong, device), Accumulator(setup.moments),
      sizes};
}

std::unique_ptr<Learner> make_learner(LearnerSetup setup) {
  const bool is_fused = setup.choice.path == Path::kFused;
  return (is_fused ? make_fused_learner : make_reference_learner)(std::move(setup));
}

Result<MemoryEstimate> estimate_memory(const Options& options, const Task& task) {
  constexpr std::int64_t kAccountNumbers = 64;  // that autograd keeps for each row
  const Dimensions sizes{(task.instruments > 1 ? task.times : task.bars) - kUntradedBars,
                         task.columns.inputs, 2 + (2 * kScreeningOptions.gates), task.instruments};
  std::int64_t by_autograd = 0;
  const auto build = [&]() -> Status {
    ML_ASSIGN_OR_RETURN(const Components parts,
                        Components::create(options, sizes, task.device, task.execution));
    const LearnerSetup& setup = parts.setup;
    make_learner(setup);
    if (setup.choice.path == Path::kFused) return ok();
    const std::int64_t rows = setup.rows.numel();
    const PassBytes pass = pass_bytes(setup.network, rows, setup.choice.precision);
    by_autograd = pass.kept + pass.back + (rows * kBytesOf<float> * kAccountNumbers);
    return ok();
  };
  ML_ASSIGN_OR_RETURN(MemoryEstimate estimate, dry_run(task.device, build));
  if (by_autograd == 0) return estimate;
  estimate.add("a batch's activations", by_autograd, kWindowsKey, MemoryEstimate::Kind::kTemporary);
  estimate.add("cuBLAS", workspace_bytes(task.device, /*users=*/2), "");
  return estimate;
}

}  // namespace ml::direct
