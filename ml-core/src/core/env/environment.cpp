#include <ml/core/env/environment.hpp>

#include <algorithm>
#include <numeric>
#include <utility>

#include <ATen/ATen.h>

#include <ml/base/host_device.hpp>
#include <ml/core/tensor/detail/buffers.hpp>
#include <ml/core/tensor/state.hpp>

namespace ml {
namespace {

constexpr std::size_t kMaxBranches = 128;
constexpr int kMaxNumbers = 4096;

// Calls place(member, shape, type, offset) for each buffer that has memory of its own, and returns
// the bytes of all.
std::int64_t lay_out(const EnvSpec& spec, const auto& place) {
  std::int64_t bytes = 0;
  const auto add = [&](at::Tensor EnvBuffers::* member, at::IntArrayRef shape,
                       at::ScalarType type) {
    place(member, shape, type, bytes);
    const auto size = static_cast<std::int64_t>(at::elementSize(type));
    bytes += round_up<std::int64_t>(c10::multiply_integers(shape) * size, 16);
  };
  const std::int64_t count = spec.count;
  add(&EnvBuffers::both_observations, {2 * count, spec.observation_size}, at::kFloat);
  add(&EnvBuffers::action, {count, std::ssize(spec.branches)}, at::kInt);
  add(&EnvBuffers::reward, {count}, at::kFloat);
  for (const auto mask : {&EnvBuffers::mask, &EnvBuffers::final_mask}) {
    add(mask, {count, spec.actions()}, at::kByte);
  }
  for (const auto flag : {&EnvBuffers::regime, &EnvBuffers::final_regime, &EnvBuffers::terminated,
                          &EnvBuffers::truncated}) {
    add(flag, {count}, at::kByte);
  }
  return bytes;
}

}  // namespace

int EnvSpec::actions() const { return std::accumulate(branches.begin(), branches.end(), 0); }

std::vector<int> EnvSpec::branch_starts() const {
  std::vector<int> starts(branches.size() + 1);
  std::partial_sum(branches.begin(), branches.end(), starts.begin() + 1);
  return starts;
}

Status check_spec(const EnvSpec& spec) {
  const auto refuse = [](const auto&... parts) {
    return error(ErrorKind::kConfiguration, "a trainer takes from 1 to ", parts...);
  };
  if (spec.count < 1 || spec.count > kMaxEnvironments) {
    return refuse(kMaxEnvironments, " environments, not ", spec.count);
  }
  if (spec.observation_size < 1 || spec.observation_size > kMaxNumbers) {
    return refuse(kMaxNumbers, " numbers in an observation, not ", spec.observation_size);
  }
  if (spec.branches.size() > kMaxBranches)
    return refuse(kMaxBranches, " branches, not ", spec.branches.size());
  if (spec.branches.empty() || std::ranges::min(spec.branches) < 1 ||
      std::accumulate(spec.branches.begin(), spec.branches.end(), 0.0) > kMaxNumbers) {
    return refuse(kMaxNumbers, " actions, with at least one in each branch");
  }
  return ok();
}

std::int64_t EnvBuffers::bytes_for(const EnvSpec& spec) {
  return lay_out(spec, [](auto...) {});
}

// The buffers are not ATen's views, which would share a version: autograd would take a write to one
// for a change to all.
EnvBuffers EnvBuffers::over(const at::Tensor& memory, const EnvSpec& spec) {
  TORCH_CHECK(memory.numel() >= bytes_for(spec), "EnvBuffers: too little memory");
  EnvBuffers buffers;
  lay_out(spec, [&](at::Tensor EnvBuffers::* member, at::IntArrayRef shape, at::ScalarType type,
                    std::int64_t offset) {
    const auto keep_alive = [memory](void* /*data*/) {};
    const auto options = at::device(memory.device()).dtype(type);
    buffers.*member = memory.is_meta() ? at::empty(shape, options)
                                       : at::from_blob(memory.data_ptr<std::uint8_t>() + offset,
                                                       shape, keep_alive, options, memory.device());
  });
  buffers.observation = buffers.both_observations.narrow(0, 0, spec.count);
  buffers.final_observation = buffers.both_observations.narrow(0, spec.count, spec.count);
  buffers.earned = buffers.reward;
  return buffers;
}

Environment::Environment(EnvSpec spec, Device device)
    : spec_(std::move(spec)),
      buffers_(
          EnvBuffers::over(make_buffer({EnvBuffers::bytes_for(spec_)}, at::kByte, device), spec_)) {
  buffers_.mask.fill_(1);
  buffers_.final_mask.fill_(1);
}

Environment::Environment(EnvSpec spec, EnvBuffers buffers)
    : spec_(std::move(spec)), buffers_(std::move(buffers)) {}

Device Environment::device() const { return buffer_device(buffers_.observation); }

void Environment::declare(State& state) {
  state.add("observation", buffers_.observation);
  state.add("final_observation", buffers_.final_observation);
  state.add("reward", buffers_.reward);
  state.add("earned", buffers_.earned);
  state.add("mask", buffers_.mask);
  state.add("final_mask", buffers_.final_mask);
  state.add("regime", buffers_.regime);
  state.add("final_regime", buffers_.final_regime);
  state.add("action", buffers_.action);
  state.add("terminated", buffers_.terminated);
  state.add("truncated", buffers_.truncated);
  declare_hidden(state);
}

void Environment::separate_earned_from_reward() { buffers_.earned = buffers_.reward.clone(); }

}  // namespace ml
