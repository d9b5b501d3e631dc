#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include <ml/base/status.hpp>

namespace ml {

class Catalog;

// Processes that share the trainings of a study. Rank 0 leads it, and the others call assist().
// Messages from one rank to another arrive whole and in order. One thread makes all calls.
class Cluster {
 public:
  struct Message {
    int from = 0;
    std::string bytes;
  };

  virtual ~Cluster() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  virtual int local_size() const = 0;  // the ranks on this machine

  // Neither waits for the other side.
  virtual Status send(int to, std::string bytes) = 0;
  virtual Result<std::optional<Message>> receive() = 0;
};

// The processes that Open MPI's mpirun started with this one, or null if there are none. Only then
// is the MPI library loaded. Every one of them must call this, once.
Result<std::unique_ptr<Cluster>> join_mpi();

// Trains what rank 0 hands out from within tune() or walk_forward(), until that returns. Each rank
// reads the same data from the same path, and only rank 0 writes. Errors go to rank 0, so this
// fails only where messages do.
Status assist(Cluster& cluster, const Catalog& catalog, const std::stop_token& stop = {});

}  // namespace ml
