// Every step of a rollout in one launch, on Hopper. A block keeps the actor's weights in shared
// memory, and takes up to 64 environments through them, Act and MarketKernel in turn.
#include <ml/core/device/launch.cuh>
#include <ml/core/nn/detail/resident_weights.cuh>

#include "core/training/cuda/market_rollout.hpp"

namespace ml::cuda {
namespace {

using namespace hopper;

constexpr int kWarps = kSlab / MarketKernel::kEnvironments;
constexpr int kThreads = 32 * kWarps;
constexpr int kWidth = PerceptronWeights::kMaxOutputs;

// What one step writes and the next reads, for a block's environments. It stays in shared memory,
// where a read takes a tenth of the time.
template <bool kWide>
struct Locals {
  MarketEpisode episodes[kSlab];
  alignas(16) float observation[kSlab * (kWide ? PerceptronWeights::kMaxInputs : kSlab - 8)];
  float outputs[2][kSlab * kWidth];  // as the two of Act::Outputs
  float parts[kSlab * 3];
  std::int64_t market_steps[kSlab];
  std::int64_t act_steps[kSlab];
  int action[kSlab * 3];
  float reward[kSlab];
  float earned[kSlab];
  std::uint8_t mask[kSlab * kMaskSize];
  std::uint8_t terminated[kSlab];
  std::uint8_t truncated[kSlab];

  // Calls visit(the kernels' array, its copy here, the numbers that an environment has in them).
  template <class AnyAct, class Market, class Visit>
  __device__ __forceinline__ void each(AnyAct& act, Market& market, Visit visit) {
    visit(market.episodes, episodes, 1);
    visit(market.observation, observation, market.width);
    visit(market.steps, market_steps, 1);
    visit(act.steps, act_steps, 1);
    visit(act.action, action, act.branches);
    visit(market.reward, reward, 1);
    visit(market.earned, earned, 1);
    visit(market.mask, mask, act.actions);
    visit(market.terminated, terminated, 1);
    visit(market.truncated, truncated, 1);
  }
};

template <class T>
__device__ void copy(const T* from, int count, T* to) {
#pragma unroll 1
  for (int i = threadIdx.x; i < count; i += kThreads) to[i] = from[i];
}

// One half of the 32-byte sectors that an environment's next step will read.
template <class Market>
__device__ void prefetch_bar(const Market& market, int env, int half) {
  const auto prefetch = [half](const void* row, int bytes) {
#pragma unroll 1
    for (int at = 32 * half; at < bytes; at += 64) {
      prefetch_to_l1(static_cast<const char*>(row) + at);
    }
  };
  const std::int64_t bar = market.episodes[env].bar + 1;
  prefetch(market.bars + bar, sizeof(*market.bars));
  prefetch(market.features + bar * market.width, 4 * market.width);
}

struct RolloutWork {
  MarketRollout rollout;
  int in_warp;  // environments
};

template <class Form>
__device__ void run_block(const MarketRollout& rollout, int in_warp) {
  using Weights = ResidentWeights<Form>;
  static_assert(kThreads == Weights::kThreads);
  const Weights weights(rollout.actor, first_slab());
  auto& locals = *pointer<Locals<Form::kWide>>(first_slab() + Weights::kBytes);
  const int group = own_group();
  const int first = static_cast<int>(blockIdx.x) * kWarps * in_warp;
  const int size = min(kWarps * in_warp, rollout.act.count - first);
  const int own = static_cast<int>(threadIdx.x) / 32 * in_warp;
  const int own_size = min(in_warp, size - own);
  await_earlier_kernels(/*launches_next=*/false);

  Act act = rollout.act;
  MarketKernel market = rollout.market;
  weights.load([&] {
    locals.each(act, market, [&](auto*& array, auto* local, int numbers) {
      copy(array + std::int64_t{first} * numbers, size * numbers, local);
      array = local - std::int64_t{first} * numbers;
    });
  });
  market.action = act.action;
  act.observation = market.observation;
  act.mask = market.mask;
  act.reward = market.reward;
  act.earned = market.earned;
  act.terminated = market.terminated;
  act.truncated = market.truncated;

  for (int step = 0;; ++step) {
    // The second group has little to do, unless an episode was truncated.
    bool bootstraps = false;
    if (group == 1) {
      const int thread = threadIdx.x % 128;
      if (thread / 2 < size) prefetch_bar(market, first + thread / 2, thread % 2);
      act.keep_states(Workgroup<128, 32>{}, step, first, size);
      for (int i = thread % 32; i < size; i += 32) bootstraps |= locals.truncated[i] != 0;
    }
    if (group == 0 || __any_sync(~0U, bootstraps)) {
      const float* states = group == 0
                                ? locals.observation
                                : market.final_observation + std::int64_t{first} * market.width;
      Fragment<typename Form::Number> fragments[kMaxFragments];
      weights.add_ones(weights.read_input(states, {0, size}), fragments);
      weights.forward(fragments).write(locals.outputs[group], kWidth);
    }
    __syncthreads();
    const Workgroup<MarketKernel::kThreads, MarketKernel::kLanes> workgroup;
    act.choose(workgroup, step, first + own, own_size,
               Act::Outputs{locals.outputs[0], locals.outputs[1], kWidth}.from(own),
               locals.parts + 3 * own);
    if (step == act.horizon) break;
    workgroup.sync();
    market.step_all(workgroup, first + own, own_size);
    __syncthreads();
  }
  locals.each(rollout.act, rollout.market, [&](auto* array, auto* local, int numbers) {
    copy(local, size * numbers, array + std::int64_t{first} * numbers);
  });
}

template <bool kShared, class Form>
__global__ void __launch_bounds__(kThreads, 1)
    roll_out(const __grid_constant__ Runs<kShared, RolloutWork> runs) {
  if (runs.takes_part()) ML_ON_HOPPER(run_block<Form>(runs.own().rollout, runs.own().in_warp));
}

}  // namespace

void launch_rollout(const Card& card, const MarketRollout& rollout) {
  // A warp runs every branch that one of its environments takes, so few are spread out.
  const int spread = ceil_div(rollout.act.count, kWarps * card.share / 4);
  const int in_warp = min(spread, MarketKernel::kEnvironments);
  const PerceptronWeights& actor = rollout.actor;
  with_form(
      card.precision, actor, max(actor.first_width, actor.second_width), [&]<class Form>(Form) {
        constexpr int kBytes = ResidentWeights<Form>::kBytes + sizeof(Locals<Form::kWide>) + 1024;
        static_assert(kBytes <= 227 * 1024, "a block's shared memory on Hopper");
        enqueue(Forms{roll_out<false, Form>, roll_out<true, Form>}, card.stream,
                ceil_div(rollout.act.count, kWarps * in_warp), kThreads, kBytes,
                RolloutWork{rollout, in_warp});
      });
}

}  // namespace ml::cuda
