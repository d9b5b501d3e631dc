#include "dqn/stream_schedule.hpp"

#include <utility>

namespace ml::dqn {

Acting fastest_acting(const Plan& plan, Path path, Device device) {
  if (path != Path::kFused || !plan.spec.capturable) return Acting::kInOrder;
  const int rows = plan.sizes.part_rows();
  const bool batches_cover_environments =
      rows <= plan.spec.count && ceil_div(plan.spec.count, rows) == plan.batches();
  return device.is_cuda() && batches_cover_environments ? Acting::kInBatches : Acting::kBesideBatch;
}

StreamSchedule::StreamSchedule(SideStream side_stream) : side_stream_(std::move(side_stream)) {}

void StreamSchedule::collect(Acting acting, const Step& act, const Step& step) {
  switch (acting) {
    case Acting::kInOrder:
      act();
      step();
      break;
    case Acting::kBesideBatch:
      await_actions_ = side_stream_(act);
      await_step_ = side_stream_(step);
      break;
    case Acting::kInBatches:
      postponed_step_ = step;
  }
}

void StreamSchedule::beside_forward(const Step& work) { await_step_ = side_stream_(work); }

void StreamSchedule::beside_backward(bool is_last_batch, const Step& work) {
  const Step step = is_last_batch ? std::exchange(postponed_step_, nullptr) : nullptr;
  await_batch_ = side_stream_([work, step] {
    work();
    if (step) step();
  });
}

void StreamSchedule::await_actions() {
  if (await_actions_) std::exchange(await_actions_, nullptr)();
}

void StreamSchedule::end_batch() { std::exchange(await_batch_, nullptr)(); }

}  // namespace ml::dqn
