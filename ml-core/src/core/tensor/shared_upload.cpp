#include <ml/core/tensor/detail/shared_upload.hpp>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <mutex>
#include <string_view>
#include <utility>
#include <vector>

#include <ATen/ATen.h>

namespace ml {
namespace {

std::string_view contents_of(const at::Tensor& host) {
  return {static_cast<const char*>(host.const_data_ptr()), host.nbytes()};
}

// Bit for bit, and a piece at a time, so that the host needs no second copy.
bool holds_same(const at::Tensor& uploaded, const at::Tensor& host) {
  constexpr std::int64_t kPiece = 1 << 20;
  const auto pieces = [](const at::Tensor& all) { return all.flatten().split(kPiece); };
  const auto same = [](const at::Tensor& there, const at::Tensor& here) {
    return contents_of(there.cpu()) == contents_of(here);
  };
  return uploaded.sizes() == host.sizes() && uploaded.dtype() == host.dtype() &&
         std::ranges::equal(pieces(uploaded), pieces(host), same);
}

struct Upload {
  Device device;
  std::size_t hash;
  c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl> tensor;
};

// A living upload with the hash of `host`, or else a new one.
std::pair<at::Tensor, bool> find_or_upload(const at::Tensor& host, Device device) {
  static std::mutex mutex;
  static std::vector<Upload> uploads;
  const std::size_t hash = std::hash<std::string_view>()(contents_of(host));
  const std::scoped_lock lock(mutex);
  std::erase_if(uploads, [](const Upload& upload) { return upload.tensor.expired(); });
  for (const Upload& upload : uploads) {
    const at::Tensor known(upload.tensor.lock());
    if (upload.device == device && upload.hash == hash && known.defined()) return {known, false};
  }
  const at::Tensor made = host.to(device);
  uploads.push_back({device, hash, decltype(Upload::tensor)(made.getIntrusivePtr())});
  return {made, true};
}

}  // namespace

at::Tensor shared_upload(const at::Tensor& host, Device device) {
  if (device.is_cpu()) return host;
  const auto [found, is_new] = find_or_upload(host, device);
  return is_new || holds_same(found, host) ? found : host.to(device);
}

}  // namespace ml
