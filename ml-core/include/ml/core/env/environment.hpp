#pragma once

#include <cstdint>

#include <ATen/core/Tensor.h>

#include <ml/core/device/device.hpp>
#include <ml/core/env/spec.hpp>

namespace ml {

class State;

// What a batch of environments and a learner pass to each other. The tensors are contiguous and
// are only ever written in place, so that a captured graph stays valid.
struct EnvBuffers {
  // The state in which the next action is taken.
  at::Tensor observation;  // [count, observation_size] float
  at::Tensor mask;         // [count, actions] uint8: 1 where legal, and at least one in each branch
  at::Tensor regime;       // [count] uint8: a Regime, or 0 where there are none

  at::Tensor action;  // [count, branches] int32: the learner writes it before each step

  // What the last step gave. The final_ state is the one reached, before any reset.
  at::Tensor reward;             // [count] float
  at::Tensor terminated;         // [count] uint8: the episode ended, and nothing follows
  at::Tensor truncated;          // [count] uint8: it was cut short, and its value goes on
  at::Tensor final_observation;  // [count, observation_size] float
  at::Tensor final_mask;         // [count, actions] uint8
  at::Tensor final_regime;       // [count] uint8

  // Other views of the above, which an environment need not write.
  at::Tensor both_observations;  // [2 * count, observation_size]: observation, then the final one
  at::Tensor earned;             // what is reported: the reward, before any bonus is added to it

  // How much memory they take, and views of that much: bytes that start at a multiple of 16.
  static std::int64_t bytes_for(const EnvSpec& spec);
  static EnvBuffers over(const at::Tensor& memory, const EnvSpec& spec);
};

// A batch of environments on one device. An episode that ends starts again by itself.
class Environment {
 public:
  virtual ~Environment() = default;
  Environment(const Environment&) = delete;
  Environment& operator=(const Environment&) = delete;

  // Returns every environment to the state that it had when it was made.
  virtual void reset() = 0;

  // Takes buffers().action. On CUDA this is captured in a graph: it only queues work on the
  // current stream, and keeps all that changes between steps in device memory.
  virtual void step() = 0;

  // Lists the buffers, and what declare_hidden() adds.
  void declare(State& state);

  const EnvSpec& spec() const { return spec_; }
  const EnvBuffers& buffers() const { return buffers_; }
  Device device() const;

 protected:
  // Allocates the buffers: masks allow everything, and the rest is 0.
  Environment(EnvSpec spec, Device device);

  // For an environment whose reward holds a bonus: from now on it writes `earned` itself.
  void separate_earned_from_reward();

  // For a wrapper, which shares most buffers with what it wraps.
  Environment(EnvSpec spec, EnvBuffers buffers);

 private:
  // Lists all else that step() changes, so that a run can be resumed.
  virtual void declare_hidden(State& state) = 0;

  EnvSpec spec_;
  EnvBuffers buffers_;
};

}  // namespace ml
