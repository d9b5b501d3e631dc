#include <ml/runtime/bundle.hpp>

#include <algorithm>
#include <array>
#include <utility>

#include <ml/base/market/backtest/strategies.hpp>
#include <ml/base/storage/detail/folder.hpp>

#include "runtime/manifest.hpp"

namespace ml::runtime {
namespace {

namespace fs = std::filesystem;

constexpr const char* kWeights = "model.safetensors";
constexpr const char* kOnnx = "model.onnx";
constexpr const char* kManifest = "manifest.json";
constexpr const char* kSignature = "manifest.sig";
constexpr const char* kSums = "SHA256SUMS";  // written last: it marks a whole bundle

constexpr std::size_t kMaxManifestBytes = 16UL << 20U;

// The only names that are ever opened, whatever a manifest says, and their maximum sizes.
constexpr std::array<std::pair<const char*, std::size_t>, 5> kFiles = {
    {{kWeights, 2UL << 30U},
     {kOnnx, 2UL << 30U},
     {kManifest, kMaxManifestBytes},
     {kSignature, 64},
     {kSums, 4096}}};

Status bad_bundle(const auto&... why) { return error(ErrorKind::kCheckpoint, why...); }

// As sha256sum writes and checks them. The manifest holds those of the other files.
std::string sums_of(const BundleFiles& files) {
  std::string sums;
  for (const char* name : {kManifest, kSignature}) {
    if (files.contains(name)) sums += concat(sha256_of(files.at(name)), "  ", name, "\n");
  }
  return sums;
}

Status check_signature(const BundleFiles& files, const PublicKey& trusted) {
  if (!files.contains(kSignature)) {
    return bad_bundle(
        "the bundle is not signed, and a trusted key was given; export it with --sign");
  }
  if (trusted.verifies(files.at(kManifest), files.at(kSignature))) return ok();
  return bad_bundle(
      "the signature does not match: the bundle was altered, or signed by another key");
}

Status check_files(const BundleFiles& files, const Manifest& manifest) {
  for (const auto& [name, sha256] : manifest.files) {
    if (name == kWeights || name == kOnnx) continue;
    return bad_bundle(kManifest, " names the file '", name.substr(0, 200), "'; a bundle holds ",
                      kWeights, " and ", kOnnx, ", and no path may lead outside it");
  }
  if (files.at(kSums) != sums_of(files)) {
    return bad_bundle(kManifest, " or its signature does not match ", kSums,
                      ", so the bundle was damaged or altered");
  }
  for (const char* name : {kWeights, kOnnx}) {
    const auto listed = manifest.files.find(name);
    if (!files.contains(name)) {
      if (listed != manifest.files.end()) return bad_bundle(name, " is missing");
    } else if (listed == manifest.files.end() || listed->second != sha256_of(files.at(name))) {
      return bad_bundle(name, " does not match its SHA-256, so it was damaged or altered");
    }
  }
  return ok();
}

// Other programs have files of the same names.
Status check_destination(const fs::path& folder, bool replace) {
  std::error_code failure;
  const auto is_unused = [](const fs::directory_entry& entry) { return is_scratch(entry.path()); };
  if (std::ranges::all_of(fs::directory_iterator(folder, failure), is_unused) && !failure)
    return ok();
  if (!claims_to_be_manifest(read_file(folder / kManifest, kMaxManifestBytes).value_or(""))) {
    return error(ErrorKind::kConfiguration, folder.string(),
                 " is not empty and holds no bundle; choose a new or empty --out");
  }
  if (replace) return ok();
  return error(ErrorKind::kConfiguration, folder.string(),
               " is not empty; choose another --out, or replace the bundle with --force");
}

}  // namespace

bool Bundle::is_int8() const {
  return std::ranges::any_of(weights.tensors,
                             [](const auto& named) { return named.second.dtype == DType::kI8; });
}

Result<BundleFiles> pack(const Bundle& bundle, const std::optional<PrivateKey>& signer) {
  BundleFiles files;
  ML_ASSIGN_OR_RETURN(files[kWeights], encode_checkpoint(bundle.weights));
  if (!bundle.onnx.empty()) files[kOnnx] = bundle.onnx;
  std::map<std::string, std::string> hashes;
  for (const auto& [name, bytes] : files) hashes[name] = sha256_of(bytes);
  files[kManifest] = manifest_text(bundle, hashes);
  if (signer) files[kSignature] = signer->sign(files[kManifest]);
  files[kSums] = sums_of(files);
  return files;
}

Result<Bundle> unpack(const BundleFiles& files, const std::optional<PublicKey>& trusted) {
  if (!files.contains(kManifest)) {
    return bad_bundle("no bundle is here; give a folder that mltrade export wrote");
  }
  if (trusted) ML_RETURN_IF_ERROR(check_signature(files, *trusted));
  Result<Manifest> manifest = parse_manifest(files.at(kManifest));
  if (!manifest.ok()) return bad_bundle(kManifest, ": ", message_of(manifest.status()));
  for (const char* name : {kWeights, kSums}) {
    if (!files.contains(name))
      return bad_bundle(name, " is missing; copy or export the bundle again");
  }
  ML_RETURN_IF_ERROR(check_files(files, *manifest));

  Bundle bundle = std::move(manifest->bundle);
  Result<Checkpoint> weights = decode_checkpoint(files.at(kWeights));
  if (!weights.ok()) return with_context(weights.status(), kWeights);
  bundle.weights = *std::move(weights);
  if (files.contains(kOnnx)) bundle.onnx = files.at(kOnnx);
  bundle.sha256 = sha256_of(files.at(kManifest));
  return bundle;
}

Result<BundleFiles> read_files(const fs::path& folder) {
  ML_RETURN_IF_ERROR(recover_folder(folder, kSums));
  BundleFiles files;
  for (const auto& [name, max_bytes] : kFiles) {
    std::error_code absent;
    const fs::file_status status = fs::symlink_status(folder / name, absent);
    if (status.type() == fs::file_type::not_found) continue;
    if (!absent && !fs::is_regular_file(status)) {
      return bad_bundle((folder / name).string(),
                        ": it is a link or a special file, which could lead",
                        " outside the bundle; copy the bundle with cp -rL");
    }
    ML_ASSIGN_OR_RETURN(files[name], read_file(folder / name, max_bytes, ErrorKind::kCheckpoint));
  }
  return files;
}

Status write_files(const BundleFiles& files, const fs::path& folder, bool replace) {
  ML_RETURN_IF_ERROR(make_folder(folder));
  const FolderLock lock(folder);
  ML_RETURN_IF_ERROR(lock.status());
  ML_RETURN_IF_ERROR(finish_staged(folder, kSums));
  ML_RETURN_IF_ERROR(check_destination(folder, replace));

  const fs::path staging = staging_folder(folder);
  ML_RETURN_IF_ERROR(remove_path(staging));
  ML_RETURN_IF_ERROR(make_folder(staging));
  std::vector<fs::path> old;
  for (const auto& [name, max_bytes] : kFiles) {
    old.emplace_back(name);
    if (files.contains(name))
      ML_RETURN_IF_ERROR(write_file_atomically(staging / name, files.at(name)));
  }
  return commit_staged(folder, old, kSums);
}

Result<Bundle> read_bundle(const fs::path& folder, const std::optional<PublicKey>& trusted) {
  ML_ASSIGN_OR_RETURN(const BundleFiles files, read_files(folder));
  Result<Bundle> bundle = unpack(files, trusted);
  if (!bundle.ok()) return with_context(bundle.status(), folder.string());
  return bundle;
}

Status write_bundle(const Bundle& bundle, const fs::path& folder,
                    const std::optional<PrivateKey>& signer, bool replace) {
  ML_ASSIGN_OR_RETURN(const BundleFiles files, pack(bundle, signer));
  return write_files(files, folder, replace);
}

Result<Strategy> load_policy_strategy(const Bundle& bundle) {
  if (!holds_policy(bundle.weights)) {
    return error(ErrorKind::kCheckpoint, "the model '", bundle.model, "' needs LibTorch;",
                 " use mltrade predict or serve, or ml::advisers_from()");
  }
  ML_ASSIGN_OR_RETURN(std::vector<Policy> policies, policies_in(bundle.weights));
  Result<Strategy> strategy = strategy_of(std::move(policies), bundle.observation_size());
  if (strategy.ok()) return strategy;
  return error(ErrorKind::kCheckpoint, message_of(strategy.status()));
}

}  // namespace ml::runtime
