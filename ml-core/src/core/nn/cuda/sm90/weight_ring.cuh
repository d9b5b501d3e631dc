#pragma once

#include <ml/core/nn/detail/hopper.cuh>

namespace ml::cuda::hopper {

// Slots of slabs in shared memory. One thread fills them in turn, and some warps use them in the
// same order. Each of those threads has its own copy of this.
class WeightRing {
 public:
  static constexpr int kBarrierBytes = 16;  // for each slot

  __device__ WeightRing(int slots, int slot_bytes, Address slabs, Address barriers)
      : slots_(slots), slot_bytes_(slot_bytes), slabs_(slabs), barriers_(barriers) {}

  __device__ void initialize(int warps) const {
    for (int slot = 0; slot < slots_; ++slot) {
      filled(slot).initialize();
      emptied(slot).initialize(warps);
    }
  }

  // Waits for the next slot to be free, and calls request(index, slab, barrier) for its slabs.
  template <class Request>
  __device__ void fill(int slabs, Request request) {
    emptied(slot_).wait(phase_ ^ 1);  // a new barrier counts as past its phase 1
    filled(slot_).expect(slabs * kSlabBytes);
    for (int index = 0; index < slabs; ++index) {
      request(index, slabs_ + slot_ * slot_bytes_ + index * kSlabBytes, filled(slot_));
    }
    advance();
  }

  // Waits for the next slot to be filled.
  __device__ Address take() {
    filled(slot_).wait(phase_);
    const Address slabs = slabs_ + slot_ * slot_bytes_;
    advance();
    return slabs;
  }

  // Gives back the slot that was taken longest ago, once the products that read it have ended.
  __device__ void release() {
    if (threadIdx.x % 32 == 0) emptied(oldest_).arrive();
    if (++oldest_ == slots_) oldest_ = 0;
  }

  // The same for a slot that the warp has loaded into registers. Without the fence the copy engine
  // may refill it while those loads still wait behind another kernel's.
  __device__ void release_after_loads() {
    publish();
    __syncwarp();
    release();
  }

 private:
  __device__ Barrier filled(int slot) const { return {barriers_ + kBarrierBytes * slot}; }
  __device__ Barrier emptied(int slot) const { return {filled(slot).at + 8}; }

  __device__ void advance() {
    if (++slot_ < slots_) return;
    slot_ = 0;
    phase_ ^= 1;
  }

  int slots_;
  int slot_bytes_;
  Address slabs_;
  Address barriers_;
  int slot_ = 0;
  int phase_ = 0;
  int oldest_ = 0;
};

}  // namespace ml::cuda::hopper
