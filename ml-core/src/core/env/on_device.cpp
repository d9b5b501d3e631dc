#include <utility>

#include <ATen/ATen.h>

#include <ml/core/device/guarded.hpp>
#include <ml/core/env/wrappers.hpp>
#include <ml/core/tensor/state.hpp>

namespace ml {
namespace {

// Its memory holds the buffers, and then `earned`, which a bonus may have parted from the reward.
class DeviceCopy final : public Environment {
 public:
  DeviceCopy(std::shared_ptr<Environment> host, const EnvSpec& spec, at::Tensor memory)
      : Environment(spec, buffers_in(memory, spec)),
        host_(std::move(host)),
        memory_(std::move(memory)),
        stage_(at::zeros(memory_.sizes(), at::dtype(at::kByte).pinned_memory(memory_.is_cuda()))),
        staged_(buffers_in(stage_, spec)) {
    send();
  }

  void reset() override {
    host_->reset();
    send();
  }

  void step() override {
    host_->buffers().action.copy_(buffers().action);
    host_->step();
    send();
  }

 private:
  void declare_hidden(State& state) override { state.add_part("host", *host_); }

  static EnvBuffers buffers_in(const at::Tensor& memory, const EnvSpec& spec) {
    EnvBuffers buffers = EnvBuffers::over(memory, spec);
    buffers.earned = memory.slice(0, EnvBuffers::bytes_for(spec)).view(at::kFloat);
    return buffers;
  }

  void send() const {
    using B = EnvBuffers;
    for (const auto member :
         {&B::both_observations, &B::mask, &B::regime, &B::action, &B::reward, &B::earned,
          &B::terminated, &B::truncated, &B::final_mask, &B::final_regime}) {
      (staged_.*member).copy_(host_->buffers().*member);
    }
    memory_.copy_(stage_);
  }

  std::shared_ptr<Environment> host_;
  at::Tensor memory_;
  at::Tensor stage_;
  EnvBuffers staged_;
};

}  // namespace

Result<std::shared_ptr<Environment>> on_device(std::shared_ptr<Environment> env, Device device) {
  if (!env->device().is_cpu()) {
    return error(ErrorKind::kDevice, "on_device takes an environment on the CPU, not on ",
                 env->device());
  }
  EnvSpec spec = env->spec();
  spec.capturable = false;
  return guarded([&]() -> Result<std::shared_ptr<Environment>> {
    const std::int64_t bytes = EnvBuffers::bytes_for(spec) + (std::int64_t{4} * spec.count);
    return std::make_shared<DeviceCopy>(std::move(env), spec,
                                        at::zeros({bytes}, at::device(device).dtype(at::kByte)));
  });
}

}  // namespace ml
