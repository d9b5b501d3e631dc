// Yang, Kautz and Hatamizadeh, 2025: Gated Delta Networks.
#include <cmath>

#include <ATen/ATen.h>

#include "supervised/models/common.hpp"
#include "supervised/network/causal.hpp"
#include "supervised/network/layers.hpp"

namespace ml::supervised {
namespace {

at::Tensor unit_length(const at::Tensor& x) {
  return x * ((x * x).sum(-1, /*keepdim=*/true) + 1e-6).rsqrt();
}

Layer mixer(Blueprint& make, const GatedDeltaNet& model) {
  const int width = model.stack.width;
  const int heads = model.heads;
  const int keys = heads * model.key_width;
  const int mixed = (2 * keys) + width;
  const double query_scale = 1 / std::sqrt(model.key_width);
  const Norm norm(make, "norm", NormKind::kRms, width);
  const Dense project(make, "input", width, mixed + width + (2 * heads), kNoBias);
  const Layer convolve = short_convolution(make, mixed, /*has_bias=*/false);
  const SelectiveDecay decay(make, heads);
  const MatrixMemory scan(make, heads, model.key_width, width / heads);
  const Norm head_norm(make, "head_norm", NormKind::kRms, width / heads);
  const Dense join(make, "output", width, width, kNoBias);
  const Dropout drop(make, model.stack.dropout);

  return [=](const at::Tensor& input, const Pass& pass) {
    const auto parts =  // q, k and v; the output's gate; beta; the decay
        project(norm(input, pass), pass).split_with_sizes({mixed, width, heads, heads}, -1);
    const auto qk_v = convolve(parts[0], pass).split_with_sizes({2 * keys, width}, -1);
    const auto qk = unit_length(qk_v[0].unflatten(2, {2 * heads, -1})).chunk(2, 2);
    const at::Tensor y = scan({.q = qk[0] * query_scale,
                               .k = qk[1],
                               .v = qk_v[1].unflatten(2, {heads, -1}),
                               .g = decay.log_decay(decay.step_size(parts[3])),
                               .beta = parts[2].sigmoid()},
                              pass);
    return input + drop(join(head_norm(y, pass).flatten(2) * at::silu(parts[1]), pass), pass);
  };
}

}  // namespace

void declare(const ModelKeys& keys, GatedDeltaNet& model) {
  declare(keys, model.stack);
  keys.add("heads", model.heads,
           "The number of heads, each with a state of its own. Their values share the width.")
      .between(1, 64);
  keys.add("key_width", model.key_width, "The width of each head's queries and keys.")
      .between(1, kMaxKeyWidth);
}

Status build(Blueprint& make, const GatedDeltaNet& model) {
  ML_RETURN_IF_ERROR(check_heads(make, model.heads, model.stack.width));
  const auto add_block = [&](int) {
    make.add(mixer(make, model));
    const Norm norm(make, "norm", NormKind::kRms, model.stack.width);
    make.add(gated_mlp(make, model.stack, norm, 2 * model.stack.width, at::silu));
  };
  return add_stack(make, model.stack, add_block, NormKind::kRms);
}

}  // namespace ml::supervised
