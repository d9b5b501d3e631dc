#include <algorithm>
#include <atomic>
#include <filesystem>
#include <memory>
#include <stop_token>
#include <string>

#include <c10/core/CPUAllocator.h>

#include <ml/infra/catalog.hpp>

#include "support/run_fixture.hpp"

namespace ml::test {
namespace {

using Catch::Contains;

// Counts the bytes of the CPU tensors that are made while it lives. They must not outlive it.
class CountingAllocator final : public c10::Allocator {
 public:
  CountingAllocator() : usual_(c10::GetCPUAllocator()) { c10::SetCPUAllocator(this); }
  ~CountingAllocator() override { c10::SetCPUAllocator(usual_); }
  CountingAllocator(const CountingAllocator&) = delete;
  CountingAllocator& operator=(const CountingAllocator&) = delete;

  c10::DataPtr allocate(std::size_t bytes) override {
    auto* block = new Block{usual_->allocate(bytes), bytes, this};
    peak_ = std::max<std::size_t>(peak_, now_ += bytes);
    return {block->memory.get(), block, release, at::kCPU};
  }
  void copy_data(void* to, const void* from, std::size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

  double peak() const { return static_cast<double>(peak_); }

 private:
  struct Block {
    c10::DataPtr memory;
    std::size_t bytes;
    CountingAllocator* meter;
  };
  static void release(void* context) {
    const std::unique_ptr<Block> block(static_cast<Block*>(context));
    block->meter->now_ -= block->bytes;
  }

  c10::Allocator* usual_;
  std::atomic<std::size_t> now_ = 0;
  std::atomic<std::size_t> peak_ = 0;
};

Settings settings_of(const std::string& words) {
  Settings settings = {{"validation.count", "1"}, {"checkpoint.keep", "0"}};
  for (const auto word : absl::StrSplit(words, ' ')) {
    settings.push_back(must(parse_setting(std::string(word))));
  }
  return settings;
}

TEST_CASE("the estimate is within 15% of the tensors' peak") {
  const std::string dqn = "steps=6144 dqn.environments=2048 dqn.updates=1 ";
  const std::string eager = dqn + "path=reference dqn.batch=2048 ";
  const std::string ppo = "model=ppo steps=16384 ppo.environments=512 ppo.epochs=1 ";
  const std::string words = GENERATE_COPY(
      dqn + "dqn.replay_capacity=100000", dqn + "dqn.replay=rank dqn.replay_capacity=50000",
      dqn + "dqn.atoms=51 dqn.batch=2048", dqn + "dqn.trunk=512,512 dqn.stream_width=128",
      dqn + "dqn.batch=4096 dqn.accumulation=2 dqn.dueling=false dqn.noisy=false",
      eager + "dqn.head=qr", eager + "dqn.atoms=51", eager + "dqn.head=iqn",
      eager + "dqn.head=scalar dqn.trunk=512,256", eager + "dqn.atoms=11 dqn.regime_heads=true",
      dqn + "path=reference dqn.branching=false",
      dqn + "path=reference dqn.trunk=512,512 dqn.stream_width=128", ppo + "ppo.trunk=256,256",
      ppo + "ppo.minibatches=1 path=reference ppo.trunk=128,128",
      ppo + "path=reference curiosity.weight=1", ppo + "curiosity.weight=1 curiosity.width=4096");
  CAPTURE(words);
  const RunFixture fixture{.catalog = default_catalog()};
  const CountingAllocator meter;
  const RunSummary summary = must(fixture.run(settings_of(words)));
  const MemoryProfile& memory = summary.training.memory;
  const auto tensors = memory.estimated_bytes - memory.estimated_parts.at("the features");
  CHECK(static_cast<double>(tensors) / meter.peak() == Approx(1).margin(0.15));
}

TEST_CASE("sizes that were left open shrink to a limit, and those that were chosen are refused") {
  const RunFixture fixture{.catalog = default_catalog()};
  const auto [open, chosen, shrunk, advice] =
      GENERATE(table<std::string, std::string, std::string, std::string>({
          {"steps=1000000", "dqn.replay_capacity=262144", "a replay of 16384",
           "lower dqn.replay_capacity"},
          {"steps=4096 dqn.batch=16384 dqn.trunk=64,64 dqn.stream_width=32 env.router=false",
           "dqn.accumulation=1", "batches of 16 x 1024", "lower dqn.batch"},
          {"model=ppo env.router=false steps=16384 ppo.environments=512 ppo.minibatches=1",
           "ppo.accumulation=1", "ppo.accumulation=8", "raising ppo.accumulation"},
      }));
  CAPTURE(open);
  const std::string limited = open + " memory.limit_mib=14";
  const auto refused = fixture.run(settings_of(limited + " " + chosen));
  check_error(refused, ErrorKind::kMemory, "14 MiB are allowed by memory.limit_mib; ");
  check_error(refused, ErrorKind::kMemory, advice);
  CHECK_FALSE(std::filesystem::exists(fixture.out));

  std::string warnings;
  std::stop_source stop;
  const CountingAllocator meter;
  fixture
      .run(settings_of(limited), false,
           {.on_warning = [&](const std::string& text) { warnings += text; },
            .on_progress =
                [&](const Progress& at) {
                  if (at.steps >= 2100) stop.request_stop();
                },
            .stop = stop.get_token()})
      .IgnoreError();
  CHECK_THAT(warnings, Contains(shrunk));
  CHECK(meter.peak() < 14 << 20);
}

}  // namespace
}  // namespace ml::test
