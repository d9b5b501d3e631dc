#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <ml/base/market/backtest/strategy.hpp>
#include <ml/base/market/features/cross_section.hpp>
#include <ml/base/market/portfolio/panel.hpp>
#include <ml/base/storage/checkpoint.hpp>
#include <ml/runtime/keys.hpp>

namespace ml::runtime {

// A trained model with all that it needs to take, live, the decisions of its backtest.
struct Bundle {
  struct Source {
    std::string run;
    std::string weights_sha256;  // of the run's best checkpoint
    std::string verdict;         // empty where the run has none
    std::string reason;
  };

  std::string model;
  Checkpoint weights;
  MarketOptions market;
  MarketFit fit;
  std::vector<std::string> extra_features;
  std::uint64_t seed = 0;                      // of the backtest's queue draws
  double cost_margin = 0;                      // a forecaster's
  std::map<std::string, std::string> reading;  // the keys under data that the run set
  Source source;
  std::string onnx;  // the bytes of model.onnx, if there is one

  // Of a portfolio: those that it was trained on. market.instruments holds their own terms.
  std::vector<std::string> symbols;
  InstrumentFits fits;

  std::string sha256;  // of its manifest, which names it; set by reading

  bool is_portfolio() const { return !symbols.empty(); }

  int features() const {
    return kMarketFeatures + (fit.pooled > 0 ? kPanelFeatures : 0) +
           static_cast<int>(extra_features.size() + market.features.returns_over.size());
  }
  int observation_size() const { return observation_size_for(features()); }
  bool is_int8() const;
};

// Reading never runs code, and checks every file's SHA-256. With a trusted key the bundle must also
// be signed by it. Whatever is wrong with a bundle is an error of the kind kCheckpoint.
Result<Bundle> read_bundle(const std::filesystem::path& folder,
                           const std::optional<PublicKey>& trusted = {});

// The folder must be new or empty. With `replace` it may hold a bundle, whose own files are then
// replaced. After a kill it has the old bundle or the new one.
Status write_bundle(const Bundle& bundle, const std::filesystem::path& folder,
                    const std::optional<PrivateKey>& signer = {}, bool replace = false);

// The same in two steps, through each file's name and bytes.
using BundleFiles = std::map<std::string, std::string>;
Result<BundleFiles> read_files(const std::filesystem::path& folder);
Result<Bundle> unpack(const BundleFiles& files, const std::optional<PublicKey>& trusted = {});
Result<BundleFiles> pack(const Bundle& bundle, const std::optional<PrivateKey>& signer = {});
Status write_files(const BundleFiles& files, const std::filesystem::path& folder,
                   bool replace = false);

using StrategyLoader = std::function<Result<Strategy>(const Bundle&)>;

// For DQN with any head, PPO, whatever else is saved as a Policy, and ensembles of those.
Result<Strategy> load_policy_strategy(const Bundle& bundle);

}  // namespace ml::runtime
