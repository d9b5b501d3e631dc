#include <csignal>
#include <utility>

#include "infra/monitoring/bounded_server.hpp"

namespace ml::monitoring {
namespace {

constexpr std::chrono::milliseconds kJoinTimeout(200);

}  // namespace

NetworkThread::NetworkThread(std::function<void()> work) {
  std::packaged_task<void()> task([work = std::move(work)] {
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
    work();
  });
  ended_ = task.get_future();
  thread_ = std::thread(std::move(task));
}

NetworkThread::~NetworkThread() {
  if (ends_within(kJoinTimeout)) {
    thread_.join();
  } else {
    thread_.detach();
  }
}

bool NetworkThread::ends_within(std::chrono::milliseconds wait) const {
  return ended_.wait_for(wait) == std::future_status::ready;
}

}  // namespace ml::monitoring
