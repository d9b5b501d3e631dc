#include <ml/core/env/episodes.hpp>

#include <numeric>
#include <span>
#include <utility>

#include <ATen/ATen.h>

namespace ml {
namespace {

// One environment's part of a buffer.
template <class T>
std::span<T> row_of(const at::Tensor& buffer, std::int64_t env) {
  const std::int64_t width = buffer.numel() / buffer.size(0);
  return {buffer.data_ptr<T>() + (env * width), static_cast<std::size_t>(width)};
}

// choose(step, running) writes the actions of the environments that are listed.
Result<std::vector<double>> run_episodes(Environment& env, int max_steps, const auto& choose) {
  if (!env.device().is_cpu()) {
    return error(ErrorKind::kDevice, "episodes are scored on the CPU, not on ", env.device());
  }
  const EnvBuffers& io = env.buffers();
  std::vector<double> returns(env.spec().count);
  std::vector<int> running(returns.size());
  std::iota(running.begin(), running.end(), 0);
  env.reset();
  for (int step = 0; step < max_steps && !running.empty(); ++step) {
    choose(step, running);
    env.step();
    for (const int i : running) returns[i] += row_of<float>(io.earned, i)[0];
    std::erase_if(running, [&](int i) {
      return row_of<std::uint8_t>(io.terminated, i)[0] + row_of<std::uint8_t>(io.truncated, i)[0] >
             0;
    });
  }
  return returns;
}

}  // namespace

Result<std::vector<double>> episode_returns(Environment& env, Policy policy, int max_steps) {
  const EnvSpec& spec = env.spec();
  if (policy.observation_size != spec.observation_size || policy.head.branches != spec.branches) {
    return error(ErrorKind::kShape, "the policy was trained on other observations or actions");
  }
  ML_ASSIGN_OR_RETURN(PolicyRunner runner, PolicyRunner::create(std::move(policy)));
  const EnvBuffers& io = env.buffers();
  return run_episodes(env, max_steps, [&](int /*step*/, const std::vector<int>& running) {
    for (const int i : running) {
      runner.act(row_of<float>(io.observation, i), row_of<std::uint8_t>(io.mask, i),
                 row_of<int>(io.action, i),
                 static_cast<Regime>(row_of<std::uint8_t>(io.regime, i)[0] % kRegimes));
    }
  });
}

Result<std::vector<double>> episode_returns(
    Environment& env, const std::function<at::Tensor(const at::Tensor&)>& logits, int max_steps) {
  const EnvBuffers& io = env.buffers();
  const std::vector<int> starts = env.spec().branch_starts();
  return run_episodes(env, max_steps, [&](int /*step*/, const std::vector<int>& /*running*/) {
    const at::Tensor legal = logits(io.observation).masked_fill(io.mask == 0, -INFINITY);
    for (int branch = 0; branch + 1 < std::ssize(starts); ++branch) {
      io.action.select(1, branch).copy_(
          legal.slice(1, starts[branch], starts[branch + 1]).argmax(1));
    }
  });
}

Result<std::vector<double>> episode_returns(Environment& env, Random random, int max_steps) {
  const EnvBuffers& io = env.buffers();
  const std::vector<int>& branches = env.spec().branches;
  const auto choose = [&](int step, int i) {
    std::span<const std::uint8_t> mask = row_of<std::uint8_t>(io.mask, i);
    for (std::size_t branch = 0; branch < branches.size();
         mask = mask.subspan(branches[branch++])) {
      std::vector<int> legal;
      for (int action = 0; action < branches[branch]; ++action) {
        if (mask[action] != 0) legal.push_back(action);
      }
      row_of<int>(io.action, i)[branch] =
          legal.empty() ? 0 : legal[random.fork(branch).below(std::ssize(legal), step, i)];
    }
  };
  return run_episodes(env, max_steps, [&](int step, const std::vector<int>& running) {
    for (const int i : running) choose(step, i);
  });
}

}  // namespace ml
