#include <ml/supervised/trainer.hpp>

#include <utility>

#include <ATen/ATen.h>

#include <ml/core/device/guarded.hpp>
#include <ml/core/optim/adam.hpp>
#include <ml/core/training/path.hpp>

#include "supervised/training/batches.hpp"
#include "supervised/training/plan.hpp"

namespace ml::supervised {
namespace {

class TrainingLoop final : public Trainable {
 public:
  TrainingLoop(Plan plan, Network network, Batches batches, Adam adam, ExecutionChoice choice,
               std::uint64_t seed)
      : plan_(std::move(plan)),
        network_(std::move(network)),
        batches_(std::move(batches)),
        adam_(std::move(adam)),
        choice_(std::move(choice)),
        pass_{.precision = choice_.precision,
              .random = Random(seed, Stream::kDropout),
              .draw = at::zeros({}, network_.flat().options().dtype(at::kLong))},
        totals_(at::zeros({2}, network_.flat().options().dtype(at::kDouble))),
        update_([this] { update(); }) {
    network_.send_gradients_to(adam_.gradients().front());
    if (choice_.path == Path::kGraph) update_ = captured(network_.flat().device(), update_);
  }

  Result<Metrics> train(std::int64_t iterations) override {
    totals_.zero_();
    for (const std::int64_t end = done_ + iterations; done_ < end; ++done_) update_();
    Metrics metrics;
    adam_.add_metrics(metrics);
    if (iterations <= 0) return metrics;
    const at::Tensor totals = totals_.cpu();
    metrics["loss"] = totals[0].item<double>() / totals[1].item<double>();
    metrics["epochs"] = static_cast<double>(done_) / static_cast<double>(batches_.in_epoch());
    return metrics;
  }

  std::int64_t steps() const override { return done_; }
  std::int64_t steps_per_iteration() const override { return 1; }
  const ExecutionChoice& execution() const override { return choice_; }
  Result<Checkpoint> checkpoint() const override { return checkpoint_of(plan_, network_, done_); }

  void declare(State& state) override {
    state.add("parts", pass_.draw);
    const PartNames parts = [this](const at::Tensor& flat) { return network_.named(flat); };
    state.add_part("network", adam_, parts);
    for (const Blueprint::Entry& entry : network_.blueprint().statistics) {
      state.add("statistics." + entry.name, entry.tensor, State::Role::kWeights);
    }
    state.add("iterations", done_);
  }

 private:
  void update() {
    adam_.zero_gradients();
    for (int part = 0; part < plan_.parts; ++part) {
      const Batch batch = batches_.gather(pass_.draw);
      network_.differentiate(batch.windows, pass_, plan_.options.recompute,
                             [&](const at::Tensor& forecasts) { return score(forecasts, batch); });
      pass_.draw.add_(1);
    }
    adam_.step();
  }

  at::Tensor score(const at::Tensor& forecasts, const Batch& batch) const {
    const at::Tensor each = loss_of(plan_.options, forecasts.slice(1, plan_.burn_in), batch.labels);
    const at::Tensor loss = (each.flatten(1).mean(1) * batch.weights).sum();
    totals_.add_(at::stack({loss.detach(), batch.weights.sum()}));
    return loss * adam_.loss_scale();
  }

  Plan plan_;
  Network network_;
  Batches batches_;
  Adam adam_;
  ExecutionChoice choice_;
  Pass pass_;          // its draw counts the parts of batches so far
  at::Tensor totals_;  // of the loss and of the weights, in this call of train()
  Step update_;
  std::int64_t done_ = 0;
};

Result<SeriesColumns> columns_of(const Series& series) {
  const auto is_matrix = [&](const at::Tensor& tensor) {
    return tensor.defined() && tensor.dim() == 2 && tensor.scalar_type() == at::kFloat &&
           tensor.size(0) == series.inputs.size(0) && tensor.size(1) > 0;
  };
  if (!is_matrix(series.inputs) || !is_matrix(series.labels())) {
    return error(ErrorKind::kShape, "a series' inputs and targets must be fp32 [rows, columns],",
                 " with the same rows");
  }
  for (const at::Tensor& values : {series.inputs, series.labels()}) {
    const at::Tensor bad_rows = values.isfinite().all(1).logical_not().nonzero();
    if (bad_rows.numel() == 0) continue;
    return error(ErrorKind::kData, "row ", bad_rows[0].item<std::int64_t>(),
                 " of the series has a value that is not finite; fill it in or drop the row");
  }
  return SeriesColumns{static_cast<int>(series.inputs.size(1)),
                       series.targets.defined() ? static_cast<int>(series.targets.size(1)) : 0};
}

std::vector<int> zero_inputs_of(const Series& series) {
  if (!series.targets.defined() || series.inputs.size(0) == 0) return {};
  const auto [least, most] = series.inputs.aminmax(0);
  const at::Tensor zeros = (least.eq(0) & most.eq(0)).nonzero().to(at::kCPU, at::kInt).contiguous();
  return {zeros.const_data_ptr<int>(), zeros.const_data_ptr<int>() + zeros.numel()};
}

}  // namespace

Result<Trainer> Trainer::create(const Series& series, const Options& options, Device device,
                                const Execution& execution) {
  return guarded([&]() -> Result<Trainer> {
    ML_ASSIGN_OR_RETURN(const SeriesColumns columns, columns_of(series));
    ML_ASSIGN_OR_RETURN(Plan plan,
                        make_plan(options, columns, series.inputs.size(0), zero_inputs_of(series)));
    ML_ASSIGN_OR_RETURN(Blueprint blueprint, blueprint_of(plan));
    ML_ASSIGN_OR_RETURN(
        ExecutionChoice choice,
        choose_execution(execution, device, "a forecaster's gradient is autograd's"));
    Network network(std::move(blueprint), device,
                    Network::drawn(Random(execution.seed, Stream::kInitialization)));
    const AdamOptions adam_setup =
        adam_options(options.optimizer, execution.planned_steps, choice.precision);
    ML_ASSIGN_OR_RETURN(Adam adam, Adam::create({network.flat()}, adam_setup));
    Batches batches(series, plan, execution.seed, device);
    return Trainer(std::make_unique<TrainingLoop>(std::move(plan), std::move(network),
                                                  std::move(batches), std::move(adam),
                                                  std::move(choice), execution.seed));
  });
}

}  // namespace ml::supervised
