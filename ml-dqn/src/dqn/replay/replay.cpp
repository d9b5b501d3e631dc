#include <ml/dqn/replay/replay.hpp>

#include <algorithm>
#include <utility>
#include <vector>

#include <ATen/ATen.h>

#include <ml/core/device/guarded.hpp>
#include <ml/core/device/launch.hpp>
#include <ml/core/tensor/detail/buffers.hpp>
#include <ml/core/tensor/ops.hpp>
#include <ml/core/tensor/state.hpp>

#include "dqn/replay/drawing.hpp"
#include "dqn/replay/recording.hpp"

namespace ml::dqn {

struct Replay::Storage {
  Device device;
  Ring ring{};
  Draw* draws = nullptr;
  at::Tensor nodes;
  at::Tensor ranked;  // [2, leaves]: the errors, and them sorted
  std::vector<std::pair<const char*, at::Tensor>> memory;

  template <class T>
  T* allocate(const char* name, std::int64_t count) {
    return structs_in<T>(memory.emplace_back(name, allocate_structs<T>(count, device)).second);
  }
  float* allocate_states(const char* name, std::int64_t rows) {
    const at::Tensor states = make_buffer({rows, ring.width}, at::kFloat, device);
    return structs_in<float>(memory.emplace_back(name, states).second);
  }
};

Result<Replay> Replay::create(const EnvSpec& spec, const ReplayOptions& options, Device device) {
  if (spec.count < 1 || options.batch < 1 || options.n_step < 1 || options.n_step > 255) {
    return error(
        ErrorKind::kConfiguration,
        "a replay needs an environment, a batch of at least 1 and an n_step from 1 to 255");
  }
  const std::int64_t slots = options.capacity / spec.count;
  const std::int64_t most =
      std::min<std::int64_t>(kMaxCapacity / spec.count,
                             PriorityTree::kMaxLeaves / round_up(spec.count, PriorityTree::kRadix));
  if (slots < options.n_step || slots > most) {
    return error(ErrorKind::kConfiguration, "dqn.replay_capacity is ", options.capacity, ", but ",
                 spec.count, " environments with an n_step of ", options.n_step, " need from ",
                 std::int64_t{options.n_step} * spec.count, " to ", most * spec.count);
  }
  return guarded([&]() -> Result<Replay> {
    const auto build = [&] { return Replay(spec, options, device); };
    ML_RETURN_IF_ERROR(check_room(device, build, "the replay", "dqn.replay_capacity"));
    return build();
  });
}

Replay::Replay(const EnvSpec& spec, const ReplayOptions& options, Device device)
    : options_(options), storage_(std::make_shared<Storage>(Storage{device})) {
  Storage& storage = *storage_;
  Ring& ring = storage.ring;
  ring = {.slots = static_cast<int>(options.capacity / spec.count),
          .envs = spec.count,
          .width = spec.observation_size,
          .branches = static_cast<int>(spec.branches.size()),
          .actions = spec.actions()};
  const std::int64_t rows = std::int64_t{ring.slots} * ring.envs;
  ring.states = storage.allocate_states("states", rows);
  ring.next_states = storage.allocate_states("next_states", rows);
  ring.chosen = storage.allocate<int>("actions", rows * ring.branches);
  ring.next_masks = storage.allocate<std::uint8_t>("next_masks", rows * ring.actions);
  ring.transitions = storage.allocate<Transition>("transitions", rows);
  ring.steps = storage.allocate<std::int64_t>("steps", ring.envs);
  storage.draws = storage.allocate<Draw>("draws", options.batch);

  const int leaves = ring.slots * ring.leaves_per_slot();
  auto first_priority = static_cast<std::uint64_t>(PriorityTree::kOne);
  if (options.by_rank) {
    storage.ranked = make_buffer({2, leaves}, at::kFloat, device, Ranking::kEmpty);
    ring.ranking = {structs_in<float>(storage.ranked[0]), structs_in<float>(storage.ranked[1]),
                    leaves, options.alpha};
    first_priority = ring.ranking.priority_at(static_cast<float>(ring.envs + 1) / 2);
  }

  // A new transition's priority follows the tree's nodes.
  ring.tree = PriorityTree::shaped_for(leaves);
  storage.nodes = make_buffer({ring.tree.size + 1}, at::kLong, device);
  storage.nodes[ring.tree.size].fill_(static_cast<std::int64_t>(first_priority));
  ring.tree.nodes = structs_in<std::uint64_t>(storage.nodes);
  ring.first_priority = structs_in<std::uint64_t>(storage.nodes[ring.tree.size]);

  batch_ = {.state = make_buffer({options.batch, ring.width}, at::kFloat, device),
            .action = make_buffer({options.batch, ring.branches}, at::kInt, device),
            .reward = make_buffer({options.batch}, at::kFloat, device),
            .discount = make_buffer({options.batch}, at::kFloat, device),
            .next_state = make_buffer({options.batch, ring.width}, at::kFloat, device),
            .next_mask = make_buffer({options.batch, ring.actions}, at::kByte, device),
            .regime = make_buffer({options.batch}, at::kByte, device),
            .next_regime = make_buffer({options.batch}, at::kByte, device),
            .weight = make_buffer({options.batch}, at::kFloat, device)};
}

void Replay::record_choice(const EnvBuffers& env) {
  launch(storage_->device, Group::items(storage_->ring),
         RecordChoice{.ring = storage_->ring,
                      .observation = env.observation.data_ptr<float>(),
                      .action = env.action.data_ptr<int>(),
                      .regime = env.regime.data_ptr<std::uint8_t>()});
}

void Replay::record_outcome(const EnvBuffers& env) {
  launch(storage_->device, Group::items(storage_->ring),
         RecordOutcome{.ring = storage_->ring,
                       .n_step = options_.n_step,
                       .gamma = options_.gamma,
                       .reward = env.reward.data_ptr<float>(),
                       .terminated = env.terminated.data_ptr<std::uint8_t>(),
                       .truncated = env.truncated.data_ptr<std::uint8_t>(),
                       .final_observation = env.final_observation.data_ptr<float>(),
                       .final_mask = env.final_mask.data_ptr<std::uint8_t>(),
                       .final_regime = env.final_regime.data_ptr<std::uint8_t>()});
}

void Replay::sample() {
  launch(storage_->device, options_.batch,
         Sample{.ring = storage_->ring,
                .random = Random(options_.seed, Stream::kReplay),
                .batch = options_.batch,
                .draws = storage_->draws,
                .state = batch_.state.data_ptr<float>(),
                .action = batch_.action.data_ptr<int>(),
                .reward = batch_.reward.data_ptr<float>(),
                .discount = batch_.discount.data_ptr<float>(),
                .next_state = batch_.next_state.data_ptr<float>(),
                .next_mask = batch_.next_mask.data_ptr<std::uint8_t>(),
                .regime = batch_.regime.data_ptr<std::uint8_t>(),
                .next_regime = batch_.next_regime.data_ptr<std::uint8_t>()});
  launch(storage_->device, 1,
         Weigh{.draws = storage_->draws,
               .batch = options_.batch,
               .beta = options_.beta,
               .regime_weights = options_.regime_weights,
               .weight = batch_.weight.data_ptr<float>()});
}

void Replay::reprioritize(const at::Tensor& errors) {
  TORCH_CHECK(errors.numel() == options_.batch && errors.is_contiguous(),
              "Replay: reprioritize needs one error for each row of the batch");
  if (options_.alpha == 0) return;
  launch(storage_->device, options_.batch,
         Reprioritize{.tree = storage_->ring.tree,
                      .ranking = storage_->ring.ranking,
                      .first_priority = storage_->ring.first_priority,
                      .draws = storage_->draws,
                      .batch = options_.batch,
                      .alpha = options_.alpha,
                      .errors = errors.data_ptr<float>()});
}

void Replay::rerank() {
  if (!options_.by_rank) return;
  const Ring& ring = storage_->ring;
  storage_->ranked[1].copy_(std::get<0>(storage_->ranked[0].sort()));
  launch(storage_->device, ring.ranking.leaves / PriorityTree::kRadix,
         Rerank{.tree = ring.tree, .ranking = ring.ranking});
}

double Replay::total_priority() const {
  const PriorityTree& tree = storage_->ring.tree;
  const at::Tensor top =
      storage_->nodes.narrow(0, tree.starts.at(tree.levels - 1), PriorityTree::kRadix);
  return top.sum().item<double>() / PriorityTree::kOne;
}

void Replay::declare(State& state) const {
  for (const auto& [name, tensor] : storage_->memory) state.add(name, tensor);
  state.add("priorities", storage_->nodes);
  // As bytes, since an error that was never measured is infinite.
  if (options_.by_rank) state.add("ranks", storage_->ranked.view(at::kByte));
  state.add("batch.state", batch_.state);
  state.add("batch.action", batch_.action);
  state.add("batch.reward", batch_.reward);
  state.add("batch.discount", batch_.discount);
  state.add("batch.next_state", batch_.next_state);
  state.add("batch.next_mask", batch_.next_mask);
  state.add("batch.regime", batch_.regime);
  state.add("batch.next_regime", batch_.next_regime);
  state.add("batch.weight", batch_.weight);
}

}  // namespace ml::dqn
