// Open MPI is loaded at run time, so that the program starts where it is not installed.
#include <algorithm>
#include <cstdlib>
#include <limits>
#include <list>

#include <absl/strings/numbers.h>

#include <ml/infra/studies/cluster.hpp>

#if ML_MPI
#include <dlfcn.h>
#include <mpi.h>
#endif

namespace ml {
namespace {

int count_in(const char* variable) {
  const char* text = std::getenv(variable);
  int count = 1;
  return text != nullptr && absl::SimpleAtoi(text, &count) ? std::max(count, 1) : 1;
}

#if ML_MPI

constexpr const char* kLibrary = "libmpi.so.40";  // Open MPI 3 to 5
constexpr int kTag = 0x6D6C;

// NOLINTNEXTLINE(bugprone-macro-parentheses): it is also the symbol's name
#define ML_MPI_CALL(function, ...) \
  checked(#function,               \
          reinterpret_cast<decltype(&function)>(dlsym(RTLD_DEFAULT, #function))(__VA_ARGS__))

Status checked(std::string_view function, int code) {
  if (code == MPI_SUCCESS) return ok();
  return error(ErrorKind::kOther, function, " failed with MPI error ", code,
               "; check the other ranks, and go on with --resume");
}

// mpi.h's constants are addresses within the library.
template <class Handle>
Handle constant(const char* name) {
  return static_cast<Handle>(dlsym(RTLD_DEFAULT, name));
}

class MpiCluster final : public Cluster {
 public:
  MpiCluster() = default;
  MpiCluster(const MpiCluster&) = delete;
  MpiCluster& operator=(const MpiCluster&) = delete;

  ~MpiCluster() override {
    for (PendingSend& pending : pending_) {
      ML_MPI_CALL(MPI_Wait, &pending.request, MPI_STATUS_IGNORE).IgnoreError();
    }
    if (started_) ML_MPI_CALL(MPI_Finalize, ).IgnoreError();
  }

  // A program that uses MPI itself has started it, and ends it.
  Status start() {
    int running = 0;
    ML_RETURN_IF_ERROR(ML_MPI_CALL(MPI_Initialized, &running));
    if (running == 0) {
      int level = 0;
      ML_RETURN_IF_ERROR(
          ML_MPI_CALL(MPI_Init_thread, nullptr, nullptr, MPI_THREAD_FUNNELED, &level));
      started_ = true;
      ML_RETURN_IF_ERROR(ML_MPI_CALL(MPI_Comm_set_errhandler, world_,
                                     constant<MPI_Errhandler>("ompi_mpi_errors_return")));
    }
    ML_RETURN_IF_ERROR(ML_MPI_CALL(MPI_Comm_rank, world_, &rank_));
    return ML_MPI_CALL(MPI_Comm_size, world_, &size_);
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  int local_size() const override { return count_in("OMPI_COMM_WORLD_LOCAL_SIZE"); }

  Status send(int to, std::string bytes) override {
    if (bytes.size() > std::numeric_limits<int>::max()) {
      return error(ErrorKind::kMemory, "a model of over 2 GiB cannot be sent to another rank");
    }
    PendingSend& pending = pending_.emplace_back(PendingSend{.bytes = std::move(bytes)});
    Status status =
        ML_MPI_CALL(MPI_Isend, pending.bytes.data(), static_cast<int>(pending.bytes.size()), byte_,
                    to, kTag, world_, &pending.request);
    if (!status.ok()) pending_.pop_back();
    return status;
  }

  Result<std::optional<Message>> receive() override {
    ML_RETURN_IF_ERROR(drop_delivered());
    int found = 0;
    MPI_Status about{};
    ML_RETURN_IF_ERROR(ML_MPI_CALL(MPI_Iprobe, MPI_ANY_SOURCE, kTag, world_, &found, &about));
    if (found == 0) return std::nullopt;
    int size = 0;
    ML_RETURN_IF_ERROR(ML_MPI_CALL(MPI_Get_count, &about, byte_, &size));
    Message message{.from = about.MPI_SOURCE, .bytes = std::string(size, '\0')};
    ML_RETURN_IF_ERROR(ML_MPI_CALL(MPI_Recv, message.bytes.data(), size, byte_, message.from, kTag,
                                   world_, MPI_STATUS_IGNORE));
    return message;
  }

 private:
  struct PendingSend {
    std::string bytes;
    MPI_Request request = nullptr;
  };

  Status drop_delivered() {
    for (auto pending = pending_.begin(); pending != pending_.end();) {
      int delivered = 0;
      ML_RETURN_IF_ERROR(ML_MPI_CALL(MPI_Test, &pending->request, &delivered, MPI_STATUS_IGNORE));
      pending = delivered != 0 ? pending_.erase(pending) : std::next(pending);
    }
    return ok();
  }

  MPI_Comm world_ = constant<MPI_Comm>("ompi_mpi_comm_world");
  MPI_Datatype byte_ = constant<MPI_Datatype>("ompi_mpi_byte");
  bool started_ = false;
  int rank_ = 0;
  int size_ = 1;
  std::list<PendingSend> pending_;  // MPI reads them until they are delivered
};

Result<std::unique_ptr<Cluster>> connect() {
  // Its own plug-ins need its symbols to be global.
  if (dlopen(kLibrary, RTLD_NOW | RTLD_GLOBAL) == nullptr) {
    return error(ErrorKind::kConfiguration, "mpirun started this, but Open MPI's library cannot ",
                 "be loaded (", dlerror(), "); add its folder to LD_LIBRARY_PATH");
  }
  auto cluster = std::make_unique<MpiCluster>();
  ML_RETURN_IF_ERROR(cluster->start());
  return cluster;
}

#else

Result<std::unique_ptr<Cluster>> connect() {
  return error(ErrorKind::kConfiguration, "mpirun started this, but the build has no MPI; ",
               "install Open MPI's headers and build again, or run without mpirun");
}

#endif

}  // namespace

Result<std::unique_ptr<Cluster>> join_mpi() {
  if (count_in("OMPI_COMM_WORLD_SIZE") == 1) return nullptr;
  return connect();
}

}  // namespace ml
