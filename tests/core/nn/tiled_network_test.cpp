#include <array>
#include <cmath>

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <hwy/targets.h>

#include <ml/core/nn/detail/fused_network.hpp>
#include <ml/core/tensor/ops.hpp>

#include "support/catch.hpp"
#include "support/devices.hpp"

namespace ml {
namespace {

using test::relative_error;

constexpr Random kRandom(11, Stream::kUser);
constexpr int kInputs = 13;
constexpr int kOutputs = 72 + 24;

struct Results {
  at::Tensor outputs;   // [passes, rows, kOutputs]
  at::Tensor gradient;  // of the first pass
};

// Its layers start and end in the middle of vectors, and span several blocks.
struct Problem {
  explicit Problem(int count) : rows(count) {
    for (int pass = 0; pass < std::ssize(passes); ++pass) {
      passes.at(pass) = {network.initialize(kRandom.fork(pass)),
                         random_uniform({network.noise_size()}, -1, 1, kRandom, pass),
                         random_uniform({rows, kInputs}, -2, 2, kRandom, 3 + pass)};
    }
  }

  Results fused() const {
    FusedNetwork tiled(network, {.rows = rows, .passes = 3, .differentiable = true},
                       Precision::kFp32, c10::kCPU);
    tiled.forward(passes);
    at::from_blob(tiled.output_gradient().data, upstream.sizes()).copy_(upstream);
    const at::Tensor gradient = at::full({network.parameter_size()}, NAN);
    tiled.backward(gradient, /*accumulate=*/false);
    return {tiled.output(), gradient};
  }

  Results exact() const {
    std::vector<at::Tensor> parameters;
    std::vector<at::Tensor> outputs;
    for (const FusedNetwork::Pass& pass : passes) {
      parameters.push_back(pass.parameters.to(at::kDouble).requires_grad_());
      outputs.push_back(at::cat(network.forward(parameters.back(), pass.input.to(at::kDouble),
                                                pass.noise.to(at::kDouble)),
                                1));
    }
    outputs.front().backward(upstream.to(at::kDouble));
    return {at::stack(outputs), parameters.front().grad()};
  }

  int rows;
  Network network{kInputs,
                  {{{.name = "trunk", .inputs = kInputs, .outputs = 101}},
                   {{.name = "streams",
                     .inputs = 101,
                     .outputs = 24 + 96,
                     .noisy = true,
                     .input_gradient_scale = 0.3F}},
                   {{.name = "left", .inputs = 24, .outputs = 72, .noisy = true},
                    {.name = "right", .input_offset = 24, .inputs = 96, .outputs = 24}}}};
  std::array<FusedNetwork::Pass, 3> passes;
  at::Tensor upstream = random_uniform({rows, kOutputs}, -1, 1, kRandom, 6);
};

TEST_CASE("the CPU's network agrees with fp64 autograd on every instruction set") {
  const Problem problem(GENERATE(1, 5, 139, 1031));
  const Results expected = problem.exact();
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    CAPTURE(hwy::TargetName(target), problem.rows);
    const Results actual = problem.fused();
    CHECK(relative_error(actual.outputs, expected.outputs) < 2e-6);
    CHECK(relative_error(actual.gradient, expected.gradient) < 2e-6);
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST_CASE("the CPU's network gives the same bits on any number of threads") {
  const Problem problem(GENERATE(50, 1500));
  const int usual = at::get_num_threads();
  at::set_num_threads(1);
  const Results alone = problem.fused();
  for (const int threads : {2, 3, 7}) {
    at::set_num_threads(threads);
    CAPTURE(problem.rows, threads);
    const Results shared = problem.fused();
    CHECK(shared.outputs.equal(alone.outputs));
    CHECK(shared.gradient.equal(alone.gradient));
  }
  at::set_num_threads(usual);
}

TEST_CASE("an input that is no number spoils its own row and the gradient, and no other row") {
  const Problem problem(20);
  problem.passes.front().input[7][2] = NAN;
  const Results results = problem.fused();
  CHECK(results.outputs[0][7].isnan().all().item<bool>());
  CHECK(results.outputs.isnan().sum().item<int>() == kOutputs);
  CHECK(results.gradient.isnan().any().item<bool>());
}

}  // namespace
}  // namespace ml
