#include "bundle_arguments.hpp"

#include <ml/base/options.hpp>
#include <ml/infra/catalog.hpp>
#include <ml/infra/prediction/predict.hpp>

namespace ml::cli {

Flags RegistryArguments::flags(Flags more) {
  more.push_back({"--registry", "DIR", &registry, "The registry's folder (default: models)"});
  more.push_back({"--trust", "PEM", &key, "Take only bundles that this public key's owner signed"});
  return more;
}

Result<std::optional<runtime::PublicKey>> RegistryArguments::trusted() const {
  if (key.empty()) return std::nullopt;
  return runtime::PublicKey::read(key);
}

Result<ModelRegistry> RegistryArguments::open() const {
  ML_ASSIGN_OR_RETURN(const auto signer, trusted());
  return ModelRegistry(registry, signer);
}

Flags EnsembleArguments::flags(const Flags& more) {
  Flags all = {{"BUNDLE", "", &bundles,
                "A folder, or NAME or NAME@VERSION in the registry; several are an ensemble",
                true}};
  all.insert(all.end(), more.begin(), more.end());
  all.push_back(
      {"--combine", "RULE", &combine, "For an ensemble: vote (default), or mean exposure"});
  all.push_back({"--weights", "LIST", &weights, "For an ensemble, such as 2,1,1 (default: equal)"});
  return all;
}

Result<runtime::TraderOptions> EnsembleArguments::options(const Settings& limits) const {
  runtime::TraderOptions options{.make_adviser = advisers_from(default_catalog())};
  std::vector<std::string> items;
  OptionSet keys;
  ML_RETURN_IF_ERROR(
      keys.add("--combine", options.combine, runtime::kCombineNames, "").set(combine));
  ML_RETURN_IF_ERROR(keys.add("--weights", items, "").set(weights));
  for (const std::string& item : items) {
    ML_RETURN_IF_ERROR(OptionSet().add("--weights", options.weights.emplace_back(), "").set(item));
  }
  OptionSet limit_keys;
  declare(limit_keys, options.limits);
  ML_RETURN_IF_ERROR(apply_settings(limits, limit_keys));
  return options;
}

Flags StateArguments::flags(Flags more) {
  more.push_back(
      {"--state", "DIR", &folder, "Where positions and halts outlast a restart (default: state)"});
  more.push_back({"--no-state", "", &is_off, "Keep nothing, as for a replay"});
  return more;
}

}  // namespace ml::cli
