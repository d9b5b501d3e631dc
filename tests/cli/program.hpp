#pragma once

#include <string>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "support/files.hpp"

namespace ml::test {

using Words = std::vector<std::string>;

struct Outcome {
  int exit_code = 0;
  std::string out;
  std::string err;

  // Standard output, which must be one JSON object from a command that succeeded.
  nlohmann::json json() const;
};

// Runs a program that lies beside this one, in a folder of its own.
class Program {
 public:
  explicit Program(std::string name = "mltrade") : name_(std::move(name)) {}

  // `variables` are NAME=value, and add to the environment. A command may follow them, as for env.
  Outcome run(const Words& arguments, const Words& variables = {}) const;

  // The same with standard error on a terminal.
  Outcome run_on_terminal(const Words& arguments, const Words& variables = {}) const;

  const TempDir& dir() const { return dir_; }

 private:
  Outcome spawn(const Words& arguments, const Words& variables, const std::string& err) const;

  std::string name_;
  TempDir dir_;
  TempDir streams_;
};

}  // namespace ml::test
