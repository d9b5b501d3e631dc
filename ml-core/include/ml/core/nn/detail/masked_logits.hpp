#pragma once

#include <cmath>
#include <cstdint>

#include <ml/core/device/workgroup.hpp>

namespace ml {

// For kernels: one branch's categorical distribution over its legal actions.
class MaskedLogits {
 public:
  static constexpr float kIllegal = -1e30F;  // the logit of such an action

  // From a row of all branches' logits and its mask. `starts` has each branch's first action, and
  // then the number of all.
  ML_HOST_DEVICE MaskedLogits(const float* row, const std::uint8_t* mask, const int* starts,
                              int branch)
      : first_(starts[branch]),
        size_(starts[branch + 1] - first_),
        logits_(row + first_),
        mask_(mask + first_) {
    ML_UNROLL(1)
    for (int i = 0; i < size_; ++i) top_ = std::fmax(top_, logit(i));
    float mass = 0;
    float moment = 0;
    ML_UNROLL(1)
    for (int i = 0; i < size_; ++i) {
      const float below = logit(i) - top_;
      const float weight = fast_exp(below);
      mass += weight;
      moment += weight * below;
    }
    log_mass_ = std::log(mass);
    entropy_ = log_mass_ - (moment / mass);
  }

  ML_HOST_DEVICE int first() const { return first_; }
  ML_HOST_DEVICE int size() const { return size_; }
  ML_HOST_DEVICE float entropy() const { return entropy_; }

  // For an illegal action it is so low that its exponential is 0, but finite.
  ML_HOST_DEVICE float log_probability(int action) const {
    return logit(action) - top_ - log_mass_;
  }

  // The action at which the probabilities add up to more than `uniform`. Legal whatever the logits.
  ML_HOST_DEVICE int draw(float uniform) const {
    int drawn = 0;
    ML_UNROLL(1)
    for (int i = 0; i < size_ && uniform >= 0; ++i) {
      if (mask_[i] != 0) drawn = i;
      const float probability = fast_exp(log_probability(i));
      uniform -= probability > 0 ? probability : 0;
    }
    return drawn;
  }

  struct Drawn {
    int action;
    float log_probability;
  };

  // As draw() and log_probability() together. A GPU thread does that in a third of the time for the
  // usual few actions, which it reads at once.
  ML_HOST_DEVICE static Drawn sample(const float* row, const std::uint8_t* mask, const int* starts,
                                     int branch, float uniform) {
#ifdef __CUDA_ARCH__
    const int first = starts[branch];
    const int size = starts[branch + 1] - first;
    if (size <= kFew) return sample_few(row + first, mask + first, size, uniform);
#endif
    const MaskedLogits policy(row, mask, starts, branch);
    const int action = policy.draw(uniform);
    return {action, policy.log_probability(action)};
  }

 private:
#ifdef __CUDA_ARCH__
  static constexpr int kFew = 5;

  __device__ static Drawn sample_few(const float* row, const std::uint8_t* mask, int size,
                                     float uniform) {
    bool is_legal[kFew];
    float logits[kFew];
    float top = kIllegal;
#pragma unroll
    for (int i = 0; i < kFew; ++i) {
      const float value = row[min(i, size - 1)];
      is_legal[i] = (mask[min(i, size - 1)] != 0) & (i < size);
      logits[i] = is_legal[i] ? value : kIllegal;
      top = fmaxf(top, logits[i]);
    }
    float mass = 0;
    for (const float logit : logits) mass += fast_exp(logit - top);
    float left = uniform * mass;
    Drawn drawn = {0, logits[0]};
#pragma unroll
    for (int i = 0; i < kFew; ++i) {
      if (is_legal[i] && !(left < 0)) drawn = {i, logits[i]};
      left -= fast_exp(logits[i] - top);
    }
    return {drawn.action, drawn.log_probability - top - __logf(mass)};
  }
#endif

  ML_HOST_DEVICE float logit(int action) const {
    const float value = logits_[action];
    return mask_[action] != 0 ? value : kIllegal;
  }

  int first_;
  int size_;
  const float* logits_;
  const std::uint8_t* mask_;
  float top_ = kIllegal;
  float log_mass_ = 0;
  float entropy_ = 0;
};

}  // namespace ml
