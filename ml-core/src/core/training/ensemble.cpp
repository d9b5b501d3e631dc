#include <ml/core/training/ensemble.hpp>

#include <optional>
#include <utility>

#include <ml/base/random.hpp>
#include <ml/base/storage/members.hpp>
#include <ml/core/tensor/state.hpp>

#include "core/device/worker_thread.hpp"

namespace ml {
namespace {

class EnsembleTrainer final : public Trainable {
 public:
  EnsembleTrainer(std::vector<std::unique_ptr<Trainable>> members, Device device)
      : members_(std::move(members)) {
    if (device.is_cuda() && first().execution().path == Path::kFused)
      threads_.emplace(device, static_cast<int>(members_.size()));
  }

  Result<Metrics> train(std::int64_t iterations) override {
    std::vector<Result<Metrics>> all(members_.size());
    const auto train_one = [&](int member) { all[member] = members_[member]->train(iterations); };
    if (threads_) {
      ML_RETURN_IF_ERROR(threads_->run(train_one));
    } else {
      for (int member = 0; member < std::ssize(members_); ++member) train_one(member);
    }
    Metrics means;
    Metrics counts;
    for (std::size_t member = 0; member < members_.size(); ++member) {
      const Result<Metrics>& own = all[member];
      if (!own.ok()) return with_context(own.status(), concat("member ", member));
      for (const auto& [name, value] : *own) {
        means[name] += value;
        ++counts[name];
      }
    }
    for (auto& [name, value] : means) value /= counts[name];
    return means;
  }

  std::int64_t steps() const override { return first().steps(); }
  std::int64_t steps_per_iteration() const override { return first().steps_per_iteration(); }
  const ExecutionChoice& execution() const override { return first().execution(); }

  Diagnosis diagnosis() const override {
    Diagnosis all;
    for (std::size_t member = 0; member < members_.size(); ++member) {
      const Diagnosis own = members_[member]->diagnosis();
      for (const std::string& warning : own.warnings)
        all.warnings.push_back(concat("member ", member, ": ", warning));
      all.diverged = all.diverged || own.diverged;
    }
    return all;
  }

  Result<Checkpoint> checkpoint() const override {
    std::vector<Checkpoint> all;
    for (const std::unique_ptr<Trainable>& member : members_) {
      ML_ASSIGN_OR_RETURN(all.emplace_back(), member->checkpoint());
    }
    return join_members(all);
  }

  void declare(State& state) override {
    for (std::size_t member = 0; member < members_.size(); ++member)
      state.add_part(concat("member.", member), *members_[member]);
  }

 private:
  const Trainable& first() const { return *members_.front(); }

  std::vector<std::unique_ptr<Trainable>> members_;
  std::optional<WorkerThreads> threads_;
};

}  // namespace

std::uint64_t member_seed(std::uint64_t seed, int member) {
  return member == 0 ? seed : splitmix64(splitmix64(seed) + member);
}

std::unique_ptr<Trainable> ensemble_trainer(std::vector<std::unique_ptr<Trainable>> members,
                                            Device device) {
  if (members.size() == 1) return std::move(members.front());
  return std::make_unique<EnsembleTrainer>(std::move(members), device);
}

}  // namespace ml
