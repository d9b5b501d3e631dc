#include <algorithm>
#include <numeric>

#include <ATen/ATen.h>

#include <ml/core/device/graph.hpp>
#include <ml/core/inference/quantization.hpp>
#include <ml/core/inference/top_k.hpp>
#include <ml/core/tensor/ops.hpp>

#include "support/devices.hpp"
#include "support/policies.hpp"
#include "support/results.hpp"

namespace ml::test {
namespace {

at::Tensor uniform(at::IntArrayRef shape, std::uint64_t draw = 0) {
  return random_uniform(shape, -1, 1, Random(3, Stream::kUser), draw);
}

at::Tensor oracle(const at::Tensor& values, int k) {
  std::vector<int> all;
  for (const at::Tensor& row : values.unbind()) {
    const auto* value = row.data_ptr<float>();
    std::vector<int> order(row.numel());
    std::iota(order.begin(), order.end(), 0);
    std::erase_if(order, [&](int at) { return std::isnan(value[at]); });
    std::ranges::stable_sort(order, [&](int a, int b) { return value[a] > value[b]; });
    order.resize(k, -1);
    all.insert(all.end(), order.begin(), order.end());
  }
  return at::tensor(all).view({-1, k});
}

// Rows at random, with ties, in order, and with zeros of both signs, infinities and NaN.
at::Tensor awkward_rows(int n) {
  const at::Tensor x = uniform({n}, n);
  const at::Tensor ramp = at::arange(n, at::kFloat);
  return at::stack({x, (4 * x).round(), ramp, -ramp, at::ones({n}), 0 * x,
                    x.masked_fill(x > -0.999, NAN), x.masked_fill(x > 0, -NAN), at::full({n}, NAN),
                    at::full({n}, -INFINITY).masked_fill(x > 0, NAN),
                    x / x.mul(9).round().remainder(3), 1e-42F * x, x - ramp.remainder(256)});
}

ML_DEVICE_TEST("top-k equals its oracle exactly") {
  const auto [n, ks] = GENERATE(table<int, std::vector<int>>({{49'152, {1, 32, 64}},
                                                              {50, {1, 5, 12, 64}},
                                                              {1, {1, 3}},
                                                              {4096, {7, 64, 65}},
                                                              {70'001, {64}},
                                                              {129, {200}}}));
  const at::Tensor rows = awkward_rows(n);
  for (const int k : ks) {
    CAPTURE(n, k);
    CHECK(must(top_k(rows.to(device), k)).cpu().equal(oracle(rows, k)));
  }
}

ML_DEVICE_TEST("top-k can be captured, and takes rows that are long or not aligned") {
  const at::Tensor values = at::zeros({1, (1 << 20) + 1}, device).slice(1, 1);
  at::Tensor indices;
  const Step step = captured(device, [&] { indices = must(top_k(values, 64)); });
  for (int call = 0; call < 3; ++call) {
    values.copy_(uniform(values.sizes(), call));
    step();
  }
  CHECK(indices.cpu().equal(oracle(values.cpu(), 64)));
  CHECK(kind_of(top_k(values, 0).status()) == ErrorKind::kShape);
}

at::Tensor scores_of(const Policy& policy, const at::Tensor& rows) {
  PolicyRunner runner = must(PolicyRunner::create(policy));
  std::vector<float> all;
  for (const at::Tensor& row : rows.unbind()) {
    std::ranges::copy(runner.scores({row.data_ptr<float>(), 48}), std::back_inserter(all));
  }
  return at::tensor(all);
}

TEST_CASE(
    "int8 rounds as LibTorch's per-channel quantizer does, and runs as those weights in fp32") {
  const Policy policy = random_policy({.branches = {5, 3, 3}}, 1, 48, 70);
  Policy rounded = quantized(policy);
  const at::Tensor weight = at::tensor(policy.stages[0][0].weight).view({-1, 48}).requires_grad_();
  const at::Tensor expected =
      at::fake_quantize_per_channel_affine(weight.detach(), weight.detach().abs().amax(1) / 127,
                                           at::zeros({140}, at::kInt), 0, -127, 127);
  CHECK(at::tensor(rounded.stages[0][0].weight).view({-1, 48}).allclose(expected));
  CHECK(fake_quantize(weight).allclose(expected));
  const at::Tensor upstream = uniform(weight.sizes());
  fake_quantize(weight).backward(upstream);
  CHECK(weight.grad().equal(upstream));

  const at::Tensor rows = uniform({50, 48});
  const at::Tensor in_int8 = scores_of(rounded, rows);
  Policy off_grid = rounded;
  off_grid.stages[0][0].weight[0] += 1e-4F;
  CHECK_FALSE(check_policy(off_grid).ok());
  for (auto& stage : rounded.stages) {
    for (PolicyLayer& layer : stage) layer.step.clear();
  }
  CHECK(relative_error(in_int8, scores_of(rounded, rows)) < 1e-6);
}

TEST_CASE(
    "quantization-aware training comes nearer to fp32 than rounding, on rows that it never saw") {
  const Policy policy = random_policy({.branches = {5, 3, 3}});
  // Features are correlated, which is what leaves room to make up for a rounding.
  const at::Tensor rows = uniform({5000, 6}).matmul(uniform({6, 48}, 1));
  const at::Tensor unseen = rows.slice(0, 4000);
  const Policy trained = must(train_quantized(policy, rows.slice(0, 0, 4000)));
  REQUIRE_FALSE(trained.stages[1][1].step.empty());
  const at::Tensor expected = scores_of(policy, unseen);
  CHECK(relative_error(scores_of(trained, unseen), expected) <
        0.8 * relative_error(scores_of(quantized(policy), unseen), expected));
}

}  // namespace
}  // namespace ml::test
