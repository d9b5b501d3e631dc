#pragma once

#include <bit>
#include <cstdint>

#include <ml/base/random.hpp>

namespace ml {

// Random orders of [0, count) without a sort or a table: a Feistel network permutes the numbers of
// as many bits, and is applied again until it gives one below `count`.
class Permutation {
 public:
  Permutation(Random random, std::uint32_t count)
      : random_(random),
        count_(count),
        bits_(static_cast<std::uint32_t>(std::bit_width(count - 1))) {}

  // What stands at `index` in the order numbered `order`.
  ML_HOST_DEVICE std::uint32_t at(std::uint64_t order, std::uint32_t index) const {
    const std::uint64_t key = random_.bits(order, 0);
    const std::uint32_t right_bits = bits_ / 2;
    const std::uint32_t left_bits = bits_ - right_bits;
    do {
      for (std::uint64_t round = 0; round < 6; ++round) {
        const std::uint32_t right = index & ((1U << right_bits) - 1);
        const auto mixed = static_cast<std::uint32_t>(splitmix64(key + (round << 32U) + right));
        index = (right << left_bits) | (((index >> right_bits) ^ mixed) & ((1U << left_bits) - 1));
      }
    } while (index >= count_);
    return index;
  }

 private:
  Random random_;
  std::uint32_t count_;
  std::uint32_t bits_;
};

}  // namespace ml
