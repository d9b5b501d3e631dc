// The hand-derived gradient through the account, against autograd.
#include <ATen/ATen.h>

#include <ml/base/market/signal/detail/exposure_account.hpp>
#include <ml/core/tensor/ops.hpp>

#include "direct/components.hpp"
#include "support/devices.hpp"
#include "support/results.hpp"

namespace ml::direct {
namespace {

using test::must;

// With every kind of bar, and limits that are often met.
at::Tensor random_bars(std::int64_t count, Random random) {
  const at::Tensor bytes = at::zeros({count, kBytesOf<ExposureBar>}, at::kByte);
  for (std::int64_t bar = 0; bar < count; ++bar) {
    int lane = 0;
    const auto uniform = [&] { return random.uniform(bar, lane++); };
    structs_in<ExposureBar>(bytes)[bar] = {.sizing = 0.5F + uniform(),
                                           .gain = random.normal(bar, 99),
                                           .cost = uniform() / 4,
                                           .impact = uniform() / 4,
                                           .long_carry = uniform() / 8,
                                           .short_carry = uniform() / 8,
                                           .lowest = uniform() < 0.2F ? 0.0F : -1.0F,
                                           .highest = uniform() < 0.2F ? 0.5F : 1.0F,
                                           .takes_orders = uniform() > 0.1F,
                                           .closes = uniform() < 0.1F};
    structs_in<ExposureBar>(bytes)[bar].hedged = random.normal(bar, 98) / 2;
  }
  return bytes;
}

ML_DEVICE_TEST("the fused gradient through the account is autograd's") {
  const Options options{.objective = GENERATE(Objective::kMeanVariance, Objective::kSharpe),
                        .trunk = {24, 10},
                        .windows = 5,
                        .window_bars = GENERATE(2, 150)};
  const Dimensions sizes{400, 7, GENERATE(2, 6), GENERATE(1, 3)};
  const float band = GENERATE(0.0F, 0.2F);
  const Precision precision =
      device.is_cuda() ? GENERATE(Precision::kFp32, Precision::kBf16) : Precision::kFp32;
  CAPTURE(options.objective, options.window_bars, sizes.outputs, sizes.instruments, band,
          name_of(precision));
  const Random random(1, Stream::kUser);
  const auto differentiated = [&](Path path) {
    LearnerSetup setup =
        must(Components::create(options, sizes, device, {0, path, precision})).setup;
    setup.band = band;
    setup.loss.risk_aversion = 0.3F;
    setup.loss_scale.fill_(4);
    setup.parameters.copy_(setup.network.initialize(random));
    setup.bars.copy_(random_bars(setup.bars.size(0), random));
    setup.offsets.copy_(random_uniform(setup.offsets.sizes(), -0.5, 0.5, random, 1));
    setup.inputs.copy_(random_uniform(setup.inputs.sizes(), -1, 1, random, 2));
    setup.rows.copy_((at::arange(setup.rows.size(0)) * 50).unsqueeze(1) +
                     at::arange(options.window_bars));
    make_learner(setup)->differentiate();
    return setup;
  };
  const LearnerSetup fused = differentiated(Path::kFused);
  const LearnerSetup reference = differentiated(Path::kReference);
  // In 16 bits a bar near a limit or the band's edge can fall on its other side.
  const bool is_exact = precision == Precision::kFp32;
  CHECK(reference.gradient.norm().item<double>() > 0.01);
  CHECK(test::relative_error(fused.moments, reference.moments) < (is_exact ? 1e-5 : 0.02));
  CHECK(test::relative_error(fused.gradient, reference.gradient) < (is_exact ? 1e-4 : 0.2));
}

}  // namespace
}  // namespace ml::direct
