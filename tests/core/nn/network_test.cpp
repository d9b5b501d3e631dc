#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>
#include <vector>

#include <ATen/ATen.h>

#include <ml/base/build.hpp>
#include <ml/core/device/detail/precision.hpp>
#include <ml/core/device/graph.hpp>
#include <ml/core/nn/detail/fused_network.hpp>
#include <ml/core/optim/adam.hpp>
#include <ml/core/tensor/detail/random_buffer.hpp>
#include <ml/core/tensor/ops.hpp>
#include <ml/core/training/path.hpp>

#include "support/catch.hpp"
#include "support/devices.hpp"
#include "support/results.hpp"

namespace ml {
namespace {

using test::must;
using test::relative_error;

constexpr Random kNetworkRandom(7, Stream::kUser);

// Ragged everywhere that the fused path allows: a trunk, two noisy streams, and a head on each.
Network branching_network(int inputs, int trunk, int stream) {
  return {inputs,
          {{{.name = "trunk", .inputs = inputs, .outputs = trunk}},
           {{.name = "streams",
             .inputs = trunk,
             .outputs = 2 * stream,
             .noisy = true,
             .input_gradient_scale = 0.25F}},
           {{.name = "left", .inputs = stream, .outputs = 3, .noisy = true},
            {.name = "right", .input_offset = stream, .inputs = stream, .outputs = 77}}}};
}

std::vector<Kernels> families_for(const Network& network, Precision precision, Device device) {
  std::vector families = {Kernels::kTiled, Kernels::kGeneric, Kernels::kSm90, Kernels::kPaths};
  std::erase_if(families, [&](Kernels kernels) {
    return !choose_kernels(kernels, network, precision, device).ok();
  });
  return families;
}

// Where the loss writes its gradient.
at::Tensor upstream_of(const FusedNetwork& fused) {
  const auto [data, precision] = fused.output_gradient();
  return at::from_blob(data, fused.output()[0].sizes(),
                       fused.output().options().dtype(scalar_type(precision)));
}

// The fused network's padded row, from the last stage's outputs.
at::Tensor padded(const std::vector<at::Tensor>& outputs) {
  std::vector<at::Tensor> parts;
  for (const at::Tensor& output : outputs) {
    const auto width = static_cast<int>(output.size(1));
    parts.push_back(at::constant_pad_nd(output, {0, padded_width(width) - width}));
  }
  return at::cat(parts, 1);
}

// [rows, 1]: how near a branching network's hidden units come to 0, before their ReLU.
at::Tensor min_unit(const Network& network, const FusedNetwork::Pass& pass, Precision precision) {
  const at::Tensor parameters = pass.parameters.cpu();
  const at::Tensor noise = pass.noise.cpu();
  const PlacedLayer& layer = network.stages()[1][0];
  const at::Tensor trunk =
      apply(network.stages()[0][0].in(parameters), pass.input.cpu(), precision);
  const Linear streams = with_noise(layer.in(parameters), noise.narrow(0, 0, layer.inputs),
                                    noise.narrow(0, padded_width(layer.inputs), layer.outputs));
  return at::cat({trunk, apply(streams, trunk.relu(), precision)}, 1)
      .abs()
      .amin(1, /*keepdim=*/true);
}

TEST_CASE("layers start as their papers say") {
  const Linear plain = xavier_linear(300, 200, kNetworkRandom);
  CHECK(plain.weight.var().item<double>() == Approx(2.0 / (300 + 200)).epsilon(0.02));
  CHECK(plain.bias.abs().max().item<double>() == 0);

  const Linear noisy = noisy_linear(400, 50, kNetworkRandom);
  CHECK(noisy.weight.abs().max().item<double>() == Approx(0.05).epsilon(0.001));
  CHECK(noisy.weight_sigma.eq(0.025F).all().item<bool>());
  CHECK(noisy.bias_sigma.eq(0.025F).all().item<bool>());
}

TEST_CASE("noise is factorised, and off where it is undefined") {
  const Network network(2, {{{.name = "only", .inputs = 2, .outputs = 1, .noisy = true}}});
  const at::Tensor parameters = at::zeros({network.parameter_size()});
  auto named = network.named(parameters);
  named["only.weight"].copy_(at::tensor({1.0F, 2.0F}));
  named["only.weight_sigma"].copy_(at::tensor({10.0F, 20.0F}));
  named["only.bias"].fill_(0.5);
  named["only.bias_sigma"].fill_(100);
  const at::Tensor noise = at::zeros({network.noise_size()});
  noise[0] = 2;  // the inputs', padded to 8
  noise[1] = -1;
  noise[8] = 3;  // the output's
  const at::Tensor x = at::tensor({5.0F, 7.0F}).view({1, 2});
  CHECK(network.forward(parameters, x, {}, Precision::kFp32)[0].item<float>() == 19.5F);
  CHECK(network.forward(parameters, x, noise, Precision::kFp32)[0].item<float>() ==
        19.5F + (3 * ((10 * 2 * 5) - (20 * 7) + 100)));
}

ML_DEVICE_TEST("noise is redrawn under graph replay, and is the signed root of a normal") {
  RandomBuffer noise({50'000}, Distribution::kSignedRoot, kNetworkRandom, device);
  const Step redraw = captured(device, [&] { noise.redraw(); });
  for (int step = 0; step < 4; ++step) {
    redraw();
    const at::Tensor normal = (noise.values() * noise.values().abs()).cpu();
    CHECK(normal[123].item<float>() == Approx(kNetworkRandom.normal(step, 123)).margin(1e-5));
    CHECK(normal.var().item<double>() == Approx(1).margin(0.03));
  }
}

ML_DEVICE_TEST("the fused network agrees with autograd at ragged sizes") {
  const auto [precision, forward_bound, backward_bound] =
      GENERATE(table<Precision, double, double>({{Precision::kFp32, 2e-6, 5e-6},
                                                 {Precision::kFp16, 2e-3, 4e-3},
                                                 {Precision::kBf16, 1e-2, 2e-2}}));
  // On Hopper a whole pass is one launch, in short and in tall blocks. Those up to 256 wide have
  // paths. The chain needs streams of 16 times n, and the last is too wide for it.
  const auto [rows, inputs, trunk, stream] =
      GENERATE(table<int, int, int, int>({{1, 1, 3, 8},
                                          {37, 13, 64, 24},
                                          {515, 48, 200, 136},
                                          {1, 1, 3, 16},
                                          {1100, 70, 200, 144},
                                          {9001, 48, 136, 80},
                                          {300, 250, 256, 256},
                                          {300, 48, 328, 32},
                                          {4300, 20, 264, 16},
                                          {21, 2000, 5, 16}}));
  const Network network = branching_network(inputs, trunk, stream);
  const std::vector<Kernels> families = families_for(network, precision, device);
  const Kernels kernels = GENERATE_COPY(from_range(families));
  CAPTURE(name_of(precision), rows, name_of(kernels));
  FusedNetwork fused(network, {.rows = rows, .passes = 2, .differentiable = true}, precision,
                     device, kernels);

  RandomBuffer noise({2, network.noise_size()}, Distribution::kSignedRoot, kNetworkRandom, device);
  noise.redraw();
  std::array<FusedNetwork::Pass, 2> passes;
  for (int pass = 0; pass < 2; ++pass) {
    passes.at(pass) = {network.initialize(kNetworkRandom.fork(pass)).to(device),
                       noise.values()[pass],
                       random_uniform({rows, inputs}, -2, 2, kNetworkRandom, pass).to(device)};
  }
  fused.output().fill_(NAN);
  fused.forward(passes);

  const auto exact = [](const at::Tensor& tensor) { return tensor.cpu().to(at::kDouble); };
  const auto reference = [&](const at::Tensor& parameters, int pass, Precision products) {
    return padded(network.forward(exact(parameters), exact(passes.at(pass).input),
                                  exact(passes.at(pass).noise), products));
  };
  for (int pass = 0; pass < 2; ++pass) {
    const at::Tensor expected = reference(passes.at(pass).parameters, pass, Precision::kFp32);
    CHECK(relative_error(fused.output()[pass], expected) < forward_bound);
  }

  // Rounding decides on which side of 0 a few units fall, so 16-bit gradients are compared with
  // those of products that round alike, and over the rows in which no unit is all but 0.
  const at::Tensor parameters = exact(passes[0].parameters).requires_grad_();
  const at::Tensor output = reference(parameters, 0, precision);
  const at::Tensor is_clear = min_unit(network, passes[0], precision) > forward_bound / 30;
  REQUIRE(is_clear.mean(at::kDouble).item<double>() > 0.5);
  const at::Tensor upstream =
      is_clear * padded({random_uniform({rows, 3}, -1, 1, kNetworkRandom, 2),
                         random_uniform({rows, 77}, -1, 1, kNetworkRandom, 3)});
  upstream_of(fused).copy_(upstream);
  output.backward(exact(upstream));
  const at::Tensor gradient = at::full_like(passes[0].parameters, NAN);
  fused.backward(gradient, /*accumulate=*/false);
  const auto expected = network.named(parameters.grad());
  for (const auto& [name, actual] : network.named(gradient)) {
    CAPTURE(name);
    CHECK(relative_error(actual, expected.at(name)) < backward_bound);
  }
  // The padding too, or it would start to learn.
  CHECK(relative_error(gradient, parameters.grad()) < backward_bound);

  const at::Tensor once = gradient.clone();
  fused.backward(gradient, /*accumulate=*/true);
  CHECK(relative_error(gradient, 2 * once) < 1e-7);
}

TEST_CASE("the kernels for plain layers agree with autograd, and keep their input", "[gpu]") {
  const Device device(at::kCUDA, 0);
  const auto [precision, bound] =
      GENERATE(table<Precision, double>({{Precision::kFp16, 4e-3}, {Precision::kBf16, 2e-2}}));
  const auto [rows, inputs, widths] =
      GENERATE(table<int, int, std::vector<int>>({{1, 1, {3, 1}},
                                                  {37, 13, {64, 16}},
                                                  {515, 64, {24, 64, 9}},
                                                  {2100, 41, {50, 17, 2}},
                                                  {70'001, 8, {64, 64, 6}},
                                                  {1, 1, {3, 65, 1}},
                                                  {300, 96, {200, 72, 16}},
                                                  {4100, 67, {256, 256, 9}}}));
  CAPTURE(name_of(precision), rows);
  const Network network(inputs, trunk_stages(inputs, widths));
  const Kernels kernels = GENERATE(Kernels::kNarrow, Kernels::kGeneric);
  CAPTURE(name_of(kernels));
  const bool can_run =
      kernels == Kernels::kGeneric ||
      (std::ranges::max(widths) <= 64 && capabilities_of(device).compute_capability >= 80);
  REQUIRE(choose_kernels(kernels, network, precision, device).ok() == can_run);
  if (!can_run) return;
  FusedNetwork fused(network, {.rows = rows, .passes = 2, .differentiable = true}, precision,
                     device, kernels);
  std::array<FusedNetwork::Pass, 2> passes;
  std::array<at::Tensor, 2> exact;
  std::array<at::Tensor, 2> outputs;
  for (int pass = 0; pass < 2; ++pass) {
    const at::Tensor parameters = network.initialize(kNetworkRandom.fork(pass));
    for (const auto& [name, part] : network.named(parameters))
      part.add_(random_uniform(part.sizes(), 0, 0.05F, kNetworkRandom, 5));  // the biases too
    const at::Tensor input = random_uniform({rows, inputs}, -2, 2, kNetworkRandom, pass);
    passes.at(pass) = {.parameters = parameters.to(device), .input = input.to(device)};
    exact.at(pass) = parameters.to(at::kDouble).requires_grad_();
    outputs.at(pass) =
        padded(network.forward(exact.at(pass), input.to(at::kDouble), {}, precision));
  }
  fused.output().fill_(NAN);
  fused.forward(passes);
  CHECK(relative_error(fused.output(), at::stack(outputs)) < bound);

  // Of one sign, so that no sum cancels to what a few units near 0 decide.
  const at::Tensor upstream =
      padded({random_uniform({rows, widths.back()}, 0, 0.1F, kNetworkRandom, 2)});
  upstream_of(fused).copy_(upstream);
  outputs[0].backward(upstream.to(at::kDouble));
  passes[0].input.fill_(NAN);
  const at::Tensor gradient = at::full_like(passes[0].parameters, NAN);
  fused.backward(gradient, /*accumulate=*/false);
  const auto expected = network.named(exact[0].grad());
  for (const auto& [name, actual] : network.named(gradient)) {
    CAPTURE(name);
    CHECK(relative_error(actual, expected.at(name)) < bound);
  }
  CHECK(relative_error(gradient, exact[0].grad()) < bound);
}

// Past WeightGradients::kMaxLayers, Hopper too takes older cards' kernel for the weights'
// gradients.
ML_DEVICE_TEST("the fused network agrees with autograd on fourteen layers") {
  constexpr int kRows = 700;
  const auto [precision, bound] =
      GENERATE(table<Precision, double>({{Precision::kFp16, 4e-3}, {Precision::kBf16, 2e-2}}));
  std::vector<LayerSpec> heads;
  heads.reserve(13);
  for (int head = 0; head < 13; ++head) {
    heads.push_back(
        {.name = concat("head.", head), .input_offset = 8 * head, .inputs = 8, .outputs = 8});
  }
  const Network network(21, {{{.name = "trunk", .inputs = 21, .outputs = 104}}, heads});
  const at::Tensor parameters = network.initialize(kNetworkRandom);
  const at::Tensor input = random_uniform({kRows, 21}, -2, 2, kNetworkRandom, 0);
  const at::Tensor upstream = random_uniform({kRows, 104}, -1, 1, kNetworkRandom, 1);
  const at::Tensor exact = parameters.to(at::kDouble).requires_grad_();
  padded(network.forward(exact, input.to(at::kDouble), {}, precision))
      .backward(upstream.to(at::kDouble));

  FusedNetwork fused(network, {.rows = kRows, .differentiable = true}, precision, device);
  const std::array passes = {
      FusedNetwork::Pass{.parameters = parameters.to(device), .input = input.to(device)}};
  fused.forward(passes);
  upstream_of(fused).copy_(upstream);
  const at::Tensor gradient = at::full_like(passes[0].parameters, NAN);
  fused.backward(gradient, /*accumulate=*/false);
  CHECK(relative_error(gradient, exact.grad()) < bound);
}

ML_DEVICE_TEST("a network's own step is Adam's, and the next pass sees its weights") {
  const Network network = branching_network(13, 200, 64);
  RandomBuffer noise({5, 2, network.noise_size()}, Distribution::kSignedRoot, kNetworkRandom,
                     device);
  noise.redraw();
  const at::Tensor input = random_uniform({70, 13}, -2, 2, kNetworkRandom, 0).to(device);
  const auto train = [&](bool is_own_step) {
    const at::Tensor online = network.initialize(kNetworkRandom).to(device);
    const at::Tensor target = online.clone();
    Adam adam = must(Adam::create({online},
                                  {.learning_rate = {.first = 0.01F},
                                   .weight_decay = 0.1F,
                                   .max_gradient_norm = 0.5F,
                                   .scale_loss = true,
                                   .average_rate = 0.3F},
                                  {target}));
    FusedNetwork fused(network, {.rows = 70, .passes = 2, .differentiable = true}, Precision::kFp32,
                       device);
    const auto passes = [&](int step) {
      return std::array{FusedNetwork::Pass{online, noise.values()[step][0], input},
                        FusedNetwork::Pass{target, noise.values()[step][1], input}};
    };
    const at::Tensor upstream = upstream_of(fused);
    for (int step = 0; step < 4; ++step) {
      fused.forward(passes(step));
      upstream.copy_(fused.output()[0] * (step == 1 ? INFINITY : 1e4F));
      fused.backward(adam.gradients().front(), /*accumulate=*/false);
      // Once it is told of other passes than those that follow.
      is_own_step ? fused.step(adam, passes(step == 2 ? 0 : step + 1)) : adam.step();
    }
    fused.forward(passes(4));
    const at::Tensor outputs = fused.output().clone();
    fused.prepare(passes(1));
    fused.prepare(passes(4));
    fused.forward(passes(4));
    CHECK(relative_error(fused.output(), outputs) < 1e-5);
    return std::tuple(at::stack({online, target}), outputs, adam.report());
  };
  const auto [weights, outputs, report] = train(true);
  const auto [expected_weights, expected_outputs, expected] = train(false);
  CHECK(relative_error(weights, expected_weights) < 1e-5);
  CHECK(relative_error(outputs, expected_outputs) < 1e-5);
  CHECK(report.updates == 3);
  CHECK(report.skipped == 1);
  CHECK(report.loss_scale == expected.loss_scale);
  CHECK(report.gradient_norm_sum == Approx(expected.gradient_norm_sum));
}

ML_DEVICE_TEST("a sum over rows that passes fp16's range skips its step") {
  constexpr int kRows = 600;
  const auto [slope, skipped] = GENERATE(table<float, int>({{1, 0}, {30000, 1}}));
  const Network network(24, trunk_stages(24, {24, 24}));
  const at::Tensor parameters = (0.01 * network.initialize(kNetworkRandom)).to(device);
  const at::Tensor before = parameters.clone();
  const at::Tensor input = random_uniform({kRows, 24}, -2, 2, kNetworkRandom, 0).to(device);
  Adam adam = must(Adam::create({parameters}, {.learning_rate = {.first = 0.01F}}));
  FusedNetwork fused(network, {.rows = kRows, .differentiable = true}, Precision::kFp16, device);
  fused.forward(std::array{FusedNetwork::Pass{.parameters = parameters, .input = input}});
  upstream_of(fused).fill_(slope);
  fused.backward(adam.gradients().front(), /*accumulate=*/false);
  fused.step(adam);
  CHECK(adam.report().skipped == skipped);
  CHECK(parameters.equal(before) == (skipped == 1));
}

TEST_CASE("a network that cannot be fused says why") {
  CHECK_FALSE(FusedNetwork::obstacle(branching_network(5, 7, 16)));
  CHECK_THAT(FusedNetwork::obstacle(branching_network(5, 7, 12)).value_or(""),
             Catch::Contains("'right'") && Catch::Contains("multiples of 8"));
  const Network overlapping(
      8, {{{.name = "a", .inputs = 8, .outputs = 1}, {.name = "b", .inputs = 8, .outputs = 1}}});
  CHECK_THAT(FusedNetwork::obstacle(overlapping).value_or(""), Catch::Contains("'b'"));
}

ML_DEVICE_TEST("auto takes the fastest kernels, and those that were asked for never fall back") {
  const Network narrow(48, trunk_stages(48, {64, 64, 12}));
  const Network middling(48, trunk_stages(48, {72, 64, 12}));
  const Network wide(48, trunk_stages(48, {512, 512, 12}));
  const auto choose = [&](const Execution& asked, FusedModel model) {
    return choose_execution(asked, device, std::nullopt, model);
  };
  const auto fastest = [&](Precision precision, FusedModel model) {
    return must(choose({.precision = precision}, model)).kernels;
  };
  const bool is_hopper = kBuiltForHopper && capabilities_of(device).compute_capability == 90;
  const Kernels for_narrow =
      capabilities_of(device).compute_capability >= 80 ? Kernels::kNarrow : Kernels::kGeneric;
  CHECK(fastest(Precision::kFp32, {&narrow}) ==
        (device.is_cpu() ? Kernels::kTiled : Kernels::kGeneric));
  CHECK(fastest(Precision::kFp16, {&narrow, true}) ==
        (is_hopper ? Kernels::kPerceptron : for_narrow));
  CHECK(fastest(Precision::kFp16, {&narrow}) == for_narrow);
  CHECK(fastest(Precision::kFp16, {&middling}) ==
        (is_hopper ? Kernels::kPaths : Kernels::kGeneric));
  CHECK(fastest(Precision::kFp16, {&wide, true}) ==
        (is_hopper ? Kernels::kSm90 : Kernels::kGeneric));
  CHECK(must(choose({.path = Path::kReference}, {&wide})).kernels == Kernels::kAten);
  CHECK(must(choose({.kernels = Kernels::kAten}, {&wide})).path != Path::kFused);

  const auto refusal = [&](const Execution& asked) {
    return message_of(choose(asked, {&wide}).status());
  };
  CHECK_THAT(refusal({.kernels = Kernels::kPaths}), Catch::Contains("'sm90-paths' cannot run"));
  CHECK_THAT(refusal({.path = Path::kFused, .kernels = Kernels::kAten}),
             Catch::Contains("the path 'reference'"));
  CHECK_THAT(refusal({.path = Path::kReference, .kernels = Kernels::kGeneric}),
             Catch::Contains("'generic' cannot run on the path 'reference'"));
}

TEST_CASE("precision follows the card") {
  const Capabilities turing{.name = "T4", .compute_capability = 75};
  CHECK(must(resolve_precision(Precision::kAuto, {.compute_capability = 80})) == Precision::kBf16);
  CHECK(must(resolve_precision(Precision::kAuto, turing)) == Precision::kFp16);
  CHECK(must(resolve_precision(Precision::kAuto, {})) == Precision::kFp32);
  CHECK(must(resolve_precision(Precision::kFp32, turing)) == Precision::kFp32);
  CHECK(kind_of(resolve_precision(Precision::kBf16, turing).status()) == ErrorKind::kDevice);
}

ML_DEVICE_TEST("tensor ops respect masks and keep gradients") {
  const at::Tensor scores = at::tensor({9.0F, 1.0F, 1.0F, 5.0F, -INFINITY, 7.0F}).view({2, 3});
  const at::Tensor mask = at::tensor({0, 1, 1, 0, 1, 0}).view({2, 3});
  CHECK(masked_argmax(scores.to(device), mask.to(device)).cpu().equal(at::ones({2}, at::kLong)));

  const at::Tensor values = at::arange(12.0F, device).view({2, 3, 2});
  CHECK(pick(values, at::tensor({2, 0}).to(device))
            .cpu()
            .equal(at::tensor({4.0F, 5.0F, 6.0F, 7.0F}).view({2, 2})));

  const at::Tensor x = at::tensor({-50.0F, -3.0F}).to(device).requires_grad_();
  const at::Tensor floored = floor_value(scale_gradient(x, 0.25), -20);
  floored.sum().backward();
  CHECK(floored.cpu().equal(at::tensor({-20.0F, -3.0F})));
  CHECK(x.grad().cpu().equal(at::full({2}, 0.25F)));
}

ML_DEVICE_TEST("a network of many stages is fused too") {
  const Network network(24, trunk_stages(24, std::vector(14, 24)));
  const at::Tensor parameters =
      (1.4 * network.initialize(kNetworkRandom)).to(device).requires_grad_();
  const at::Tensor input = random_uniform({600, 24}, -2, 2, kNetworkRandom, 0).to(device);
  FusedNetwork fused(network, {.rows = 600, .differentiable = true}, Precision::kFp16, device);
  fused.forward(std::array{FusedNetwork::Pass{.parameters = parameters, .input = input}});
  upstream_of(fused).fill_(1);
  const at::Tensor gradient = at::full_like(parameters, NAN);
  fused.backward(gradient, /*accumulate=*/false);
  network.forward(parameters, input)[0].sum().backward();
  CHECK(relative_error(gradient, parameters.grad()) < 2e-2);
}

}  // namespace
}  // namespace ml
