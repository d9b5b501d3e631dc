#pragma once

#include <cstdint>
#include <functional>

#include <ml/core/device/graph.hpp>

#include "dqn/plan.hpp"

namespace ml::dqn {

// When an iteration chooses its actions and steps the environments.
enum class Acting : std::uint8_t {
  // Before the first batch.
  kInOrder,
  // On the side stream, beside the first batch, which was sampled earlier. The result is the same.
  kBesideBatch,
  // Each batch's forward pass also chooses the actions of its share of the environments, under the
  // weights of that moment, and the step follows the last. So the environments are one step ahead
  // of the replay. One batch leaves part of a GPU idle, and all the environments would fill it.
  kInBatches,
};

Acting fastest_acting(const Plan& plan, Path path, Device device);

// Does what on_side_stream() does, for one device.
using SideStream = std::function<Step(const Step& work)>;

// Decides when, and on which stream, the parts of an iteration run. It knows nothing of what they
// do, or of the device.
class StreamSchedule {
 public:
  explicit StreamSchedule(SideStream side_stream);

  // Runs `act` and then `step`, as `acting` says. With kInBatches the batches act in place of
  // `act`.
  void collect(Acting acting, const Step& act, const Step& step);

  // Both start `work` after what is queued so far, beside what follows until end_batch(). The first
  // is only for kInBatches.
  void beside_forward(const Step& work);
  void beside_backward(bool is_last_batch, const Step& work);

  // The weights must not change before the actions are chosen.
  void await_actions();

  void end_batch();

 private:
  SideStream side_stream_;
  Step await_actions_;
  Step await_step_;  // only kept: end_batch() waits for later work of the same stream
  Step await_batch_;
  Step postponed_step_;
};

}  // namespace ml::dqn
