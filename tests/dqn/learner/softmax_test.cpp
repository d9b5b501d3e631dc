#include <cmath>

#include <ATen/ATen.h>
#include <hwy/targets.h>

#include <ml/core/tensor/ops.hpp>

#include "dqn/learner/cpu/softmax.hpp"
#include "support/catch.hpp"
#include "support/devices.hpp"

namespace ml::dqn {
namespace {

TEST_CASE("the CPU's softmax agrees with fp64 on every instruction set, and keeps a NaN") {
  const int atoms = GENERATE(int{vectors::kMinAtoms}, 9, 16, 51, 203);
  const float spread = GENERATE(1.0F, 300.0F);  // the second would overflow a plain softmax
  const at::Tensor logits = random_uniform({atoms}, -spread, spread, Random(3, Stream::kUser), 0);
  const at::Tensor exact = logits.to(at::kDouble);
  const at::Tensor expected = exact.softmax(0);
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    CAPTURE(hwy::TargetName(target), atoms, spread);
    const at::Tensor actual = at::full({atoms + 1}, -1.0F);
    const float shift = vectors::softmax(logits.data_ptr<float>(), atoms, actual.data_ptr<float>());
    CHECK(test::relative_error(actual.narrow(0, 0, atoms), expected) < 5e-7);
    CHECK(actual[atoms].item<float>() == -1);
    CHECK(shift == Approx(-exact.logsumexp(0).item<double>()).epsilon(5e-7));
    CHECK(vectors::mean_atom(logits.data_ptr<float>(), atoms) ==
          Approx((expected * at::arange(atoms)).sum().item<double>()).epsilon(1e-6).margin(1e-6));

    for (const int place : {0, atoms / 2, atoms - 1}) {
      const at::Tensor broken = logits.clone();
      broken[place] = NAN;
      CHECK(std::isnan(vectors::mean_atom(broken.data_ptr<float>(), atoms)));
      CHECK(
          std::isnan(vectors::softmax(broken.data_ptr<float>(), atoms, actual.data_ptr<float>())));
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace ml::dqn
