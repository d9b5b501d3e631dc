#pragma once

#include <cstdint>

#include <ATen/core/Tensor.h>

#include <ml/base/random.hpp>
#include <ml/base/storage/checkpoint.hpp>
#include <ml/core/device/device.hpp>
#include <ml/core/tensor/detail/buffers.hpp>

// Small operations on tensors. Those that take and give device tensors can be captured in a graph,
// and their backward passes use no atomics.
namespace ml {

// On the CPU, in fp32. Element i is the draw (step, i), so a seed means the same on every device.
at::Tensor random_uniform(at::IntArrayRef shape, float low, float high, Random random,
                          std::uint64_t step);

// Over the last dimension, among the entries whose mask is not 0. Ties go to the first.
at::Tensor masked_argmax(const at::Tensor& scores, const at::Tensor& mask);

// Over the last dimension. Where the mask is 0 it is so low that its exponential is 0, but finite.
at::Tensor masked_log_softmax(const at::Tensor& logits, const at::Tensor& mask);

// Gives each row of a contiguous fp32 matrix a mean of 0 and a deviation of 1, in place.
void standardize_rows(const at::Tensor& rows);

// values[i, index[i], :] of [batch, choices, width], as [batch, width].
at::Tensor pick(const at::Tensor& values, const at::Tensor& index);

// The value of `x`, with its gradient multiplied by `scale`.
at::Tensor scale_gradient(const at::Tensor& x, double scale);

// max(x, floor) with the gradient of `x`: a plain clamp would stop it where it is needed most.
at::Tensor floor_value(const at::Tensor& x, double floor);

// Zeroed memory for `count` plain structs that kernels share, and its address.
template <class T>
at::Tensor allocate_structs(std::int64_t count, Device device) {
  return make_buffer({count * kBytesOf<T>}, at::kByte, device);
}
template <class T>
T* structs_in(const at::Tensor& memory) {
  return static_cast<T*>(memory.data_ptr());
}

// tensor.cpu(), for the first read after much queued work. It waits for that work before it copies,
// since a copy that waits in the driver holds up the launches of other threads.
at::Tensor read_back(const at::Tensor& tensor);

// A copy on the host, for a checkpoint. The type must be one of DType's.
HostTensor to_host(const at::Tensor& tensor);
void copy_to_host(const at::Tensor& tensor, HostTensor& copy);

// A CPU tensor over the same memory.
at::Tensor view_of(const HostTensor& tensor);

}  // namespace ml
