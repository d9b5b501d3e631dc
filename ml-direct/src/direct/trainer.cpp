// Our orders do not move the price, so the net return of a stretch of bars is a differentiable
// function of the exposures (Moody and Saffell, 2001). An update draws some stretches, trades them,
// and follows that gradient.
#include <ml/direct/trainer.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

#include <ATen/ATen.h>

#include <ml/base/options.hpp>
#include <ml/core/device/graph.hpp>
#include <ml/core/device/guarded.hpp>
#include <ml/core/device/launch.hpp>
#include <ml/core/tensor/ops.hpp>
#include <ml/core/tensor/state.hpp>

#include "direct/components.hpp"
#include "direct/grid.hpp"
#include "direct/learner/kernels.hpp"
#include "direct/start.hpp"

namespace ml::direct {
namespace {

class Loop final : public Trainable {
 public:
  Loop(Start start, Components parts, std::uint64_t seed)
      : start_(std::move(start)),
        parts_(std::move(parts)),
        learner_(make_learner(parts_.setup)),
        random_(seed, Stream::kEpisodeStart),
        update_(parts_.draws.device(),
                {{[this] { update(); }, execution().path != Path::kReference}}) {}

  Result<Metrics> train(std::int64_t iterations) override {
    update_.repeat(iterations);
    done_ += std::max<std::int64_t>(iterations, 0);
    Metrics metrics;
    parts_.adam.add_metrics(metrics);
    if (iterations <= 0) return metrics;
    const at::Tensor means = parts_.moments.take_sums().sum(0) /
                             (iterations * steps_per_iteration() / parts_.sizes.in_stretch());
    metrics["reward"] = means[0].item<double>();
    metrics["loss"] = parts_.setup.loss(means[0].item<double>(), means[1].item<double>());
    return metrics;
  }

  std::int64_t steps() const override { return done_ * steps_per_iteration(); }
  std::int64_t steps_per_iteration() const override { return parts_.setup.rows.numel(); }
  const ExecutionChoice& execution() const override { return parts_.setup.choice; }

  Result<Checkpoint> checkpoint() const override {
    const LearnerSetup& setup = parts_.setup;
    return agent_checkpoint(
        kModelName, start_.policy_with(setup.network.policy_stages(setup.parameters)), steps());
  }

  void declare(State& state) override {
    state.add("draws", parts_.draws);
    state.add_part("network", parts_.adam,
                   [this](const at::Tensor& flat) { return parts_.setup.network.named(flat); });
    state.add("iterations", done_);
  }

 private:
  void update() {
    const LearnerSetup& setup = parts_.setup;
    launch(setup.rows.device(), static_cast<int>(setup.rows.size(0)),
           DrawWindows{.random = random_,
                       .span_bars = static_cast<int>(parts_.sizes.bars),
                       .instruments = parts_.sizes.instruments,
                       .in_stretch = parts_.sizes.in_stretch(),
                       .window_bars = static_cast<int>(setup.rows.size(1)),
                       .width = static_cast<int>(parts_.features.size(1)),
                       .features = parts_.features.data_ptr<float>(),
                       .draws = parts_.draws.data_ptr<std::int64_t>(),
                       .rows = setup.rows.data_ptr<std::int64_t>(),
                       .inputs = setup.inputs.data_ptr<float>()});
    learner_->differentiate();
    learner_->step(parts_.adam);
    parts_.moments.add();
  }

  Start start_;
  Components parts_;
  std::unique_ptr<Learner> learner_;
  Random random_;
  Iteration update_;
  std::int64_t done_ = 0;
};

// The last layer is 0, so that training begins with the start's own exposures.
at::Tensor first_weights(const Network& network, std::uint64_t seed) {
  const at::Tensor fresh = network.initialize(Random(seed, Stream::kInitialization));
  network.stages().back().front().in(fresh).weight.zero_();
  return fresh;
}

}  // namespace

Result<Trainer> Trainer::create(const Panel& panel, Span train, const Options& options,
                                Device device, const Execution& execution) {
  ML_RETURN_IF_ERROR(validate(options));
  ML_RETURN_IF_ERROR(check_span(train, panel.size()));
  ML_RETURN_IF_ERROR(
      window_bars_for(options, std::min(train.size(), panel.count_bars(train))).status());
  return guarded([&]() -> Result<Trainer> {
    Start start = Start::of(panel, train, options);
    const Grid grid(panel, train, start, options.shrinkage);
    ML_ASSIGN_OR_RETURN(Components parts,
                        Components::create(options, grid.sizes(), device, execution));
    grid.load_into(parts);
    LearnerSetup& setup = parts.setup;
    setup.band = start.training_band;
    setup.parameters.copy_(first_weights(setup.network, execution.seed));
    return Trainer(std::make_unique<Loop>(std::move(start), std::move(parts), execution.seed));
  });
}

}  // namespace ml::direct
