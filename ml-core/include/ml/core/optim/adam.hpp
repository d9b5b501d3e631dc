#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <ATen/core/Tensor.h>

#include <ml/base/status.hpp>
#include <ml/core/optim/schedule.hpp>
#include <ml/core/tensor/state.hpp>

namespace ml {

struct DecideStep;
struct TakeStep;

struct AdamOptions {
  Schedule learning_rate = {.first = 1e-3F};
  float beta1 = 0.9F;
  float beta2 = 0.999F;
  float epsilon = 1e-8F;
  float weight_decay = 0;       // decoupled from the gradient: above 0 this is AdamW
  float max_gradient_norm = 0;  // over all tensors together; 0 does not clip
  bool scale_loss = false;      // for fp16, whose small gradients would round to 0
  float average_rate = 0;       // how far each step moves the averages towards the parameters
};

struct AdamReport {
  std::int64_t updates = 0;
  std::int64_t skipped = 0;      // because the gradient was not finite
  double gradient_norm_sum = 0;  // over the updates, before clipping
  float learning_rate = 0;       // of the last update
  float loss_scale = 1;
};

// Adam and AdamW with clipping, for any contiguous fp32 tensors on one device. All its state is on
// that device, so a step never waits for the host and can be captured in a graph.
//
// Put the gradient of loss * loss_scale() into gradients(), adding up several batches if you like,
// and call step(). A gradient that is not finite skips its step. With `scale_loss` that also halves
// the scale, which doubles again after 2,000 good steps.
class Adam {
 public:
  // `averages`, if given, are shaped like the parameters and follow them: a target network.
  static Result<Adam> create(std::vector<at::Tensor> parameters, const AdamOptions& options,
                             std::vector<at::Tensor> averages = {});

  // A parameter that requires a gradient has this one as its own, so backward() adds to it.
  const std::vector<at::Tensor>& gradients() const { return gradients_; }
  void zero_gradients() const;

  // One fp32 number on the device: 1 unless `scale_loss` is set.
  const at::Tensor& loss_scale() const { return loss_scale_; }

  // One int32 on the device. While it is not 0, step() only moves the rate's schedule on.
  const at::Tensor& paused() const { return paused_; }

  void step();

  // Waits for the device.
  AdamReport report() const;

  // Waits for the device. Adds the counts so far of updates and skipped_updates, and where there
  // were updates since the last call their mean gradient_norm and the last learning_rate.
  void add_metrics(std::map<std::string, double>& metrics);

  // Lists the parameters and their averages too. `parts` names those of one flat parameter, and
  // `names` several parameters.
  void declare(State& state, const PartNames& parts = {},
               const std::vector<std::string>& names = {});

  // With its gradient and two moments.
  static constexpr int kBytesPerParameter = 16;

 private:
  Adam(std::vector<at::Tensor> parameters, const AdamOptions& options,
       std::vector<at::Tensor> averages);

  friend class NetworkWeights;  // which joins these kernels with its own
  DecideStep decision() const;
  TakeStep step_of(std::size_t index) const;

  AdamOptions options_;
  std::vector<at::Tensor> parameters_;
  std::vector<at::Tensor> averages_;
  std::vector<at::Tensor> gradients_;
  std::vector<at::Tensor> moments_;  // [2, size] for each parameter
  at::Tensor squares_;               // a sum for each chunk of each gradient
  at::Tensor state_;
  at::Tensor loss_scale_;
  at::Tensor paused_;
  AdamReport reported_;
};

}  // namespace ml
