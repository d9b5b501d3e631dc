#include <ml/core/models/ensemble.hpp>

#include <algorithm>
#include <utility>

#include <ATen/ATen.h>

#include <ml/base/market/backtest/ensemble.hpp>
#include <ml/base/storage/members.hpp>
#include <ml/core/models/forecaster.hpp>

namespace ml {
namespace {

// What both kinds of ensemble share. `Kind` is Model or Forecaster.
template <class Kind>
class Members : public Kind {
 public:
  using List = std::vector<std::shared_ptr<const Kind>>;

  explicit Members(List list) : list_(std::move(list)) {}

  ModelMetadata metadata() const final {
    ModelMetadata all = list_.front()->metadata();
    all.parameters *= std::ssize(list_);
    return all;
  }

  std::vector<const Model*> members() const final {
    std::vector<const Model*> all(list_.size());
    std::ranges::transform(list_, all.begin(), [](const auto& member) { return member.get(); });
    return all;
  }

 protected:
  const List& list() const { return list_; }

 private:
  List list_;
};

class MeanOfExposures final : public Members<Model> {
 public:
  using Members::Members;

  Result<Strategy> strategy(const TradingTerms& terms) const override {
    std::vector<Strategy> all;
    for (const auto& member : list()) {
      ML_ASSIGN_OR_RETURN(all.emplace_back(), member->strategy(terms));
    }
    return mean_strategy(std::move(all));
  }

  Result<std::unique_ptr<DeviceStrategy>> on_device(Device device, int instruments,
                                                    Precision precision) const override {
    std::vector<std::unique_ptr<DeviceStrategy>> all;
    for (const auto& member : list()) {
      ML_ASSIGN_OR_RETURN(all.emplace_back(), member->on_device(device, instruments, precision));
    }
    return mean_device_strategy(std::move(all), device, instruments);
  }
};

// Its state is the members' states, one after another.
class MeanOfForecasts final : public Members<Forecaster> {
 public:
  using Members::Members;

  const ForecastShape& shape() const override { return list().front()->shape(); }
  bool is_recurrent() const override { return list().front()->is_recurrent(); }
  int windows_on_gpu() const override { return list().front()->windows_on_gpu(); }

  Result<std::unique_ptr<Forecaster>> to(Device device) const override {
    List moved;
    for (const auto& member : list()) {
      ML_ASSIGN_OR_RETURN(moved.emplace_back(), member->to(device));
    }
    return std::make_unique<MeanOfForecasts>(std::move(moved));
  }

  ForecastState start(int series) const override {
    ForecastState all;
    for (const auto& member : list())
      std::ranges::move(member->start(series), std::back_inserter(all));
    return all;
  }

  Result<at::Tensor> advance(const at::Tensor& rows, ForecastState& memory) const override {
    const std::int64_t slots = std::ssize(memory) / std::ssize(list());
    std::vector<at::Tensor> forecasts;
    for (const auto& member : list()) {
      const auto first = memory.begin() + (slots * std::ssize(forecasts));
      ForecastState own(first, first + slots);
      ML_ASSIGN_OR_RETURN(forecasts.emplace_back(), member->advance(rows, own));
    }
    return at::stack(forecasts).mean(0);
  }

  at::Tensor loss(const at::Tensor& forecasts, const at::Tensor& labels) const override {
    return list().front()->loss(forecasts, labels);
  }
};

}  // namespace

Result<std::unique_ptr<Model>> load_members(const Checkpoint& checkpoint, const ModelLoader& load) {
  if (!is_ensemble(checkpoint)) return load(checkpoint);
  ML_ASSIGN_OR_RETURN(const std::vector<Checkpoint> parts, members_of(checkpoint));
  Members<Model>::List models;
  Members<Forecaster>::List forecasters;
  for (const Checkpoint& part : parts) {
    ML_ASSIGN_OR_RETURN(const std::shared_ptr<const Model> model, load(part));
    if (!models.empty() &&
        model->metadata().observation_size != models.front()->metadata().observation_size) {
      return error(ErrorKind::kCheckpoint, "the members of the ensemble read different inputs");
    }
    models.push_back(model);
    if (auto forecaster = std::dynamic_pointer_cast<const Forecaster>(model))
      forecasters.push_back(std::move(forecaster));
  }
  if (forecasters.size() < models.size())
    return std::make_unique<MeanOfExposures>(std::move(models));
  return std::make_unique<MeanOfForecasts>(std::move(forecasters));
}

}  // namespace ml
