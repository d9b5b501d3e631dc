#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <ml/base/market/backtest/strategy.hpp>
#include <ml/base/market/portfolio/panel.hpp>
#include <ml/core/inference/device_strategy.hpp>

namespace ml {

struct Forecasts;

struct ModelMetadata {
  std::string name;  // of its catalog entry
  int observation_size = 0;
  std::int64_t parameters = 0;
  std::int64_t trained_steps = 0;
};

// What a model must know of a market in order to trade it.
struct TradingTerms {
  MarketFit fit;
  double cost_margin = 1;  // a trade must be expected to earn this many times its cost

  int features() const { return static_cast<int>(fit.normalizer.mean.size()); }
};

struct SpanStrategy {
  Strategy strategy;
  std::shared_ptr<const Forecasts> forecasts;  // on which it trades, if it makes any
};

// Something that has learned. What it hands out outlasts it, and threads may ask at once.
class Model {
 public:
  virtual ~Model() = default;

  virtual ModelMetadata metadata() const = 0;

  // Those of an ensemble, which last as long as it does. Any other model is its own one member.
  virtual std::vector<const Model*> members() const { return {this}; }

  // A shape error where the model was trained on other inputs or actions.
  virtual Result<Strategy> strategy(const TradingTerms& terms) const = 0;

  // The same for backtests of one span, for which a model may do its work beforehand.
  virtual Result<SpanStrategy> strategy_over(const Panel& panel, Span /*span*/,
                                             double cost_margin) const {
    ML_ASSIGN_OR_RETURN(Strategy own, strategy({panel.fit(), cost_margin}));
    return SpanStrategy{std::move(own)};
  }

  // The same for the InferenceEngine. `precision` is that of the products, and is not kAuto.
  virtual Result<std::unique_ptr<DeviceStrategy>> on_device(Device device, int instruments,
                                                            Precision precision) const = 0;
};

// For a task that scores more than a strategy, and must know that a checkpoint is of its own kind.
template <class Kind>
Result<const Kind*> expect_model(const Model& model) {
  if (const auto* own = dynamic_cast<const Kind*>(&model)) return own;
  return error(ErrorKind::kCheckpoint, "the model '", model.metadata().name,
               "' was trained on another kind of task");
}

}  // namespace ml
