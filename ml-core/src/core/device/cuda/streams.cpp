#include "core/device/cuda/streams.hpp"

#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>

#include "core/device/cuda_backend.hpp"

namespace ml::cuda {
namespace {

using Key = std::pair<c10::DeviceIndex, Role>;

// LibTorch files cached memory and cuBLAS's workspaces under their stream, so a stream is never
// destroyed: it passes from a thread that ended to the next that needs one.
struct Spares {
  std::mutex mutex;
  std::multimap<Key, cudaStream_t> streams;
};

cudaStream_t create(Key key) {
  const c10::cuda::CUDAGuard guard(key.first);
  cudaStream_t stream = nullptr;
  C10_CUDA_CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

class Loans {
 public:
  explicit Loans(std::shared_ptr<Spares> spares) : spares_(std::move(spares)) {}
  ~Loans() {
    const std::scoped_lock lock(spares_->mutex);
    spares_->streams.merge(streams_);
  }
  Loans(const Loans&) = delete;
  Loans& operator=(const Loans&) = delete;

  cudaStream_t stream(Key key) {
    if (!streams_.contains(key)) {
      const std::scoped_lock lock(spares_->mutex);
      auto spare = spares_->streams.extract(key);
      streams_.emplace(key, spare ? spare.mapped() : create(key));
    }
    return streams_.at(key);
  }

 private:
  std::shared_ptr<Spares> spares_;
  std::map<Key, cudaStream_t> streams_;
};

}  // namespace

c10::cuda::CUDAStream own_stream(Device device, Role role) {
  static const auto spares = std::make_shared<Spares>();
  thread_local Loans loans(spares);
  const c10::DeviceIndex index = device.has_index() ? device.index() : c10::cuda::current_device();
  return c10::cuda::getStreamFromExternal(loans.stream({index, role}), index);
}

void use_own_stream(Device device) {
  c10::cuda::set_device(device.index());
  c10::cuda::setCurrentCUDAStream(own_stream(device, Role::kMain));
}

}  // namespace ml::cuda
