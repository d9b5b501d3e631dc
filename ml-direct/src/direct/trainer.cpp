// Our orders do not move the price, so the net return of a stretch of bars is a differentiable
// function of the exposures (Moody and Saffell, 2001). An update draws some stretches, trades them,
// and follows that gradient.
#include <ml/direct/trainer.hpp>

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
        update_([this] { update(); }) {
    if (execution().path != Path::kReference) update_ = captured(parts_.draws.device(), update_);
  }

  Result<Metrics> train(std::int64_t iterations) override {
    parts_.totals.zero_();
    for (const std::int64_t end = done_ + iterations; done_ < end; ++done_) update_();
    Metrics metrics;
    parts_.adam.add_metrics(metrics);
    if (iterations <= 0) return metrics;
    const at::Tensor means =
        parts_.totals.cpu().sum(0, false, at::kDouble) / (iterations * steps_per_iteration());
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
                       .span_bars = static_cast<int>(parts_.features.size(0)),
                       .window_bars = static_cast<int>(setup.rows.size(1)),
                       .width = static_cast<int>(parts_.features.size(1)),
                       .features = parts_.features.data_ptr<float>(),
                       .draws = parts_.draws.data_ptr<std::int64_t>(),
                       .rows = setup.rows.data_ptr<std::int64_t>(),
                       .inputs = setup.inputs.data_ptr<float>()});
    learner_->differentiate();
    learner_->step(parts_.adam);
    parts_.totals.add_(setup.moments);
  }

  Start start_;
  Components parts_;
  std::unique_ptr<Learner> learner_;
  Random random_;
  Step update_;
  std::int64_t done_ = 0;
};

// Puts the returns into deviations of a fully invested bar's.
void load_bars(std::vector<ExposureBar> bars, float deviation, const at::Tensor& buffer) {
  for (ExposureBar& bar : bars) {
    for (float* field : {&bar.gain, &bar.cost, &bar.impact, &bar.long_carry, &bar.short_carry})
      *field /= deviation;
  }
  buffer.copy_(at::from_blob(bars.data(), buffer.sizes(), at::kByte));
}

void load_features(std::span<const float> observations, const Start& start,
                   const Components& parts) {
  const at::Tensor rows = at::tensor(at::ArrayRef(observations.data(), observations.size()))
                              .view({-1, start.layer.inputs});
  parts.features.copy_(rows.index_select(1, at::tensor(start.inputs)));
  parts.setup.offsets.copy_(
      at::linear(rows, at::tensor(start.layer.weight).view({-1, start.layer.inputs}),
                 at::tensor(start.layer.bias)));
}

// The last layer is 0, so that training begins with the start's own exposures.
at::Tensor first_weights(const Network& network, std::uint64_t seed) {
  const at::Tensor fresh = network.initialize(Random(seed, Stream::kInitialization));
  network.stages().back().front().in(fresh).weight.zero_();
  return fresh;
}

}  // namespace

Result<Trainer> Trainer::create(const Market& market, Span train, const Options& options,
                                Device device, const Execution& execution) {
  ML_RETURN_IF_ERROR(validate(options));
  ML_RETURN_IF_ERROR(check_span(train, market.size()));
  ML_RETURN_IF_ERROR(window_bars_for(options, train.size()).status());
  return guarded([&]() -> Result<Trainer> {
    Start start = Start::of(market, train, options);
    std::vector<ExposureBar> bars = exposure_bars(market, train);
    const Dimensions sizes{std::ssize(bars), static_cast<int>(start.inputs.size()),
                           static_cast<int>(start.layer.bias.size())};
    ML_ASSIGN_OR_RETURN(Components parts, Components::create(options, sizes, device, execution));

    LearnerSetup& setup = parts.setup;
    const double deviation = start.rules.invested_deviation / start.rules.reward_scale;
    setup.loss.risk_aversion = static_cast<float>(start.rules.risk_aversion * deviation);
    setup.band = start.training_band;
    setup.parameters.copy_(first_weights(setup.network, execution.seed));
    load_bars(std::move(bars), static_cast<float>(deviation), setup.bars);
    load_features(market.observations({train.begin, train.begin + sizes.bars}), start, parts);
    return Trainer(std::make_unique<Loop>(std::move(start), std::move(parts), execution.seed));
  });
}

}  // namespace ml::direct
