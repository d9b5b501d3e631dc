// Liu et al., 2024: iTransformer. A token is a column's whole window, so attention runs across the
// columns, and has no positions.
#include "supervised/models/common.hpp"
#include "supervised/network/layers.hpp"

namespace ml::supervised {

void declare(const ModelKeys& keys, ITransformer& model) { declare(keys, model.encoder); }

Status build(Blueprint& make, const ITransformer& model) {
  const int columns = add_columns(make);
  const int width = model.encoder.width;
  make.add(Dense(make, "embedding", make.shape.lookback, width));
  make.add(Dropout(make, model.encoder.dropout));
  ML_RETURN_IF_ERROR(add_encoder(make, model.encoder, columns, NormKind::kLayer));
  make.add(Norm(make, "norm", NormKind::kLayer, width));
  add_column_head(make, columns, width);
  return ok();
}

}  // namespace ml::supervised
