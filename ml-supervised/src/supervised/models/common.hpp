#pragma once

#include <functional>
#include <optional>

#include "supervised/models/models.hpp"
#include "supervised/network/layers.hpp"

// What the models share: how windows get in and forecasts out, and stacks of blocks between.
namespace ml::supervised {

inline constexpr int kMaxWidth = 4096;

// For a model that forecasts a column from its past: adds a layer that gives [batch, columns,
// lookback]. Where the targets are not the inputs, the columns are learned mixtures of the inputs.
// Returns their number.
int add_columns(Blueprint& make);

// The last layer of such a model, from [batch * columns, inputs] in any shape. The forecasts of
// mixtures are added up.
void add_column_head(Blueprint& make, int columns, std::int64_t inputs);

// What each column gives for one step ahead, and all columns' outputs as forecasts.
int step_outputs(const ForecastShape& shape);
at::Tensor as_forecasts(const at::Tensor& outputs, int columns, const ForecastShape& shape);

// [batch * columns, count, width]: rows as they are, or each column by itself in patches.
struct Tokens {
  int columns = 1;
  int count = 0;
  int width = 0;
  int rows = 1;  // in each
};

// A patch that is left open cuts a look-back of up to 96 rows into `usual_count`.
Result<Tokens> add_tokens(Blueprint& make, const Stack& stack, int usual_count);

// A whole model: tokens, an embedding, what `add_block` adds for each of the stack's layers, a last
// norm if one is given, and the head.
Status add_stack(Blueprint& make, const Stack& stack, const std::function<void(int)>& add_block,
                 std::optional<NormKind> last_norm = {});

// x + dropout(down(activation(a) * b)), with a and b the halves of up(norm(x)) (Shazeer, 2020).
Layer gated_mlp(Blueprint& make, const Stack& stack, const Norm& norm, int hidden,
                at::Tensor (*activation)(const at::Tensor&));

// The layers of a transformer's encoder, which normalise after each residual sum.
Status add_encoder(Blueprint& make, const Encoder& encoder, std::int64_t sequence, NormKind kind);

// That `heads` divides `width`.
Status check_heads(const Blueprint& make, int heads, int width);

void declare(const ModelKeys& keys, Stack& stack);
void declare(const ModelKeys& keys, Encoder& encoder);

}  // namespace ml::supervised
