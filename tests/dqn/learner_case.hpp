#pragma once

#include <cmath>
#include <vector>

#include <ATen/ATen.h>

#include <ml/core/tensor/ops.hpp>

#include "dqn/learner/learner.hpp"
#include "support/results.hpp"

namespace ml::dqn {

inline constexpr Random kRandom(5, Stream::kUser);

struct Case {
  int rows = 33;
  QShape shape = {.observation_size = 5,
                  .branches = {5, 3, 3},
                  .trunk = {20},
                  .stream_width = 16,
                  .points = 11,
                  .value_range = 3};
  Target target = Target::kShared;
  bool double_q = true;
};

// A third of the actions are illegal, but each branch keeps one.
inline at::Tensor random_mask(const Case& sizes, const at::Tensor& legal_action) {
  std::vector<at::Tensor> masks;
  for (const int size : sizes.shape.branches) {
    const at::Tensor kept = legal_action.select(1, std::ssize(masks)).to(at::kLong);
    masks.push_back(random_uniform({sizes.rows, size}, 0, 1, kRandom, 20 + masks.size())
                        .gt(0.33)
                        .logical_or(at::one_hot(kept, size)));
  }
  return at::cat(masks, 1).to(at::kByte);
}

// The same random weights and batch for any device and floating type.
inline LearnerSetup make_setup(const Case& sizes, Device device, at::ScalarType type = at::kFloat) {
  const auto floats = at::device(device).dtype(type);
  const auto uniform = [&](at::IntArrayRef shape, float low, float high, int step) {
    return random_uniform(shape, low, high, kRandom, step).to(floats);
  };
  const QShape& shape = sizes.shape;
  const at::Tensor action =
      (random_uniform({sizes.rows, std::ssize(shape.branches)}, 0, 1, kRandom, 0) *
       at::tensor(shape.branches))
          .to(at::kInt);
  const at::Tensor mask = random_mask(sizes, action).to(device);
  const at::Tensor state = uniform({sizes.rows, shape.observation_size}, -4, 4, 1);
  const QNetwork network = test::must(QNetwork::create(shape));
  const at::Tensor online = network.initialize(kRandom.fork(0)).to(floats);
  const at::Tensor regime = uniform({sizes.rows}, 0, 3, 7).to(at::kByte);
  return {.network = network,
          .target_kind = sizes.target,
          .double_q = sizes.double_q,
          .huber_delta = 0.7F,
          .target_quantiles = shape.points + 3,
          .accumulation = 2,
          .online = online,
          .target = network.initialize(kRandom.fork(1)).to(floats),
          .gradient = at::full_like(online, NAN),
          .loss_scale = at::full({}, 1024, floats),
          .errors = at::full({sizes.rows}, NAN, floats),
          .env = {.observation = state,
                  .mask = mask,
                  .regime = regime,
                  .action = at::full_like(action, -1).to(device)},
          .batch = {.state = state,
                    .action = action.to(device),
                    .reward = uniform({sizes.rows}, -4, 4, 2),
                    .discount = uniform({sizes.rows}, -0.2F, 1, 3).clamp_min(0),
                    .next_state = uniform(state.sizes(), -4, 4, 4),
                    .next_mask = mask,
                    .regime = regime,
                    .next_regime = regime.flip(0),
                    .weight = uniform({sizes.rows}, 0.1F, 1.2F, 5)}};
}

inline void run(const LearnerSetup& setup, Path path, float noise_size = 1) {
  const auto learner =
      path == Path::kFused ? make_fused_learner(setup) : make_reference_learner(setup);
  const at::Tensor noise = random_uniform({kPasses, setup.network.layers().noise_size()},
                                          -noise_size, noise_size, kRandom, 6)
                               .to(setup.online.options());
  learner->act(noise[0]);
  learner->forward(noise, /*first_acting=*/0);
  learner->backward(/*accumulate=*/false);
}

}  // namespace ml::dqn
