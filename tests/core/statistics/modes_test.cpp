#include <cmath>
#include <span>

#include <ATen/ATen.h>

#include <ml/core/device/graph.hpp>
#include <ml/core/statistics/modes.hpp>

#include "support/catch.hpp"
#include "support/devices.hpp"
#include "support/results.hpp"
#include "support/samples.hpp"

namespace ml::test {
namespace {

using Catch::Contains;

at::Tensor tensor_of(const Values& values, at::Device device) {
  return at::tensor(values, at::kDouble).to(device);
}

BandwidthFlag flag_of(const at::Tensor& flag) {
  return static_cast<BandwidthFlag>(flag.item<int>());
}

struct Derivative {
  double bandwidth;
  BandwidthFlag flag;
  at::Tensor gradient;
};

Derivative differentiate(const at::Tensor& sample, const ModeOptions& options = {}) {
  const at::Tensor leaf = sample.clone().requires_grad_();
  const CriticalBandwidths found = must(critical_bandwidth(leaf, options));
  found.values.backward();
  return {found.values.item<double>(), flag_of(found.flags), leaf.grad()};
}

void check_sum_rules(const at::Tensor& sample, const Derivative& found) {
  const auto size = found.gradient.abs().sum().item<double>();
  CHECK(found.gradient.sum().item<double>() == Approx(0).margin(1e-10 * size));
  CHECK(found.gradient.dot(sample).item<double>() == Approx(found.bandwidth).epsilon(1e-9));
}

BandwidthFlag check_gradient(const at::Tensor& sample, const ModeOptions& options) {
  constexpr double kStep = 1e-6;
  const at::Tensor steps = at::eye(sample.numel(), sample.options()) * kStep;
  const Derivative found = differentiate(sample, options);
  const at::Tensor up = must(critical_bandwidth(sample + steps, options)).values;
  const at::Tensor down = must(critical_bandwidth(sample - steps, options)).values;
  CHECK(relative_error(found.gradient, (up - down) / (2 * kStep)) < 1e-6);
  check_sum_rules(sample, found);
  return found.flag;
}

ML_DEVICE_TEST("critical bandwidth: the gradients of tiny samples are the known ones") {
  const Derivative two = differentiate(tensor_of({-1, 1}, device));
  CHECK(relative_error(two.gradient, tensor_of({-0.5, 0.5}, device)) < 1e-10);
  const Derivative three = differentiate(tensor_of({0, 1, 3}, device));
  CHECK(three.bandwidth == Approx(0.9011725575).epsilon(1e-9));
  CHECK(relative_error(three.gradient,
                       tensor_of({-0.0986208755, -0.3026549655, 0.4012758410}, device)) < 1e-9);
}

ML_DEVICE_TEST("critical bandwidth: the gradient is that of central differences") {
  for (int seed = 0; seed < 36; ++seed) {
    CAPTURE(seed);
    const Values sample = seed % 2 == 0 ? student_sample(40, seed) : normal_sample(40, seed, 1.5);
    check_gradient(tensor_of(sample, device), {1 + (seed % 3), seed < 12 ? 1 : 0.6});
  }
}

ML_DEVICE_TEST("critical bandwidth: a mode that leaves the centre has an exact gradient too") {
  const at::Tensor sample = tensor_of({-9.2, -9, 0, 0.05, 2, 2.05, 2.5}, device) * GENERATE(1, -1);
  CHECK(check_gradient(sample, {.modes = 2, .central = 0.7}) == BandwidthFlag::kLeavesCentre);
}

ML_DEVICE_TEST("critical bandwidth: ties and large samples obey the sum rules") {
  for (int seed = 0; seed < 12; ++seed) {
    const at::Tensor sample = tensor_of(student_sample(20'000, seed), device).mul(30).round();
    CAPTURE(seed);
    check_sum_rules(sample, differentiate(sample, {1 + (seed % 4), seed < 4 ? 1 : 0.5}));
  }
}

ML_DEVICE_TEST("critical bandwidth: degenerate samples get a flag and a bounded gradient") {
  const at::Tensor mirrored = tensor_of({-3, -2, 2, 3}, device);
  const Derivative symmetric = differentiate(mirrored);
  CHECK(symmetric.flag == BandwidthFlag::kSymmetric);
  check_sum_rules(mirrored, symmetric);
  const at::Tensor apart = tensor_of({-1, 0, 0, 1}, device);
  CHECK(symmetric.gradient.dot(apart).item<double>() ==
        Approx((differentiate(mirrored + 1e-6 * apart).bandwidth - symmetric.bandwidth) / 1e-6));

  // Ever closer to symmetry, the true gradient grows without bound.
  for (int digits = 1; digits < 17; ++digits) {
    const Derivative near =
        differentiate(tensor_of({-3, -2, 2, 3 + std::pow(0.1, digits)}, device));
    CAPTURE(digits);
    CHECK(near.flag != BandwidthFlag::kFlat);
    CHECK(near.gradient.abs().max().item<double>() < 1000);
  }

  const Derivative few = differentiate(tensor_of({5, 2, 5}, device), {.modes = 2});
  CHECK((few.bandwidth == 0 && few.flag == BandwidthFlag::kFewValues));
  const Derivative flat = differentiate(at::arange(200, at::device(device).dtype(at::kDouble)));
  CHECK(flat.flag == BandwidthFlag::kFlat);
  CHECK_FALSE(at::cat({few.gradient, flat.gradient}).any().item<bool>());
}

ML_DEVICE_TEST("critical bandwidth: a ragged batch equals its samples one by one") {
  const auto type = GENERATE(at::kFloat, at::kDouble);
  const ModeOptions options = GENERATE(ModeOptions{1}, ModeOptions{4, 0.9}, ModeOptions{60});
  const std::vector<int> lengths = {0, 1, 2, 7, 511, 513, 4000, 30'000};
  const at::Tensor batch = at::full({std::ssize(lengths), lengths.back()}, NAN, type);
  for (int row = 0; row < std::ssize(lengths); ++row) {
    batch[row].narrow(0, 0, lengths[row]) =
        tensor_of(student_sample(lengths[row], row, 1 + (row % 3)), at::kCPU);
  }
  const at::Tensor leaf = batch.to(device, type, false, /*copy=*/true).requires_grad_();
  const CriticalBandwidths found = must(critical_bandwidth(leaf, options, at::tensor(lengths)));
  must(found.check());
  REQUIRE(found.values.scalar_type() == type);
  found.values.dot(at::arange(std::ssize(lengths), found.values.options())).backward();
  CHECK(found.values.equal(must(critical_bandwidth(leaf, options, at::tensor(lengths))).values));

  const double tolerance = type == at::kFloat ? 1e-6 : 1e-8;
  for (int row = 0; row < std::ssize(lengths); ++row) {
    const at::Tensor sample = batch[row].narrow(0, 0, lengths[row]).to(at::kDouble);
    const CriticalBandwidth alone =
        must(critical_bandwidth(std::span(sample.const_data_ptr<double>(), lengths[row]), options));
    const at::Tensor gradient = at::zeros({lengths.back()}, at::kDouble);
    gradient.narrow(0, 0, lengths[row]) = differentiate(sample, options).gradient * row;
    CAPTURE(row, options.modes);
    CHECK(found.values[row].item<double>() == Approx(alone.value).epsilon(tolerance));
    CHECK(flag_of(found.flags[row]) == alone.flag);
    CHECK(relative_error(leaf.grad()[row], gradient) < tolerance);
  }
}

ML_DEVICE_TEST("critical bandwidth: both passes replay from a graph, so neither waits") {
  const at::Tensor samples = at::zeros({2, 9000}, device);
  const at::Tensor gradient = at::zeros_like(samples);
  const Step step = captured(device, [&] {
    const at::Tensor leaf = samples.detach().requires_grad_();
    must(critical_bandwidth(leaf)).values.sum().backward();
    gradient.copy_(leaf.grad());
  });
  for (int seed = 0; seed < 4; ++seed) {
    samples.copy_(tensor_of(normal_sample(18'000, seed, seed), device).view({2, -1}));
    step();
    CHECK(relative_error(gradient[1], differentiate(samples[1].cpu()).gradient) < 1e-6);
  }
}

ML_DEVICE_TEST("critical bandwidth: a bad sample is an error that names it") {
  const auto status_of = [&](const Values& second, int length) {
    const at::Tensor samples =
        at::stack({tensor_of({0, 1, 3, 9}, device), tensor_of(second, device)});
    const auto found = critical_bandwidth(samples, {}, at::tensor({4, length}));
    CHECK(found.ok() == device.is_cuda());
    if (!found.ok()) return found.status();
    CHECK(found->values.isnan().cpu().equal(at::tensor({0, 1}).to(at::kBool)));
    return found->check();
  };
  for (const double bad : {std::nan(""), -std::nan(""), HUGE_VAL, -HUGE_VAL}) {
    for (const int length : {3, 4}) {
      CHECK_THAT(message_of(status_of({0, bad, 3, 4}, length)),
                 Contains("sample 1") && Contains("not finite"));
    }
  }
  for (const int length : {-1, 5}) {
    CHECK(kind_of(status_of({0, 1, 2, 4}, length)) == ErrorKind::kShape);
  }

  const at::Tensor fine = at::zeros({2, 3}, device);
  for (const Status& status :
       {critical_bandwidth(fine.to(at::kHalf)).status(),
        critical_bandwidth(fine.unsqueeze(0)).status(),
        critical_bandwidth(fine, {}, at::tensor({3})).status(), silverman_test(fine).status()}) {
    CHECK(kind_of(status) == ErrorKind::kShape);
  }
  CHECK(must(critical_bandwidth(fine.narrow(0, 0, 0))).values.numel() == 0);

  const at::Tensor leaf = tensor_of({0, 1, 3}, device).requires_grad_();
  CHECK_THROWS_WITH(must(critical_bandwidth(leaf)).values.backward({}, true, /*create_graph=*/true),
                    Contains("no second derivative"));
}

ML_DEVICE_TEST("critical bandwidth: Silverman's test as a batch is the one on the host") {
  for (int seed = 0; seed < 4; ++seed) {
    const Values sample = normal_sample(700, seed, 0.4 * seed);
    const SilvermanOptions options{.modes = 1 + (seed % 2), .effective_size = 600, .seed = 9};
    const SilvermanTest expected = must(silverman_test(sample, options));
    const SilvermanTest found = must(silverman_test(tensor_of(sample, device), options));
    CHECK(found.critical_bandwidth == expected.critical_bandwidth);
    CHECK(found.p_value == expected.p_value);
  }
}

}  // namespace
}  // namespace ml::test
