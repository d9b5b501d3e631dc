// Beck et al., 2024: xLSTM: Extended Long Short-Term Memory.
#include <cmath>

#include <ATen/ATen.h>

#include "supervised/models/common.hpp"
#include "supervised/models/xlstm_cells.hpp"

namespace ml::supervised {
namespace {

constexpr int kXlstmExpansion = 2;

at::Tensor forget_bias(Blueprint& make, Sizes sizes) {
  return make.parameter("forget_bias", std::move(sizes), [](const at::Tensor& unit) {
    return at::linspace(3, 6, unit.numel()).view_as(unit);
  });
}

// The cell works inside the up-projection.
Layer matrix_block(Blueprint& make, const Xlstm& model) {
  const int width = model.stack.width;
  const int heads = model.heads;
  const int inner = kXlstmExpansion * width;
  const int each = inner / heads;
  const DenseOptions by_head = {.bias = false, .groups = heads};
  const Norm norm(make, "norm", NormKind::kLayer, width);
  const Dense up(make, "up", width, 2 * inner, kNoBias);
  const Layer convolve = short_convolution(make, inner, /*has_bias=*/true);
  const Dense query_and_key(make, "qk", each, 2 * each, by_head);
  const Dense value(make, "v", each, each, by_head);
  const Dense gates(make, "gates", 3 * inner, 2 * heads, {.gain = 0.1});
  const at::Tensor bias = forget_bias(make, {heads});
  const MatrixCell cell(make, heads, each);
  const Norm head_norm(make, "head_norm", NormKind::kLayer, each, heads);
  const at::Tensor skip = make.parameter("skip", {inner}, constant_init(1));
  const Dense down(make, "down", inner, width, kNoBias);
  const Dropout drop(make, model.stack.dropout);

  return [=](const at::Tensor& input, const Pass& pass) {
    const auto x_z = up(norm(input, pass), pass).chunk(2, -1);
    const at::Tensor convolved = convolve(x_z[0], pass);
    const at::Tensor qk = query_and_key(convolved.unflatten(2, {heads, each}), pass);
    const at::Tensor v = value(x_z[0].unflatten(2, {heads, each}), pass);
    const auto q_k = qk.chunk(2, -1);
    const auto i_f = gates(at::cat({qk, v}, 3).flatten(2), pass).chunk(2, -1);
    const at::Tensor h = cell(q_k[0], q_k[1] / std::sqrt(each), v, i_f[0], i_f[1] + bias, pass);
    const at::Tensor y = at::addcmul(head_norm(h, pass).flatten(2), skip, convolved);
    return input + drop(down(y * at::silu(x_z[1]), pass), pass);
  };
}

// The up-projection follows the cell.
Layer scalar_block(Blueprint& make, const Xlstm& model) {
  const int width = model.stack.width;
  const int heads = model.heads;
  const int each = width / heads;
  const Norm norm(make, "norm", NormKind::kLayer, width);
  const Layer convolve = short_convolution(make, width, /*has_bias=*/true);
  const Dense input_and_forget(make, "if", each, 2 * each, {.groups = heads});
  const Dense cell_and_output(make, "zo", each, 2 * each, {.groups = heads});
  const at::Tensor bias = forget_bias(make, {heads, each});
  const ScalarCell cell(make, heads, each);
  const Norm head_norm(make, "head_norm", NormKind::kLayer, each, heads);
  const Dropout drop(make, model.stack.dropout);
  const Norm mlp_norm(make, "mlp_norm", NormKind::kLayer, width);
  const auto gelu = [](const at::Tensor& x) { return at::gelu(x); };
  const Layer mlp = gated_mlp(make, model.stack, mlp_norm, ceil_div(4 * width, 3), gelu);

  return [=](const at::Tensor& input, const Pass& pass) {
    const at::Tensor x = norm(input, pass);
    const auto i_f =
        input_and_forget(convolve(x, pass).unflatten(2, {heads, each}), pass).chunk(2, -1);
    const at::Tensor zo = cell_and_output(x.unflatten(2, {heads, each}), pass);
    const at::Tensor h = cell(at::cat({i_f[0], i_f[1] + bias, zo}, 3), pass);
    return mlp(input + drop(head_norm(h, pass).flatten(2), pass), pass);
  };
}

}  // namespace

void declare(const ModelKeys& keys, Xlstm& model) {
  declare(keys, model.stack);
  keys.add("heads", model.heads, "The number of heads in both cells, which share the width.")
      .between(1, 64);
}

Status build(Blueprint& make, const Xlstm& model) {
  const int width = model.stack.width;
  ML_RETURN_IF_ERROR(check_heads(make, model.heads, width));
  if (width < 2 * model.heads || kXlstmExpansion * width > kMaxKeyWidth * model.heads) {
    return error(ErrorKind::kConfiguration, "xlstm.width / xlstm.heads is ", width / model.heads,
                 ", and must be from 2 to ", kMaxKeyWidth / kXlstmExpansion);
  }
  const auto add_block = [&](int layer) {
    make.add((layer % 2 == 0 ? matrix_block : scalar_block)(make, model));
  };
  return add_stack(make, model.stack, add_block, NormKind::kLayer);
}

}  // namespace ml::supervised
