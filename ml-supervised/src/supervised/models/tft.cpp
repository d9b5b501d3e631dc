// Lim et al., 2021: Temporal Fusion Transformers for Interpretable Multi-horizon Time Series
// Forecasting. The static input is which column a series is, the observed inputs are the numbers of
// a token, and the known input is its place in time.
#include <ATen/ATen.h>

#include "supervised/models/common.hpp"
#include "supervised/models/tft_layers.hpp"

namespace ml::supervised {
namespace {

constexpr int kUsualTokens = 4;

// The first gain of the variables' weights, and of what does not depend on the data. At full size
// they drown the little of the past that reaches the decoder at first, and training stalls at the
// mean.
constexpr double kSmallGain = 0.1;

// [1, count, 1]
at::Tensor times(std::int64_t count, const at::Tensor& like) {
  return at::linspace(-1, 1, count, like.options()).view({1, count, 1});
}

// The slices of the last dimension that lie between the rising indices `dropped`.
std::vector<at::Tensor> columns_between(const at::Tensor& x, const std::vector<int>& dropped) {
  std::vector<at::Tensor> slices;
  int begin = 0;
  for (const int column : dropped) {
    if (column > begin) slices.push_back(x.slice(-1, begin, column));
    begin = column + 1;
  }
  if (begin < x.size(-1)) slices.push_back(x.slice(-1, begin));
  return slices;
}

class TftBuilder {
 public:
  TftBuilder(Blueprint& make, const Tft& model, Tokens tokens)
      : make_(make),
        model_(model),
        width_(model.stack.width),
        tokens_(tokens),
        ahead_(ceil_div(make.shape.horizon, tokens.rows)),
        identity_(make.parameter("identity", {tokens.columns, 1, width_}, uniform_init(1))) {}

  // [series, tokens, variables] to [series, tokens, width].
  Layer variable_selection() {
    const std::vector<int> dropped =
        model_.drop_zero_inputs ? make_.zero_inputs : std::vector<int>();
    const int variables = tokens_.width - static_cast<int>(dropped.size()) + 1;
    const at::Tensor slope =
        make_.parameter("embedding.weight", {variables, width_}, uniform_init(1));
    const at::Tensor offset =
        make_.parameter("embedding.bias", {variables, width_}, uniform_init(0.5));
    const Layer context = static_context("selection_context");
    const GatedResidual weigh = residual("selection", {.hidden = width_,
                                                       .inputs = variables * width_,
                                                       .outputs = variables,
                                                       .has_context = true,
                                                       .gain = kSmallGain});
    const GatedResidual each = residual("variables", {.hidden = width_, .groups = variables});
    return [=](const at::Tensor& x, const Pass& pass) {
      std::vector<at::Tensor> kept = columns_between(x, dropped);
      kept.push_back(times(x.size(1), x).expand({x.size(0), -1, -1}));
      const at::Tensor values = at::cat(kept, 2).flatten(0, 1).t().contiguous().unsqueeze(1);
      // [variables, width, series * tokens]
      const at::Tensor embedded = at::addcmul(offset.unsqueeze(2), values, slope.unsqueeze(2));
      const auto by_token = [&](const at::Tensor& rows_last) {
        return rows_last.t().unflatten(0, {x.size(0), x.size(1)});
      };
      const at::Tensor weights =
          weigh(by_token(embedded.flatten(0, 1)), pass, context(x, pass)).softmax(-1);
      const at::Tensor shares = weights.flatten(0, 1).t().contiguous().unsqueeze(1);
      return by_token((each(embedded, pass) * shares).sum(0)).contiguous();
    };
  }

  // Appends the future's tokens.
  Layer known_future() {
    const Dense embed(make_, "embedding", 1, width_);
    const GatedResidual process = residual("future", {.hidden = width_, .gain = kSmallGain});

    return [=, ahead = ahead_](const at::Tensor& past, const Pass& pass) {
      const at::Tensor time = times(ahead, past);
      return at::cat({past, process(embed(time, pass), pass).expand({past.size(0), -1, -1})}, 1);
    };
  }

  Layer encoder_and_decoder() {
    const Layer first_c = static_context("cell_context");
    const Layer first_h = static_context("hidden_context");
    const Lstm encoder(make_, "encoder", width_);
    const Lstm decoder(make_, "decoder", width_);
    const GatedSkip gate(make_, "skip", width_, width_, model_.stack.dropout);
    return [=, lengths = Sizes{tokens_.count, ahead_}](const at::Tensor& x, const Pass& pass) {
      const auto past_future = x.split_with_sizes(lengths, 1);
      Lstm::Cell cell{first_c(x, pass).squeeze(1), first_h(x, pass).squeeze(1)};
      const at::Tensor encoded = encoder(past_future[0], cell, pass);
      return gate(at::cat({encoded, decoder(past_future[1], cell, pass)}, 1), x, pass);
    };
  }

  // Gives the future's tokens. The heads share their values, and their weights are averaged.
  Layer temporal_fusion() {
    const int heads = model_.heads;
    const Layer context = static_context("enrichment_context");
    const GatedResidual enrich = residual("enrichment", {.hidden = width_, .has_context = true});
    const Dense query(make_, "query", width_, width_, kUnitGainNoBias);
    const Dense key(make_, "key", width_, width_, kUnitGainNoBias);
    const Dense value(make_, "value", width_, width_ / heads, kUnitGainNoBias);
    const Dense join(make_, "output", width_ / heads, width_, kUnitGainNoBias);
    const GatedSkip attention_gate(make_, "attention", width_, width_, model_.stack.dropout);
    const GatedResidual feed_forward = residual("feed_forward", {width_});
    const GatedSkip last_gate(make_, "skip", width_, width_, 0);
    make_.count_activations(3.0 * heads * ahead_);
    return [=, past = tokens_.count](const at::Tensor& x, const Pass& pass) {
      const at::Tensor enriched = enrich(x, pass, context(x, pass));
      const at::Tensor future = enriched.slice(1, past);
      const at::Tensor weights =
          attention_weights(split_heads(query(future, pass), heads),
                            split_heads(key(enriched, pass), heads), /*is_causal=*/true, pass);
      const at::Tensor attended = join(product(weights.mean(1), value(enriched, pass), pass), pass);
      return last_gate(feed_forward(attention_gate(attended, future, pass), pass), x.slice(1, past),
                       pass);
    };
  }

  Layer head() {
    const int outputs = step_outputs(make_.shape);
    const Dense project(make_, "head", width_, tokens_.rows * outputs, kHead);
    return [=, shape = make_.shape, columns = tokens_.columns](const at::Tensor& x,
                                                               const Pass& pass) {
      const at::Tensor steps = project(x, pass).flatten(1).narrow(1, 0, shape.horizon * outputs);
      return as_forecasts(steps, columns, shape);
    };
  }

  int ahead() const { return ahead_; }

 private:
  GatedResidual residual(const std::string& name, GatedResidual::Form form) {
    return {make_, name, form, model_.stack.dropout};
  }

  // Gives [series, 1, width] for as many series as its input has.
  Layer static_context(const std::string& name) {
    return [encode = residual(name, {.hidden = width_, .gain = kSmallGain}), identity = identity_](
               const at::Tensor& x, const Pass& pass) {
      return encode(identity, pass).repeat({x.size(0) / identity.size(0), 1, 1});
    };
  }

  Blueprint& make_;
  Tft model_;
  int width_;
  Tokens tokens_;
  int ahead_;  // tokens in the horizon
  at::Tensor identity_;
};

}  // namespace

void declare(const ModelKeys& keys, Tft& model) {
  declare(keys, model.stack);
  keys.add("heads", model.heads, "The number of attention heads, which share the width.")
      .between(1, 64);
  keys.add("drop_zero_inputs", model.drop_zero_inputs,
           "On bars, an input that is zero in all training rows is no variable of the model. The "
           "features that screening hides are such inputs.");
}

Status build(Blueprint& make, const Tft& model) {
  ML_RETURN_IF_ERROR(check_heads(make, model.heads, model.stack.width));
  ML_ASSIGN_OR_RETURN(const Tokens tokens, add_tokens(make, model.stack, kUsualTokens));
  TftBuilder tft(make, model, tokens);
  make.add(tft.variable_selection());
  make.tokens = std::int64_t{tokens.columns} * (tokens.count + tft.ahead());
  make.add(tft.known_future());
  for (int layer = 0; layer < model.stack.layers; ++layer) make.add(tft.encoder_and_decoder());
  make.add(tft.temporal_fusion());
  make.add(tft.head());
  return ok();
}

}  // namespace ml::supervised
