// Nie et al., 2023: A Time Series is Worth 64 Words.
#include <ATen/ATen.h>

#include "supervised/models/common.hpp"
#include "supervised/network/layers.hpp"

namespace ml::supervised {

void declare(const ModelKeys& keys, PatchTst& model) {
  declare(keys, model.encoder);
  keys.add("patch", model.patch, "The rows of a column that make a token.").between(1, kMaxWidth);
  keys.add("stride", model.stride, "The rows from one patch to the next.").between(1, kMaxWidth);
}

Status build(Blueprint& make, const PatchTst& model) {
  const int lookback = make.shape.lookback;
  if (model.patch > lookback || model.stride > model.patch) {
    return error(ErrorKind::kConfiguration, "patchtst.stride, patchtst.patch and forecast.lookback",
                 " are ", model.stride, ", ", model.patch, " and ", lookback,
                 ", and none may be longer than the next");
  }
  const int columns = add_columns(make);
  const int patches = ((lookback - model.patch) / model.stride) + 2;
  const int width = model.encoder.width;
  make.tokens = std::int64_t{columns} * patches;

  const Dense embed(make, "embedding", model.patch, width);
  const at::Tensor position = make.parameter("position", {patches, width}, uniform_init(0.02));
  const Dropout drop(make, model.encoder.dropout);
  make.add([=](const at::Tensor& x, const Pass& pass) {
    const at::Tensor last = x.narrow(2, lookback - 1, 1).expand({-1, -1, model.stride});
    const at::Tensor cut = at::cat({x, last}, 2).flatten(0, 1).unfold(1, model.patch, model.stride);
    return drop(embed(cut, pass) + position, pass);
  });
  ML_RETURN_IF_ERROR(add_encoder(make, model.encoder, patches, NormKind::kBatch));
  add_column_head(make, columns, std::int64_t{patches} * width);
  return ok();
}

}  // namespace ml::supervised
