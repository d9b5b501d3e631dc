#pragma once

#include <cstdint>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "support/peers.hpp"

namespace ml::test {

using Curve = std::vector<std::pair<std::int64_t, float>>;

// The real one, on a folder of runs. It has two readers, which undo a restart in different ways:
// the fast one in Rust, and one in Python.
class TensorBoard {
 public:
  TensorBoard(const std::filesystem::path& runs, bool is_fast)
      : process_({"python3", "-m", "tensorboard.main", "--logdir", runs, "--host", "127.0.0.1",
                  "--port", std::to_string(port_.number()), "--samples_per_plugin",
                  "scalars=100000", "--load_fast", is_fast ? "true" : "false"}) {}

  // It loads in the background, so this waits until `expected` is shown, or gives up.
  Curve await(const std::string& run, const std::string& tag, const Curve& expected) const {
    Curve curve;
    Page page;
    eventually([&] {
      page = get(port_, "/data/plugin/scalars/scalars", {{"run", run}, {"tag", tag}});
      if (page.status != 200) return false;
      curve.clear();
      for (const auto& point : nlohmann::json::parse(page.body)) {
        curve.emplace_back(point.at(1), point.at(2));
      }
      return curve == expected;
    });
    if (page.status != 200) throw std::runtime_error(page.body + process_.err());
    return curve;
  }

 private:
  Port port_;
  Process process_;
};

}  // namespace ml::test
