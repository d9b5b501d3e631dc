#pragma once

#include <string>

#include "cli/program.hpp"
#include "support/bar_files.hpp"

namespace ml::test {

// Has a file of bars without a signal, and a configuration that trains at once and trades on them.
struct Researcher : Program {
  Researcher() {
    dir().write("bars.csv", bars_csv({.drift = 3e-4}));
    dir().write("tiny.yaml", R"(
{model: ppo, steps: 1024, device: cpu, data.file: bars.csv, validation.count: 2,
 ppo.environments: 8, features.select: false}
)");
  }

  Outcome train(const std::string& out, int seed, Words more = {}) const {
    more.insert(more.begin(),
                {"train", "tiny.yaml", "--json", "--out", out, "--seed", concat(seed)});
    return run(more);
  }

  nlohmann::json looks(const std::string& out, int seed, const Words& more = {}) const {
    return train(out, seed, more).json().at("looks");
  }
};

}  // namespace ml::test
