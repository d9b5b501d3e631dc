#include <ml/core/optim/adam.hpp>

#include <cmath>
#include <limits>
#include <utility>

#include <ATen/ATen.h>

#include <ml/core/device/guarded.hpp>
#include <ml/core/device/launch.hpp>
#include <ml/core/tensor/detail/buffers.hpp>
#include <ml/core/tensor/ops.hpp>

#include "core/optim/kernels.hpp"

namespace ml {
namespace {

constexpr float kFirstLossScale = 65536;
constexpr std::int64_t kMaxSize = std::numeric_limits<int>::max() / 2;

int size_of(const at::Tensor& tensor) { return static_cast<int>(tensor.numel()); }

Status check(const AdamOptions& options) {
  if (options.learning_rate.first * options.weight_decay >= 1) {
    return error(ErrorKind::kConfiguration,
                 "Adam: learning_rate times weight_decay must be below 1, ",
                 "or each step would wipe the weights out");
  }
  const auto is_share = [](float value) { return value >= 0 && value < 1; };
  if (is_share(options.beta1) && is_share(options.beta2) && options.epsilon > 0 &&
      options.learning_rate.first >= 0 && options.learning_rate.last >= 0 &&
      options.weight_decay >= 0 && options.max_gradient_norm >= 0 && options.average_rate >= 0 &&
      options.average_rate <= 1) {
    return ok();
  }
  return error(ErrorKind::kConfiguration, "Adam: the betas must be in [0, 1), average_rate in ",
               "[0, 1] and epsilon above 0, and no option may be negative");
}

Status check(const std::vector<at::Tensor>& parameters, const std::vector<at::Tensor>& averages) {
  if (parameters.empty()) return error(ErrorKind::kShape, "Adam: there are no parameters");
  if (!averages.empty() && averages.size() != parameters.size()) {
    return error(ErrorKind::kShape, "Adam: ", averages.size(), " averages for ", parameters.size(),
                 " parameters");
  }
  const auto fits = [&](const at::Tensor& tensor, std::size_t index) {
    return tensor.defined() && tensor.scalar_type() == at::kFloat && tensor.is_contiguous() &&
           tensor.device() == parameters.front().device() && tensor.numel() <= kMaxSize &&
           tensor.sizes() == parameters[index].sizes();
  };
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    if (!fits(parameters[index], index) || (!averages.empty() && !fits(averages[index], index))) {
      return error(ErrorKind::kShape, "Adam: parameter ", index, " and its average must be ",
                   "contiguous fp32 of one shape, with at most ", kMaxSize,
                   " elements, on the device of the first");
    }
  }
  return ok();
}

}  // namespace

Result<Adam> Adam::create(std::vector<at::Tensor> parameters, const AdamOptions& options,
                          std::vector<at::Tensor> averages) {
  ML_RETURN_IF_ERROR(check(options));
  ML_RETURN_IF_ERROR(check(parameters, averages));
  return guarded(
      [&]() -> Result<Adam> { return Adam(std::move(parameters), options, std::move(averages)); });
}

Adam::Adam(std::vector<at::Tensor> parameters, const AdamOptions& options,
           std::vector<at::Tensor> averages)
    : options_(options), parameters_(std::move(parameters)), averages_(std::move(averages)) {
  const Device device = parameters_.front().device();
  int chunks = 0;
  for (const at::Tensor& parameter : parameters_) {
    gradients_.push_back(make_buffer(parameter.sizes(), at::kFloat, device));
    if (parameter.requires_grad()) parameter.mutable_grad() = gradients_.back();
    moments_.push_back(make_buffer({2, parameter.numel()}, at::kFloat, device));
    chunks += ceil_div(size_of(parameter), SumSquares::kChunk);
  }
  squares_ = make_buffer({chunks}, at::kFloat, device);
  state_ = allocate_structs<AdamState>(1, device);
  loss_scale_ = make_buffer({}, at::kFloat, device, options.scale_loss ? kFirstLossScale : 1);
  paused_ = make_buffer({}, at::kInt, device);
}

void Adam::zero_gradients() const {
  for (const at::Tensor& gradient : gradients_) gradient.zero_();
}

void Adam::step() {
  const Device device = state_.device();
  auto* sums = squares_.data_ptr<float>();
  for (const at::Tensor& gradient : gradients_) {
    const int chunks = ceil_div(size_of(gradient), SumSquares::kChunk);
    launch(device, chunks, SumSquares{gradient.data_ptr<float>(), size_of(gradient), sums});
    sums += chunks;
  }
  launch(device, 1, decision());
  for (std::size_t index = 0; index < parameters_.size(); ++index) {
    launch(device, ceil_div(size_of(parameters_[index]), TakeStep::kChunk), step_of(index));
  }
}

DecideStep Adam::decision() const {
  return {.squares = squares_.data_ptr<float>(),
          .chunks = size_of(squares_),
          .learning_rate = options_.learning_rate,
          .log_beta1 = std::log(options_.beta1),
          .log_beta2 = std::log(options_.beta2),
          .max_gradient_norm = options_.max_gradient_norm,
          .scale_loss = options_.scale_loss,
          .loss_scale = loss_scale_.data_ptr<float>(),
          .paused = paused_.data_ptr<int>(),
          .state = structs_in<AdamState>(state_)};
}

TakeStep Adam::step_of(std::size_t index) const {
  const int size = size_of(parameters_[index]);
  auto* moments = moments_[index].data_ptr<float>();
  return {.state = structs_in<AdamState>(state_),
          .beta1 = options_.beta1,
          .beta2 = options_.beta2,
          .epsilon = options_.epsilon,
          .weight_decay = options_.weight_decay,
          .average_rate = options_.average_rate,
          .size = size,
          .gradients = gradients_[index].data_ptr<float>(),
          .parameters = parameters_[index].data_ptr<float>(),
          .first_moments = moments,
          .second_moments = moments + size,
          .averages = averages_.empty() ? nullptr : averages_[index].data_ptr<float>()};
}

AdamReport Adam::report() const {
  const at::Tensor copy = read_back(state_);
  const AdamState& state = *structs_in<AdamState>(copy);
  return {.updates = state.updates,
          .skipped = state.skipped,
          .gradient_norm_sum = state.gradient_norm_sum,
          .learning_rate = state.learning_rate,
          .loss_scale = loss_scale_.item<float>()};
}

void Adam::add_metrics(std::map<std::string, double>& metrics) {
  const AdamReport now = report();
  const AdamReport before = std::exchange(reported_, now);
  metrics["updates"] = static_cast<double>(now.updates);
  metrics["skipped_updates"] = static_cast<double>(now.skipped);
  if (now.updates == before.updates) return;
  metrics["gradient_norm"] = (now.gradient_norm_sum - before.gradient_norm_sum) /
                             static_cast<double>(now.updates - before.updates);
  metrics["learning_rate"] = now.learning_rate;
}

void Adam::declare(State& state, const PartNames& parts, const std::vector<std::string>& names) {
  for (std::size_t index = 0; index < parameters_.size(); ++index) {
    const auto name = [&](std::string_view kind) {
      if (index < names.size()) return concat(kind, "/", names[index]);
      return parameters_.size() == 1 ? concat(kind) : concat(kind, "/", index);
    };
    state.add(name("weights"), parameters_[index], State::Role::kWeights, parts);
    if (!averages_.empty()) {
      state.add(name("averages"), averages_[index], State::Role::kWeights, parts);
    }
    state.add(name("gradient"), gradients_[index], State::Role::kScratch, parts);
    state.add(name("moments"), moments_[index]);
  }
  state.add("counters", state_);
  // Both are always listed, so that a run can go on in a precision that scales its loss, or not.
  const bool scales = options_.scale_loss;
  state.add("loss_scale", scales ? at::ones_like(loss_scale_) : loss_scale_);
  state.add("fp16_loss_scale", scales ? loss_scale_ : at::full_like(loss_scale_, kFirstLossScale));
  state.add("paused", paused_);
  state.add("reported.updates", reported_.updates);
  state.add("reported.gradient_norm_sum", reported_.gradient_norm_sum);
}

}  // namespace ml
