#include <ml/supervised/options.hpp>

#include "supervised/models/models.hpp"

namespace ml::supervised {

const Description& describe(const Architecture& model) {
  return std::visit(
      []<class Model>(const Model&) -> const Description& { return Model::kDescription; }, model);
}

void declare(OptionSet& set, Options& options) {
  constexpr int kMaxRows = 16384;
  set.add("forecast.lookback", options.lookback,
          "The rows in a window. `auto` is 96 on a table and 64 on bars (16 for `tft`), and less "
          "for short data.")
      .between(2, kMaxRows);
  set.add("forecast.horizon", options.horizon,
          "How many rows ahead are forecast. `auto` is 96 on a table and 8 on bars, and less for "
          "short data.")
      .between(1, kMaxRows);
  set.add("forecast.burn_in", options.burn_in,
          "The first rows of a window, which only fill a recurrent model's state on bars. `auto` "
          "is a quarter.")
      .between(0, kMaxRows);
  set.add("forecast.instance_norm", options.instance_norm, {"auto", "on", "off"},
          "Standardises each window of a table by itself, and scales the forecast back. `auto` "
          "does, except for `dlinear`.");
  set.add("forecast.skip_gain", options.skip_gain,
          "On bars, a linear layer forecasts from the last bar alone, and the architecture adds to "
          "its point "
          "forecast. This multiplies that layer, and so its learning rate: `auto` makes that "
          "0.003, and 0 "
          "leaves it out.")
      .between(0, 1e6);
  set.add("forecast.loss", options.loss, {"auto", "mse", "huber", "quantile"},
          "The loss for training and for early stopping. `auto` is `quantile` on bars and "
          "for `tft`, and else `mse`.");
  set.add("forecast.huber_delta", options.huber_delta,
          "The error, in standard deviations, from which Huber's loss grows linearly.")
      .between(1e-6, 1e6);
  set.add("forecast.percentiles", options.percentiles,
          "The percentiles that the quantile loss forecasts. The median is the point forecast.")
      .between(1, 99);
  set.add("forecast.batch", options.batch,
          "The batch size, in windows. `auto` is 32. On bars it is 8 for `gated-deltanet`, and 128 "
          "for a model that is not recurrent. On a GPU a long series gets up to 512, unless you "
          "set the steps or the accumulation.")
      .between(1, 1 << 16);
  set.add(
         "forecast.accumulation", options.accumulation,
         "The parts in which a batch goes through the network. `auto` is 1 unless memory is short.")
      .between(1, 64);
  set.add("forecast.recompute", options.recompute,
          "Activation checkpointing: keeps only each layer's input, and runs it again for the "
          "gradient. Long windows then take less memory.");

  const std::string_view name = describe(options.model).name;
  std::visit([&](auto& model) { declare(ModelKeys{set, name}, model); }, options.model);
  declare(set, name, options.optimizer);
}

}  // namespace ml::supervised
