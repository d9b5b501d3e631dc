#pragma once

#include <filesystem>

#include <ml/infra/serving/model_registry.hpp>

#include "support/bundles.hpp"
#include "support/files.hpp"
#include "support/markets.hpp"

namespace ml::test {

// A registry, and bundles to put into it.
struct RegistryFixture {
  TempDir dir;
  Market market = market_of(thin_bars(400));
  std::filesystem::path registry = dir.path() / "models";
  ModelRegistry store{registry};

  runtime::Bundle bundle(int seed) const {
    return bundle_of(random_policy({.branches = {5, 3, 3}}, seed), market);
  }

  std::filesystem::path written(const runtime::Bundle& bundle, const std::string& name) const {
    must(runtime::write_bundle(bundle, dir.path() / name));
    return dir.path() / name;
  }
  std::filesystem::path written(int seed) const { return written(bundle(seed), concat("b", seed)); }
};

}  // namespace ml::test
