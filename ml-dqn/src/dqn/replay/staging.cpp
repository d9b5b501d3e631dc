#include <ml/dqn/replay/staging.hpp>

#include <algorithm>
#include <utility>

#include <ATen/ATen.h>

namespace ml::dqn {
namespace {

Status check(const HostTransition& transition, const EnvSpec& spec) {
  if (std::ssize(transition.state) != spec.observation_size ||
      std::ssize(transition.next_state) != spec.observation_size ||
      transition.action.size() != spec.branches.size() ||
      (!transition.next_mask.empty() && std::ssize(transition.next_mask) != spec.actions())) {
    return error(ErrorKind::kShape, "a transition needs states of ", spec.observation_size,
                 " numbers, ", spec.branches.size(), " actions, and a mask of ", spec.actions(),
                 " or none");
  }
  for (std::size_t branch = 0; branch < spec.branches.size(); ++branch) {
    const int action = transition.action[branch];
    if (action >= 0 && action < spec.branches[branch]) continue;
    return error(ErrorKind::kShape, "branch ", branch, " has no action ", action);
  }
  return ok();
}

template <class T>
T* row_of(const at::Tensor& buffer, int env) {
  return buffer.data_ptr<T>() + (env * buffer.stride(0));
}

}  // namespace

Staging::Staging(Replay replay, EnvSpec spec, int steps)
    : replay_(std::move(replay)), spec_(std::move(spec)) {
  const Device device = replay_.batch().state.device();
  host_ = at::zeros({std::max(steps, 1), EnvBuffers::bytes_for(spec_)},
                    at::dtype(at::kByte).pinned_memory(device.is_cuda()));
  device_ = at::zeros(host_.sizes(), at::device(device).dtype(at::kByte));
  for (std::int64_t step = 0; step < host_.size(0); ++step) {
    host_steps_.push_back(EnvBuffers::over(host_[step], spec_));
    device_steps_.push_back(EnvBuffers::over(device_[step], spec_));
  }
}

Status Staging::add(const HostTransition& transition) {
  ML_RETURN_IF_ERROR(check(transition, spec_));
  const EnvBuffers& step = host_steps_[staged_ / spec_.count];
  const int env = staged_ % spec_.count;
  std::ranges::copy(transition.state, row_of<float>(step.observation, env));
  std::ranges::copy(transition.action, row_of<int>(step.action, env));
  std::ranges::copy(transition.next_state, row_of<float>(step.final_observation, env));
  std::fill_n(row_of<std::uint8_t>(step.final_mask, env), spec_.actions(), 1);
  std::ranges::copy(transition.next_mask, row_of<std::uint8_t>(step.final_mask, env));
  *row_of<float>(step.reward, env) = transition.reward;
  *row_of<std::uint8_t>(step.terminated, env) = transition.terminated ? 1 : 0;
  *row_of<std::uint8_t>(step.truncated, env) = transition.truncated ? 1 : 0;
  *row_of<std::uint8_t>(step.regime, env) = static_cast<std::uint8_t>(transition.regime);
  *row_of<std::uint8_t>(step.final_regime, env) = static_cast<std::uint8_t>(transition.next_regime);
  if (++staged_ == host_.size(0) * spec_.count) flush();
  return ok();
}

void Staging::flush() {
  const int steps = staged_ / spec_.count;
  if (steps == 0) return;
  device_.narrow(0, 0, steps).copy_(host_.narrow(0, 0, steps));
  for (int step = 0; step < steps; ++step) {
    replay_.record_choice(device_steps_[step]);
    replay_.record_outcome(device_steps_[step]);
  }
  staged_ %= spec_.count;
  if (staged_ > 0) host_[0].copy_(host_[steps]);
}

}  // namespace ml::dqn
