#include <ml/infra/deploy/advisers.hpp>

#include <utility>

#include <ATen/ATen.h>

#include <ml/base/detail/forecast_rule.hpp>
#include <ml/core/training/forecast.hpp>

#include "infra/deploy/forecast_advice.hpp"
#include "infra/deploy/models.hpp"
#include "infra/forecasts/trading.hpp"

namespace ml {
namespace {

class ForecastAdviser final : public runtime::Adviser {
 public:
  ForecastAdviser(std::shared_ptr<const Model> model, const runtime::Bundle& bundle)
      : owner_(std::move(model)),
        model_(as_forecaster(*owner_)),
        deviation_(bundle.fit.return_deviation),
        cost_margin_(bundle.cost_margin) {}

  std::unique_ptr<Adviser> clone() const override {
    auto copy = std::make_unique<ForecastAdviser>(*this);
    for (at::Tensor& tensor : copy->state_) tensor = tensor.clone();
    return copy;
  }

  int memory() const override { return model_->shape().lookback - 1; }
  void forget() override { state_ = model_->start(1); }
  void recall(std::span<const float> observation) override { total_for(observation); }

  Advice advise(const Situation& situation) override {
    const double total = total_for(situation.observation);
    if (!std::isfinite(total)) return {.gain = NAN};
    const int bars = model_->shape().horizon;
    const Exposure exposure = exposure_for({total * deviation_, bars}, cost_margin_, situation);
    return {.action = situation.route(exposure),
            .confidence = sign_confidence(static_cast<float>(total), bars),
            .gain = static_cast<float>(total * share_of(exposure))};
  }

 private:
  // Over the horizon, in deviations of a bar's return.
  double total_for(std::span<const float> observation) {
    const ForecastShape& shape = model_->shape();
    const at::Tensor row = at::empty({1, 1, shape.inputs});
    write_forecaster_inputs(observation.data(), shape.inputs, row.data_ptr<float>());
    const Result<at::Tensor> made = model_->advance(row, state_);
    return made.ok() ? made->select(-1, shape.point()).sum(at::kDouble).item<double>() : NAN;
  }

  std::shared_ptr<const Model> owner_;
  const Forecaster* model_;
  double deviation_;
  double cost_margin_;
  ForecastState state_;
};

}  // namespace

Result<std::unique_ptr<Model>> model_in(const runtime::Bundle& bundle, const Catalog& catalog) {
  if (bundle.is_agent()) {
    ML_RETURN_IF_ERROR(runtime::agent_adviser(bundle).status());
    return load_agent(bundle.weights);
  }
  ML_ASSIGN_OR_RETURN(std::unique_ptr<Model> model, catalog.load(bundle.weights));
  const Forecaster* forecaster = as_forecaster(*model);
  if (forecaster != nullptr && forecaster->shape().inputs == bundle.features() &&
      forecaster->shape().targets == 1) {
    return model;
  }
  return error(ErrorKind::kCheckpoint, "the bundle's model does not forecast returns from its ",
               bundle.features(), " features");
}

runtime::AdviserFactory advisers_from(Catalog catalog) {
  return [catalog = std::move(catalog)](
             const runtime::Bundle& bundle) -> Result<std::unique_ptr<runtime::Adviser>> {
    if (bundle.is_agent()) return runtime::agent_adviser(bundle);
    ML_ASSIGN_OR_RETURN(std::unique_ptr<Model> model, model_in(bundle, catalog));
    return std::make_unique<ForecastAdviser>(std::move(model), bundle);
  };
}

}  // namespace ml
