#include "supervised/models/common.hpp"

#include <algorithm>

#include <ATen/ATen.h>

namespace ml::supervised {
namespace {

constexpr int kMixtures = 4;
constexpr int kUsualLookback = 96;
constexpr int kStackTokens = 6;

void declare_sizes(const ModelKeys& keys, int& width, int& layers, float& dropout) {
  keys.add("width", width, "The width of a token's embedding.").between(2, kMaxWidth);
  keys.add("layers", layers, "How many blocks are stacked.").between(1, 16);
  keys.add("dropout", dropout, "The share of activations that training drops.").between(0, 0.9);
}

}  // namespace

int add_columns(Blueprint& make) {
  const ForecastShape& shape = make.shape;
  if (shape.forecasts_inputs) {
    make.add([](const at::Tensor& x, const Pass&) { return x.mT().contiguous(); });
    make.tokens = shape.inputs;
    return shape.inputs;
  }
  make.tokens = shape.lookback;
  make.add([mix = Dense(make, "mix", shape.inputs, kMixtures, kNoBias)](
               const at::Tensor& x, const Pass& pass) { return mix(x, pass).mT().contiguous(); });
  make.tokens = kMixtures;
  return kMixtures;
}

int step_outputs(const ForecastShape& shape) {
  return shape.outputs() * (shape.forecasts_inputs ? 1 : shape.targets);
}

at::Tensor as_forecasts(const at::Tensor& outputs, int columns, const ForecastShape& shape) {
  if (shape.forecasts_inputs) {
    return outputs.reshape({-1, 1, columns, shape.horizon, shape.outputs()}).transpose(2, 3);
  }
  return outputs.reshape({-1, columns, shape.horizon, shape.targets, shape.outputs()})
      .sum(1, /*keepdim=*/true);
}

void add_column_head(Blueprint& make, int columns, std::int64_t inputs) {
  make.tokens = columns;
  const Dense head(make, "head", inputs, make.shape.horizon * step_outputs(make.shape), kHead);
  make.add([=, shape = make.shape](const at::Tensor& x, const Pass& pass) {
    return as_forecasts(head(x.reshape({-1, inputs}), pass), columns, shape);
  });
}

Result<Tokens> add_tokens(Blueprint& make, const Stack& stack, int usual_count) {
  const ForecastShape& shape = make.shape;
  if (!shape.forecasts_inputs) {
    if (stack.patch.value_or(1) != 1) {
      return error(ErrorKind::kConfiguration, make.model,
                   ".patch is for a table; each bar is a token");
    }
    make.tokens = shape.lookback;
    return Tokens{.count = shape.lookback, .width = shape.inputs};
  }
  const int patch =
      stack.patch.value_or(ceil_div(std::min(shape.lookback, kUsualLookback), usual_count));
  if (patch > shape.lookback) {
    return error(ErrorKind::kConfiguration, make.model, ".patch is ", patch,
                 ", which is longer than forecast.lookback, ", shape.lookback);
  }
  const int count = ceil_div(shape.lookback, patch);
  make.add([=, missing = (count * patch) - shape.lookback](const at::Tensor& x, const Pass&) {
    const at::Tensor first = x.narrow(1, 0, 1).expand({-1, missing, -1});
    return at::cat({first, x}, 1).mT().reshape({-1, count, patch});
  });
  make.tokens = std::int64_t{shape.inputs} * count;
  return Tokens{.columns = shape.inputs, .count = count, .width = patch, .rows = patch};
}

Status add_stack(Blueprint& make, const Stack& stack, const std::function<void(int)>& add_block,
                 std::optional<NormKind> last_norm) {
  ML_ASSIGN_OR_RETURN(const Tokens tokens, add_tokens(make, stack, kStackTokens));
  make.add(Dense(make, "embedding", tokens.width, stack.width));
  for (int layer = 0; layer < stack.layers; ++layer) add_block(layer);
  if (last_norm) make.add(Norm(make, "norm", *last_norm, stack.width));
  make.add(Dropout(make, stack.dropout));
  if (!make.is_recurrent) {
    add_column_head(make, tokens.columns, std::int64_t{tokens.count} * stack.width);
    return ok();
  }
  const Dense head(make, "head", stack.width, make.shape.horizon * step_outputs(make.shape), kHead);
  make.add([head, shape = make.shape](const at::Tensor& x, const Pass& pass) {
    return head(x, pass).unflatten(2, {shape.horizon, shape.targets, shape.outputs()});
  });
  return ok();
}

Layer gated_mlp(Blueprint& make, const Stack& stack, const Norm& norm, int hidden,
                at::Tensor (*activation)(const at::Tensor&)) {
  const Dense up(make, "up", stack.width, 2 * hidden, kNoBias);
  const Dense down(make, "down", hidden, stack.width, kNoBias);
  const Dropout drop(make, stack.dropout);
  return [=](const at::Tensor& x, const Pass& pass) {
    const auto halves = up(norm(x, pass), pass).chunk(2, -1);
    return x + drop(down(activation(halves[0]) * halves[1], pass), pass);
  };
}

Status add_encoder(Blueprint& make, const Encoder& encoder, std::int64_t sequence, NormKind kind) {
  const auto [width, layers, heads, hidden, dropout] = encoder;
  ML_RETURN_IF_ERROR(check_heads(make, heads, width));
  for (int layer = 0; layer < layers; ++layer) {
    const Dense project(make, "qkv", width, 3 * width);
    const Dense join(make, "output", width, width);
    const Dropout drop(make, dropout);
    const Norm norm(make, "norm", kind, width);
    make.count_activations(3.0 * heads * static_cast<double>(sequence));
    make.add([=, count = heads](const at::Tensor& x, const Pass& pass) {
      const auto qkv = split_heads(project(x, pass), 3 * count).chunk(3, 1);
      const at::Tensor weights = attention_weights(qkv[0], qkv[1], /*is_causal=*/false, pass);
      return norm(x + drop(join(join_heads(product(weights, qkv[2], pass)), pass), pass), pass);
    });

    const Dense up(make, "up", width, hidden);
    const Dense down(make, "down", hidden, width);
    const Dropout drop_hidden(make, dropout);
    const Dropout drop_output(make, dropout);
    const Norm last_norm(make, "norm", kind, width);
    make.add([=](const at::Tensor& x, const Pass& pass) {
      const at::Tensor inner = drop_hidden(at::gelu(up(x, pass)), pass);
      return last_norm(x + drop_output(down(inner, pass), pass), pass);
    });
  }
  return ok();
}

Status check_heads(const Blueprint& make, int heads, int width) {
  if (width % heads == 0) return ok();
  return error(ErrorKind::kConfiguration, make.model, ".width, ", width, ", must be a multiple of ",
               make.model, ".heads, ", heads);
}

void declare(const ModelKeys& keys, Stack& stack) {
  declare_sizes(keys, stack.width, stack.layers, stack.dropout);
  keys.add("patch", stack.patch,
           "The rows of a table's column that make a token. `auto` is 16 (24 for `tft`), and less "
           "for a look-back under 96.")
      .between(1, kMaxWidth);
}

void declare(const ModelKeys& keys, Encoder& encoder) {
  declare_sizes(keys, encoder.width, encoder.layers, encoder.dropout);
  keys.add("heads", encoder.heads, "The number of attention heads, which share the width.")
      .between(1, 64);
  keys.add("hidden", encoder.hidden, "The width inside the feed-forward layers.")
      .between(1, 4 * kMaxWidth);
}

}  // namespace ml::supervised
