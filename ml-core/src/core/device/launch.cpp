#include <ml/core/device/launch.hpp>

#include <array>
#include <vector>

#include <ATen/Parallel.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace ml::cpu {
namespace {

// Softmax tails and the moments of idle weights decay into subnormal numbers, which many x86
// processors handle a hundred times more slowly. Within this scope results flush to zero instead.
class FlushSubnormals {
#ifdef __x86_64__
 public:
  FlushSubnormals() { _mm_setcsr(before_ | _MM_FLUSH_ZERO_ON); }
  ~FlushSubnormals() { _mm_setcsr(before_); }

 private:
  unsigned before_ = _mm_getcsr();
#endif
};

}  // namespace

void parallel_for(int count, int grain, const std::function<void(int, int)>& body) {
  at::parallel_for(0, count, grain, [&body](std::int64_t begin, std::int64_t end) {
    [[maybe_unused]] const FlushSubnormals flush;
    body(static_cast<int>(begin), static_cast<int>(end));
  });
}

float* scratch(int floats) {
  struct alignas(64) CacheLine {
    std::array<float, 16> values;
  };
  thread_local std::vector<CacheLine> memory;
  const int lines = ceil_div(floats, 16);
  if (std::ssize(memory) < lines) memory.resize(lines);
  return reinterpret_cast<float*>(memory.data());
}

}  // namespace ml::cpu
