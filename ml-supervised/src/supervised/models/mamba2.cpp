// Dao and Gu, 2024: Transformers are SSMs.
#include <ATen/ATen.h>

#include "supervised/models/common.hpp"
#include "supervised/network/causal.hpp"
#include "supervised/network/layers.hpp"

namespace ml::supervised {
namespace {

constexpr int kMambaExpansion = 2;

// All heads share B and C.
Layer block(Blueprint& make, const Mamba2& model) {
  const int width = model.stack.width;
  const int inner = kMambaExpansion * width;
  const int heads = model.heads;
  const int state = model.state;
  const Norm norm(make, "norm", NormKind::kRms, width);
  const Dense project(make, "input", width, (2 * inner) + (2 * state) + heads, kNoBias);
  const Layer convolve = short_convolution(make, inner + (2 * state), /*has_bias=*/true);
  const SelectiveDecay decay(make, heads);
  const MatrixMemory scan(make, heads, state, inner / heads);
  const at::Tensor skip = make.parameter("d", {heads, 1}, constant_init(1));
  const Norm gated_norm(make, "gated_norm", NormKind::kRms, inner);
  const Dense join(make, "output", inner, width, kNoBias);
  const Dropout drop(make, model.stack.dropout);

  return [=](const at::Tensor& input, const Pass& pass) {
    const auto z_xbc_dt =
        project(norm(input, pass), pass).split_with_sizes({inner, inner + (2 * state), heads}, -1);
    const auto xbc = convolve(z_xbc_dt[1], pass).split_with_sizes({inner, state, state}, -1);
    const at::Tensor x = xbc[0].unflatten(2, {heads, -1});
    const at::Tensor dt = decay.step_size(z_xbc_dt[2]);
    const at::Tensor y = scan({.q = xbc[2].unsqueeze(2).expand({-1, -1, heads, -1}),
                               .k = xbc[1].unsqueeze(2).expand({-1, -1, heads, -1}),
                               .v = x * dt.unsqueeze(3),
                               .g = decay.log_decay(dt)},
                              pass);
    const at::Tensor gated = at::addcmul(y, skip, x).flatten(2) * at::silu(z_xbc_dt[0]);
    return input + drop(join(gated_norm(gated, pass), pass), pass);
  };
}

}  // namespace

void declare(const ModelKeys& keys, Mamba2& model) {
  declare(keys, model.stack);
  keys.add("heads", model.heads, "The number of heads, each with a decay of its own.")
      .between(1, 64);
  keys.add("state", model.state, "The size of the state for each channel.")
      .between(1, kMaxKeyWidth);
}

Status build(Blueprint& make, const Mamba2& model) {
  ML_RETURN_IF_ERROR(check_heads(make, model.heads, model.stack.width));
  const auto add_block = [&](int) { make.add(block(make, model)); };
  return add_stack(make, model.stack, add_block, NormKind::kRms);
}

}  // namespace ml::supervised
