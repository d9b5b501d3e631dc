#include "supervised/network/layers.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <ATen/ATen.h>

#include <ml/core/device/detail/precision.hpp>

namespace ml::supervised {
namespace {

constexpr double kNormEpsilon = 1e-5;

Sizes grouped(int groups, Sizes sizes) {
  if (groups > 0) sizes.insert(sizes.begin(), groups);
  return sizes;
}

}  // namespace

at::Tensor product(const at::Tensor& a, const at::Tensor& b, const Pass& pass) {
  if (pass.precision == Precision::kFp32) return a.matmul(b);
  const at::ScalarType type = scalar_type(pass.precision);
  return a.to(type).matmul(b.to(type)).to(a.scalar_type());
}

bool steps_on_host(const at::Tensor& x, const Pass& pass) {
  return pass.memory != nullptr && pass.precision == Precision::kFp32 && x.is_cpu() &&
         x.scalar_type() == at::kFloat && !x.requires_grad();
}

Dense::Dense(Blueprint& make, const std::string& name, std::int64_t inputs, std::int64_t outputs,
             DenseOptions options)
    : has_rows_last_(options.has_rows_last) {
  const Init init = uniform_init(options.gain / std::sqrt(static_cast<double>(inputs)));
  linear_.weight =
      make.parameter(name + ".weight", grouped(options.groups, {outputs, inputs}), init);
  if (options.bias) {
    linear_.bias = make.parameter(name + ".bias", grouped(options.groups, {outputs}),
                                  options.bias_starts_at_zero ? constant_init(0) : init);
  }
  // Its input, and its output on the way through an activation and a dropout.
  make.count_activations(
      static_cast<double>(std::max(options.groups, 1) * (inputs + (3 * outputs))));
}

at::Tensor Dense::operator()(const at::Tensor& x, const Pass& pass) const {
  const at::Tensor& weight = linear_.weight;
  if (weight.dim() == 2) return apply(linear_, x, pass.precision);
  if (has_rows_last_) {
    const at::Tensor y = product(weight, x, pass);
    return linear_.bias.defined() ? y.add_(linear_.bias.unsqueeze(2)) : y;
  }
  const at::Tensor by_group = x.reshape({-1, weight.size(0), weight.size(2)}).transpose(0, 1);
  Sizes sizes = x.sizes().vec();
  sizes.back() = weight.size(1);
  const at::Tensor y = product(by_group, weight.mT(), pass).transpose(0, 1).reshape(sizes);
  return linear_.bias.defined() ? y + linear_.bias : y;
}

void Dense::add_to(const float* x, float* y) const {
  const std::int64_t inputs = linear_.weight.size(-1);
  const std::int64_t in_group = linear_.weight.size(-2);
  const std::int64_t groups = linear_.weight.dim() == 3 ? linear_.weight.size(0) : 1;
  const auto* weights = linear_.weight.const_data_ptr<float>();
  const float* bias = linear_.bias.defined() ? linear_.bias.const_data_ptr<float>() : nullptr;
  for (std::int64_t group = 0; group < groups; ++group, x += inputs) {
    for (std::int64_t output = 0; output < in_group; ++output, weights += inputs) {
      *y++ += std::transform_reduce(x, x + inputs, weights, bias != nullptr ? *bias++ : 0.0F);
    }
  }
}

Norm::Norm(Blueprint& make, const std::string& name, NormKind kind, int width, int groups,
           double first_gain)
    : kind_(kind),
      gain_(make.parameter(name + ".gain", grouped(groups, {width}), constant_init(first_gain))) {
  make.count_activations(2.0 * width * std::max(groups, 1));
  if (kind == NormKind::kRms) return;
  bias_ = make.parameter(name + ".bias", grouped(groups, {width}), constant_init(0));
  if (kind != NormKind::kBatch) return;
  mean_ = make.statistic(name + ".mean", {width}, constant_init(0));
  variance_ = make.statistic(name + ".variance", {width}, constant_init(1));
}

at::Tensor Norm::operator()(const at::Tensor& x, const Pass& pass) const {
  const std::int64_t width = x.size(-1);
  if (kind_ == NormKind::kRms) return at::rms_norm(x, {width}, gain_, kNormEpsilon);
  if (kind_ == NormKind::kLayerRowsLast) {
    const at::Tensor centred = x - x.mean(1, /*keepdim=*/true);
    const at::Tensor scale = (centred.square().mean(1, /*keepdim=*/true) + kNormEpsilon).rsqrt();
    return at::addcmul(bias_.unsqueeze(2), centred * scale, gain_.unsqueeze(2));
  }
  if (gain_.dim() == 2) {
    return at::addcmul(bias_, at::layer_norm(x, {width}, {}, {}, kNormEpsilon), gain_);
  }
  if (kind_ == NormKind::kLayer) return at::layer_norm(x, {width}, gain_, bias_, kNormEpsilon);

  constexpr double kMomentum = 0.1;
  const at::Tensor rows = x.reshape({-1, width});
  const bool measures = pass.trains() && rows.size(0) > 1;
  const bool is_counted = measures && pass.is_recomputed;
  return std::get<0>(at::native_batch_norm(rows, gain_, bias_, is_counted ? at::Tensor() : mean_,
                                           is_counted ? at::Tensor() : variance_, measures,
                                           kMomentum, kNormEpsilon))
      .view(x.sizes());
}

at::Tensor split_heads(const at::Tensor& x, std::int64_t heads) {
  return x.unflatten(2, {heads, -1}).transpose(1, 2);
}

at::Tensor join_heads(const at::Tensor& x) { return x.transpose(1, 2).flatten(2); }

at::Tensor attention_weights(const at::Tensor& q, const at::Tensor& k, bool is_causal,
                             const Pass& pass) {
  const at::Tensor scores = product(q / std::sqrt(static_cast<double>(q.size(-1))), k.mT(), pass);
  if (!is_causal) return scores.softmax(-1);
  const at::Tensor hidden = at::full({q.size(-2), k.size(-2)}, -INFINITY, scores.options());
  return (scores + hidden.triu(k.size(-2) - q.size(-2) + 1)).softmax(-1);
}

}  // namespace ml::supervised
