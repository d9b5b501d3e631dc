// The account in ATen, differentiated by autograd: the oracle for the fused learner.
#include <cstddef>
#include <utility>
#include <vector>

#include <ATen/ATen.h>

#include <ml/base/market/signal/detail/exposure_account.hpp>

#include "direct/learner/learner.hpp"

namespace ml::direct {
namespace {

// The fields of a batch's ExposureBars, each [windows, window_bars].
class BarFields {
 public:
  BarFields(const at::Tensor& bars, const at::Tensor& rows)
      : bytes_(bars.index_select(0, rows.flatten()).unflatten(0, rows.sizes())) {}

  at::Tensor number(std::int64_t offset) const {
    return bytes_.view(at::kFloat).select(2, offset / std::int64_t{sizeof(float)});
  }
  at::Tensor flag(std::int64_t offset) const { return bytes_.select(2, offset).ne(0); }

 private:
  at::Tensor bytes_;
};

at::Tensor scores_of(const at::Tensor& outputs) {
  const at::Tensor pairs = outputs.unflatten(2, {-1, 2});
  const at::Tensor first = pairs.select(2, 0);
  const at::Tensor units = pairs.slice(2, 1);
  const at::Tensor gated = (units.select(3, 0) * units.select(3, 1).tanh()).sum(2);
  return first.select(2, 1).exp() * (first.select(2, 0) + gated);
}

// What is held before each decision, and after it.
std::pair<at::Tensor, at::Tensor> trade(const at::Tensor& scores, const BarFields& bars,
                                        float band) {
  const auto wanted = (scores * bars.number(offsetof(ExposureBar, sizing))).unbind(1);
  const auto lowest = bars.number(offsetof(ExposureBar, lowest)).unbind(1);
  const auto highest = bars.number(offsetof(ExposureBar, highest)).unbind(1);
  const auto takes_orders = bars.flag(offsetof(ExposureBar, takes_orders)).unbind(1);
  const auto closes = bars.flag(offsetof(ExposureBar, closes)).unbind(1);
  std::vector<at::Tensor> before;
  std::vector<at::Tensor> after;
  at::Tensor held = at::zeros_like(wanted.front());
  for (std::size_t bar = 0; bar < wanted.size(); ++bar) {
    const at::Tensor low = wanted[bar] - band;
    const at::Tensor high = wanted[bar] + band;
    const at::Tensor edge = at::where(held <= low, low, at::where(held >= high, high, held));
    const at::Tensor legal = at::where(edge < lowest[bar], lowest[bar],
                                       at::where(edge > highest[bar], highest[bar], edge));
    before.push_back(held);
    after.push_back(at::where(takes_orders[bar], legal, held));
    held = after.back() * closes[bar].logical_not();
  }
  return {at::stack(before, 1), at::stack(after, 1)};
}

at::Tensor net_returns(const at::Tensor& before, const at::Tensor& after, const BarFields& bars) {
  const auto cost_of = [&](const at::Tensor& trade) {
    return (bars.number(offsetof(ExposureBar, cost)) * trade.abs()) +
           (bars.number(offsetof(ExposureBar, impact)) * trade.abs().pow(1.5));
  };
  const at::Tensor carry = at::where(after > 0, bars.number(offsetof(ExposureBar, long_carry)),
                                     -bars.number(offsetof(ExposureBar, short_carry)));
  return (after * (bars.number(offsetof(ExposureBar, gain)) - carry)) - cost_of(after - before) -
         (cost_of(after) * bars.flag(offsetof(ExposureBar, closes)));
}

class ReferenceLearner final : public Learner {
 public:
  explicit ReferenceLearner(LearnerSetup setup) : setup_(std::move(setup)) {}

  void differentiate() override {
    const at::Tensor parameters = setup_.parameters.detach().requires_grad_();
    const at::Tensor outputs =
        setup_.network.forward(parameters, setup_.inputs, {}, setup_.choice.precision).front() +
        setup_.offsets.index_select(0, setup_.rows.flatten());
    const BarFields bars(setup_.bars, setup_.rows);
    const auto [before, after] =
        trade(scores_of(outputs.unflatten(0, setup_.rows.sizes())), bars, setup_.band);
    const auto by_stretch = [this](const at::Tensor& each) {
      return each.unflatten(0, {setup_.moments.size(0), -1}).sum(1);
    };
    const at::Tensor returns = by_stretch(net_returns(before, after, bars));
    const at::Tensor profits =
        returns - by_stretch(after * bars.number(offsetof(ExposureBar, hedged)));
    (setup_.loss(profits.mean(), returns.square().mean()) * setup_.loss_scale).sum().backward();
    setup_.moments.copy_(at::stack({profits.sum(1), returns.square().sum(1)}, 1).detach());
    setup_.gradient.copy_(parameters.grad());
  }

 private:
  LearnerSetup setup_;
};

}  // namespace

std::unique_ptr<Learner> make_reference_learner(LearnerSetup setup) {
  return std::make_unique<ReferenceLearner>(std::move(setup));
}

}  // namespace ml::direct
