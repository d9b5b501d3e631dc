#pragma once

#include <array>
#include <cstddef>
#include <span>

// The inner loops of a Policy, for the widest vectors that this CPU has.
namespace ml::policy_kernels {

inline constexpr std::size_t kBlock = 32;

constexpr std::size_t blocks_for(std::size_t count) { return (count + kBlock - 1) / kBlock; }

// One value for each of kBlock neighbouring outputs.
struct alignas(128) Block {
  std::array<float, kBlock> values{};
};

// An input that is not 0. After a ReLU about half are, and their weights need not be read.
struct Input {
  int index = 0;
  float value = 0;
};

// Each output adds its terms in the order of the inputs, whatever the width of the vectors.
// weight: [bias.size(), input_count]; output: [bias.size() * kBlock]
void multiply(const Block* weight, int input_count, std::span<const Block> bias,
              std::span<const Input> inputs, float* output);

// For each row of `logits`, the mean of `support` under softmax(row + shift).
//
// Rows are `atoms` long, but all three arrays are read up to kBlock further. There `shift` must be
// minus infinity, `support` 0 and `logits` finite.
void expectations(const float* logits, std::size_t atoms, const float* shift, const float* support,
                  std::span<float> means);

}  // namespace ml::policy_kernels
