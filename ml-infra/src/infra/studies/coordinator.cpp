// Both sides of the conversation between ranks. Rank 0 sends `brief`, then `assignment`s, and
// `quit`. The other answers `ready` and an `outcome` for each, or `failure`, and at last `bye`.
#include "infra/studies/coordinator.hpp"

#include <algorithm>
#include <thread>
#include <utility>

#include <ml/base/build.hpp>
#include <ml/core/device/guarded.hpp>

namespace ml {
namespace {

Status send(Cluster& cluster, int to, const char* kind, Json body = Json::object()) {
  body["kind"] = kind;
  std::string bytes;
  Json::to_cbor(body, bytes);
  return cluster.send(to, std::move(bytes));
}

// Null where none has come. Its "from" is the sender.
Result<Json> receive(Cluster& cluster) {
  ML_ASSIGN_OR_RETURN(const std::optional<Cluster::Message> message, cluster.receive());
  if (!message) return Json();
  Json body = Json::from_cbor(message->bytes);
  body["from"] = message->from;
  return body;
}

// Drops all else that comes.
Status await(Cluster& cluster, const char* kind, int count) {
  while (count > 0) {
    ML_ASSIGN_OR_RETURN(const Json message, receive(cluster));
    if (message.is_null()) {
      pause_briefly();
    } else if (message.at("kind") == kind) {
      --count;
    }
  }
  return ok();
}

class RemoteWorker {
 public:
  RemoteWorker(Cluster& cluster, const Catalog& catalog) : cluster_(cluster), context_{catalog} {}

  // Until it is told to quit.
  Status work(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      ML_ASSIGN_OR_RETURN(const Json message, receive(cluster_));
      if (message.is_null()) {
        ML_RETURN_IF_ERROR(deliver());
      } else if (message.at("kind") == "quit") {
        return ok();
      } else if (pool_) {
        pool_->start(assignment_from(message));
      } else {
        ML_RETURN_IF_ERROR(set_up(message));
      }
    }
    return error(ErrorKind::kStopped, "it was stopped; go on with --resume");
  }

 private:
  Status set_up(const Json& brief) {
    if (brief.at("mltrade") != kVersion) {
      return error(ErrorKind::kConfiguration, "it has mltrade ", kVersion, " and rank 0 has ",
                   dump(brief.at("mltrade")), "; install the same on all");
    }
    context_.settings = settings_from(brief.at("settings"));
    ML_ASSIGN_OR_RETURN(const RunConfig config, context_.configured({}));
    ExecutorOptions options{.processes = cluster_.local_size()};
    ML_ASSIGN_OR_RETURN(options.devices, select_devices(config.options.device));
    if (brief.at("workers") != 0) options.workers = brief.at("workers").get<int>();
    ML_ASSIGN_OR_RETURN(const OpenTask opened, context_.open({}, options.devices.front()));
    if (const std::string own = opened.task->identity(); brief.at("identity") != own) {
      return error(ErrorKind::kData, "it reads ", own, ", which are not rank 0's data; give every ",
                   "machine the same file at the same path");
    }
    const int workers = pool_.emplace(context_, options, nullptr).executor().workers();
    return send(cluster_, 0, "ready", {{"workers", workers}});
  }

  Status deliver() {
    std::optional<Outcome> outcome;
    if (pool_) {
      ML_ASSIGN_OR_RETURN(outcome, pool_->take());
    }
    if (!outcome) {
      pause_briefly();
      return ok();
    }
    Json body = json_of(*outcome);
    if (outcome->model) {
      ML_ASSIGN_OR_RETURN(const std::string bytes, encode_checkpoint(*outcome->model));
      body["model"] = Json::binary({bytes.begin(), bytes.end()});
    }
    return send(cluster_, 0, "outcome", std::move(body));
  }

  Cluster& cluster_;
  StudyContext context_;
  std::optional<WorkerPool> pool_;
};

}  // namespace

void pause_briefly() { std::this_thread::sleep_for(std::chrono::milliseconds(2)); }

Status assist(Cluster& cluster, const Catalog& catalog, const std::stop_token& stop) {
  return guarded([&] {
    const Status status = guarded([&] { return RemoteWorker(cluster, catalog).work(stop); });
    if (!status.ok()) {
      const Json body = {{"error", static_cast<int>(kind_of(status))},
                         {"message", message_of(status)}};
      ML_RETURN_IF_ERROR(send(cluster, 0, "failure", body));
      ML_RETURN_IF_ERROR(await(cluster, "quit", 1));
    }
    return send(cluster, 0, "bye");
  });
}

Coordinator::Coordinator(Cluster* cluster)
    : cluster_(cluster), ranks_(cluster != nullptr && cluster->rank() == 0 ? cluster->size() : 1) {}

Status Coordinator::check_leads() const {
  if (cluster_ == nullptr || cluster_->rank() == 0) return ok();
  return error(ErrorKind::kConfiguration, "rank ", cluster_->rank(),
               " cannot lead a study; call assist() there");
}

Coordinator::~Coordinator() {
  const int others = static_cast<int>(ranks_.size()) - 1;
  if (others == 0) return;
  guarded([&] {
    for (int rank = 1; rank <= others; ++rank) ML_RETURN_IF_ERROR(send(*cluster_, rank, "quit"));
    return await(*cluster_, "bye", others);
  }).IgnoreError();
}

Status Coordinator::send_setup(WorkerPool& own, const Settings& settings,
                               const std::string& identity, std::optional<int> workers) {
  own_ = &own;
  ranks_.front().workers = own.executor().workers();
  const Json body = {{"mltrade", kVersion},
                     {"settings", json_of(settings)},
                     {"identity", identity},
                     {"workers", workers.value_or(0)}};
  for (int rank = 1; rank < std::ssize(ranks_); ++rank) {
    ML_RETURN_IF_ERROR(send(*cluster_, rank, "brief", body));
  }
  return ok();
}

bool Coordinator::is_ready() const { return std::ranges::count(ranks_, 0, &Rank::workers) == 0; }

int Coordinator::workers() const {
  int sum = 0;
  for (const Rank& rank : ranks_) sum += rank.workers;
  return sum;
}

Status Coordinator::dispatch(std::deque<Assignment>& assignments) {
  const auto load = [](const Rank& rank) { return static_cast<double>(rank.busy) / rank.workers; };
  for (; !assignments.empty(); assignments.pop_front()) {
    const auto rank = std::ranges::min_element(ranks_, {}, load);
    if (rank->busy == rank->workers) break;
    ++rank->busy;
    if (const auto to = static_cast<int>(rank - ranks_.begin()); to > 0) {
      ML_RETURN_IF_ERROR(send(*cluster_, to, "assignment", json_of(assignments.front())));
    } else {
      own_->start(assignments.front());
    }
  }
  return ok();
}

Result<std::optional<Outcome>> Coordinator::take() {
  ML_ASSIGN_OR_RETURN(std::optional<Outcome> own, own_->take());
  if (own) --ranks_.front().busy;
  if (own || cluster_ == nullptr) return own;

  ML_ASSIGN_OR_RETURN(const Json message, receive(*cluster_));
  if (message.is_null()) return std::nullopt;
  const int from = message.at("from");
  if (message.at("kind") == "failure") {
    return error(static_cast<ErrorKind>(message.at("error").get<int>()), "rank ", from, ": ",
                 message.at("message").get<std::string>());
  }
  if (message.at("kind") == "ready") {
    ranks_.at(from).workers = message.at("workers");
    return std::nullopt;
  }
  --ranks_.at(from).busy;
  Outcome outcome = outcome_from(message);
  if (message.contains("model")) {
    const Json::binary_t& bytes = message.at("model").get_binary();
    ML_ASSIGN_OR_RETURN(Checkpoint model,
                        decode_checkpoint(std::string(bytes.begin(), bytes.end())));
    outcome.model = std::make_shared<Checkpoint>(std::move(model));
  }
  return outcome;
}

}  // namespace ml
