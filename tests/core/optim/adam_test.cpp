#include <cmath>
#include <vector>

#include <ATen/ATen.h>

#include <ml/core/device/graph.hpp>
#include <ml/core/optim/adam.hpp>
#include <ml/core/tensor/ops.hpp>

#include "support/catch.hpp"
#include "support/devices.hpp"
#include "support/results.hpp"

namespace ml {
namespace {

using test::must;
using test::relative_error;

constexpr Random kAdamRandom(11, Stream::kUser);

TEST_CASE("a schedule warms up, decays and then stays") {
  const Schedule linear{.first = 1, .last = 0.2F, .steps = 100};
  CHECK(linear.at(0) == 1);
  CHECK(linear.at(25) == Approx(0.8));
  CHECK(linear.at(1'000'000) == Approx(0.2));
  const Schedule cosine{.first = 1, .last = 0, .steps = 300, .decay = Decay::kCosine};
  CHECK(cosine.at(100) == Approx(0.75));
  const Schedule warming{.first = 2, .warmup = 4};
  CHECK(warming.at(0) == Approx(0.5));
  CHECK(warming.at(3) == 2);
  CHECK(warming.at(99) == 2);
}

ML_DEVICE_TEST("a replayed step agrees with PyTorch's AdamW in fp64, clipped and scheduled") {
  const AdamOptions options{.learning_rate = {.first = 0.01F, .last = 0.001F, .steps = 20},
                            .weight_decay = GENERATE(0.0F, 0.1F),
                            .max_gradient_norm = 30,
                            .average_rate = 0.25F};
  std::vector<at::Tensor> parameters;
  std::vector<at::Tensor> averages;
  std::vector<at::Tensor> starts;
  std::vector<at::Tensor> exact;
  std::vector<at::Tensor> exact_averages;
  std::vector<at::Tensor> first;
  std::vector<at::Tensor> second;
  for (const int size : {1, 513, 5001}) {
    starts.push_back(random_uniform({size}, -1, 1, kAdamRandom, size).to(at::kDouble));
    parameters.push_back(starts.back().to(device, at::kFloat));
    averages.push_back(parameters.back().clone());
    exact.push_back(starts.back().clone());
    exact_averages.push_back(starts.back().clone());
    first.push_back(at::zeros_like(starts.back()));
    second.push_back(at::zeros_like(starts.back()));
  }
  Adam adam = must(Adam::create(parameters, options, averages));
  const Step step = captured(device, [&] { adam.step(); });

  double norm_sum = 0;
  for (int count = 1; count <= 30; ++count) {
    const float size = count % 2 == 0 ? 2 : 0.1F;  // every other step is clipped
    std::vector<at::Tensor> gradients;
    for (const at::Tensor& gradient : adam.gradients()) {
      gradient.copy_(
          random_uniform(gradient.sizes(), -size, size, kAdamRandom.fork(count), gradient.numel()));
      gradients.push_back(gradient.cpu().to(at::kDouble));
    }
    step();
    const auto norm = at::cat(gradients).norm().item<double>();
    norm_sum += norm;
    for (const at::Tensor& gradient : gradients) gradient.mul_(std::min(1.0, 30 / norm));
    const double rate = 0.01 - (0.009 * std::min(count - 1, 20) / 20);
    at::_fused_adamw_(exact, gradients, first, second, {},
                      std::vector(3, at::full({}, count, at::kFloat)), rate, 0.9, 0.999,
                      options.weight_decay, 1e-8, /*amsgrad=*/false, /*maximize=*/false);
    at::_foreach_lerp_(exact_averages, exact, 0.25);
  }
  const auto moved = [&](const auto& now) { return at::cat(now).cpu() - at::cat(starts); };
  CHECK(relative_error(moved(parameters), moved(exact)) < 2e-5);
  CHECK(relative_error(moved(averages), moved(exact_averages)) < 2e-5);
  CHECK(adam.report().updates == 30);
  CHECK(adam.report().gradient_norm_sum == Approx(norm_sum));
}

ML_DEVICE_TEST("autograd accumulates into the optimizer's gradients") {
  const at::Tensor weight = at::ones({3}, device).requires_grad_();
  Adam adam = must(Adam::create({weight}, {.learning_rate = {.first = 1e-4F}}));
  (2 * weight).sum().backward();
  (3 * weight).sum().backward();
  CHECK(adam.gradients()[0].cpu().equal(at::full({3}, 5.0F)));
  adam.step();
  // In bf16 a weight of 1 would not move at this rate.
  CHECK(1 - weight[0].item<double>() == Approx(1e-4).epsilon(1e-3));
  adam.zero_gradients();
  CHECK(weight.grad().abs().sum().item<float>() == 0);
}

ML_DEVICE_TEST("an overflow skips its step and halves the loss scale, which grows again") {
  const at::Tensor weight = at::ones({4}, device);
  Adam adam = must(Adam::create({weight}, {.scale_loss = true}));
  adam.gradients()[0][2] = GENERATE(INFINITY, NAN);
  adam.step();
  CHECK(weight.cpu().equal(at::ones({4})));
  CHECK(adam.report().skipped == 1);
  CHECK(adam.report().loss_scale == 32768);

  adam.gradients()[0].copy_(0.5 * adam.loss_scale());
  for (int step = 0; step < 1999; ++step) adam.step();
  CHECK(adam.report().gradient_norm_sum == Approx(1999));
  CHECK(adam.report().loss_scale == 32768);
  adam.step();
  CHECK(adam.report().loss_scale == 65536);
  CHECK(weight[0].item<float>() == Approx(-1).margin(1e-3));
}

TEST_CASE("Adam refuses what it cannot update") {
  const auto kind = [](const auto& made) { return kind_of(made.status()); };
  CHECK(kind(Adam::create({}, {})) == ErrorKind::kShape);
  CHECK(kind(Adam::create({at::ones({2}, at::kBFloat16)}, {})) == ErrorKind::kShape);
  CHECK(kind(Adam::create({at::ones({2, 3}).t()}, {})) == ErrorKind::kShape);
  CHECK(kind(Adam::create({at::ones({2})}, {}, {at::ones({3})})) == ErrorKind::kShape);
  CHECK(kind(Adam::create({at::ones({2})}, {.beta1 = 1})) == ErrorKind::kConfiguration);
}

}  // namespace
}  // namespace ml
