#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>

#include "infra/serving/protocol.hpp"

namespace ml::serving {

// A file of whole lines of JSON. It is opened for each, so it can be rotated, and threads and
// processes may share it.
class AuditLog {
 public:
  // Each line names `state`, which tells the servers that share the file apart.
  AuditLog(std::filesystem::path file, std::string state)
      : file_(std::move(file)), state_(std::move(state)) {}

  // The line is on the disk when this returns, and after an error none of it is in the file.
  Status append(const char* event, Json record) const;

  // Where the next line goes, at the earliest.
  std::uintmax_t end() const;

  // Whether a whole line from `offset` on has this under "id".
  bool holds(const std::string& id, std::uintmax_t offset) const;

 private:
  std::filesystem::path file_;
  std::string state_;
};

}  // namespace ml::serving
