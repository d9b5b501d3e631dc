// A trained network behind the interface Forecaster, and its checkpoint.
#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include <ATen/ATen.h>
#include <c10/core/GradMode.h>

#include <ml/base/options.hpp>
#include <ml/core/device/guarded.hpp>
#include <ml/core/tensor/ops.hpp>
#include <ml/supervised/trainer.hpp>

#include "supervised/training/plan.hpp"

namespace ml::supervised {
namespace {

constexpr int kFormat = 1;

// 0.1.0 wrote none of these.
constexpr std::array kOptionalKeys = {"forecast.skip_gain", "forecaster.zero_inputs",
                                      "tft.drop_zero_inputs"};

struct Header {
  int format = kFormat;
  std::int64_t steps = 0;
  SeriesColumns columns;
  std::vector<int> zero_inputs;
  Options options;
};

void declare(OptionSet& set, Header& header) {
  set.add("forecaster.format", header.format, "").between(kFormat, kFormat);
  set.add("steps", header.steps, "").at_least(0);
  set.add("forecaster.inputs", header.columns.inputs, "");
  set.add("forecaster.targets", header.columns.targets, "");
  set.add("forecaster.zero_inputs", header.zero_inputs, "").at_least(0);
  supervised::declare(set, header.options);
}

class NetworkForecaster final : public Forecaster {
 public:
  NetworkForecaster(Plan plan, Network network, std::int64_t steps)
      : plan_(std::move(plan)), network_(std::move(network)), steps_(steps) {}

  ModelMetadata metadata() const override {
    return {std::string(describe(plan_.options.model).name), shape().inputs,
            network_.blueprint().parameter_count(), steps_};
  }
  const ForecastShape& shape() const override { return plan_.shape; }
  bool is_recurrent() const override { return plan_.is_recurrent; }
  int windows_on_gpu() const override { return plan_.windows_on_gpu(); }

  Result<std::unique_ptr<Forecaster>> to(Device device) const override {
    return guarded([&] { return load_forecaster(checkpoint_of(plan_, network_, steps_), device); });
  }

  ForecastState start(int series) const override {
    const at::Tensor like = at::empty({series}, network_.flat().options());
    ForecastState memory;
    std::ranges::transform(slots(), std::back_inserter(memory),
                           [&](const StateSlot& slot) { return slot.read(like, {}); });
    return memory;
  }

  Result<at::Tensor> advance(const at::Tensor& rows, ForecastState& memory) const override {
    ML_RETURN_IF_ERROR(check(rows, memory));
    return guarded([&]() -> Result<at::Tensor> {
      const c10::NoGradGuard no_gradients;
      const at::Tensor forecasts = is_recurrent() ? network_.forward(rows, {.memory = &memory})
                                                  : slide_window(rows, memory.front());
      // Quantiles that cross are put in order, which can only lower their loss.
      return shape().outputs() == 1 ? forecasts : std::get<0>(forecasts.sort(-1));
    });
  }

  at::Tensor loss(const at::Tensor& forecasts, const at::Tensor& labels) const override {
    return loss_of(plan_.options, forecasts, labels);
  }

 private:
  std::vector<StateSlot> slots() const {
    if (is_recurrent()) return network_.blueprint().slots;
    return {{0, {shape().lookback - 1, shape().inputs}}};
  }

  Status check(const at::Tensor& rows, const ForecastState& memory) const {
    const auto is_here = [this](const at::Tensor& tensor) {
      return tensor.defined() && tensor.dim() > 1 && tensor.scalar_type() == at::kFloat &&
             tensor.device() == network_.flat().device();
    };
    if (!is_here(rows) || rows.dim() != 3 || rows.size(2) != shape().inputs || rows.numel() == 0) {
      return error(ErrorKind::kShape, "the forecaster takes fp32 [series, rows, ", shape().inputs,
                   "] on ", network_.flat().device());
    }
    const auto fits = [&](const at::Tensor& tensor, const StateSlot& slot) {
      return is_here(tensor) && tensor.is_contiguous() && tensor.size(0) == rows.size(0) &&
             tensor.sizes().slice(1) == slot.sizes;
    };
    if (std::ranges::equal(memory, slots(), fits)) return ok();
    return error(ErrorKind::kShape, "the memory is not that of this forecaster's start(",
                 rows.size(0), ")");
  }

  at::Tensor slide_window(const at::Tensor& rows, const at::Tensor& history) const {
    const at::Tensor all = at::cat({history, rows}, 1);
    history.copy_(all.slice(1, rows.size(1)));
    const at::Tensor windows = all.unfold(1, shape().lookback, 1).mT().flatten(0, 1).contiguous();
    return network_.forward(windows, {}).squeeze(1).unflatten(0, {rows.size(0), -1});
  }

  Plan plan_;
  Network network_;
  std::int64_t steps_;
};

Result<Header> read_header(const Checkpoint& checkpoint) {
  const auto text = [&](const std::string& key) -> Result<std::string> {
    const auto stored = checkpoint.metadata.find(key);
    if (stored != checkpoint.metadata.end()) return stored->second;
    return error(ErrorKind::kCheckpoint, "it has no '", key, "'");
  };
  ML_ASSIGN_OR_RETURN(const std::string name, text("model"));
  for (const Architecture& model : architectures()) {
    if (describe(model).name != name) continue;
    Header header{.options = {.model = model, .skip_gain = 0}};
    OptionSet keys;
    declare(keys, header);
    for (const Option& key : keys) {
      const bool is_optional = std::ranges::count(kOptionalKeys, key.key()) > 0;
      if (is_optional && !checkpoint.metadata.contains(key.key())) continue;
      ML_ASSIGN_OR_RETURN(const std::string value, text(key.key()));
      ML_RETURN_IF_ERROR(keys.set(key.key(), value));
    }
    return header;
  }
  return error(ErrorKind::kCheckpoint, "'", name, "' is not one");
}

Status check_tensors(const std::vector<Blueprint::Entry>& entries, const Checkpoint& checkpoint) {
  for (const Blueprint::Entry& entry : entries) {
    const auto stored = checkpoint.tensors.find(entry.name);
    if (stored == checkpoint.tensors.end() || stored->second.dtype != DType::kF32 ||
        stored->second.shape != entry.sizes ||
        stored->second.bytes.size() != sizeof(float) * static_cast<std::size_t>(entry.count()) ||
        !view_of(stored->second).isfinite().all().item<bool>()) {
      return error(ErrorKind::kCheckpoint, "it has no '", entry.name, "' of ",
                   at::IntArrayRef(entry.sizes), " finite fp32 numbers");
    }
  }
  return ok();
}

Result<std::unique_ptr<Forecaster>> load(const Checkpoint& checkpoint, Device device) {
  ML_ASSIGN_OR_RETURN(const Header header, read_header(checkpoint));
  ML_ASSIGN_OR_RETURN(Plan plan, make_plan(header.options, header.columns,
                                           std::numeric_limits<int>::max(), header.zero_inputs));
  ML_ASSIGN_OR_RETURN(Blueprint blueprint, blueprint_of(plan));
  ML_RETURN_IF_ERROR(check_tensors(blueprint.parameters, checkpoint));
  ML_RETURN_IF_ERROR(check_tensors(blueprint.statistics, checkpoint));
  Network network(std::move(blueprint), device, [&](const Blueprint::Entry& entry) {
    return view_of(checkpoint.tensors.at(entry.name));
  });
  return std::make_unique<NetworkForecaster>(std::move(plan), std::move(network), header.steps);
}

}  // namespace

std::vector<Architecture> architectures() {
  return []<class... Models>(std::type_identity<std::variant<Models...>>) {
    return std::vector<Architecture>{Models{}...};
  }(std::type_identity<Architecture>());
}

Checkpoint checkpoint_of(const Plan& plan, const Network& network, std::int64_t steps) {
  Checkpoint checkpoint;
  checkpoint.metadata["model"] = describe(plan.options.model).name;
  Header header{.steps = steps,
                .columns = plan.columns,
                .zero_inputs = plan.zero_inputs,
                .options = plan.options};
  OptionSet keys;
  declare(keys, header);
  for (const Option& key : keys) checkpoint.metadata[key.key()] = key.text();
  for (const auto& [name, tensor] : network.tensors()) checkpoint.tensors[name] = to_host(tensor);
  return checkpoint;
}

Result<std::unique_ptr<Forecaster>> load_forecaster(const Checkpoint& checkpoint, Device device) {
  return guarded([&]() -> Result<std::unique_ptr<Forecaster>> {
    auto model = load(checkpoint, device);
    if (model.ok()) return model;
    return error(ErrorKind::kCheckpoint,
                 "cannot load the forecaster: ", message_of(model.status()));
  });
}

}  // namespace ml::supervised
