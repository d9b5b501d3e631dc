#include <filesystem>

#include <absl/strings/str_replace.h>

#include <ml/runtime/trader.hpp>

#include "support/bundles.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"
#include "support/markets.hpp"

namespace ml::test {
namespace {

namespace fs = std::filesystem;
using namespace runtime;
using Catch::Contains;

struct BundleFixture {
  Market market = market_of(thin_bars(300), real_account());
  Bundle bundle = bundle_of(random_policy({.branches = {5}}, 1, 48, 2), market, 7);
  PrivateKey key{{1, 2, 3}};
  TempDir dir;
  fs::path folder = dir.path() / "bundle";

  // As one who also mends the checksums would leave it.
  BundleFiles altered(const std::string& from, const std::string& to) const {
    BundleFiles files = must(pack(bundle));
    std::string& manifest = files.at("manifest.json");
    REQUIRE(absl::StrReplaceAll({{from, to}}, &manifest) == 1);
    files.at("SHA256SUMS") = sha256_of(manifest) + "  manifest.json\n";
    return files;
  }
};

void check_refused(const Result<Bundle>& result, const std::string& words) {
  CHECK(kind_of(result.status()) == ErrorKind::kCheckpoint);
  CHECK_THAT(message_of(result.status()), Contains(words));
}

TEST_CASE_METHOD(BundleFixture, "a bundle reads back whole, and int8 weights take a byte each") {
  const Policy rounded = quantized(must(policy_in(bundle.weights)));
  bundle.weights = to_checkpoint(rounded);
  bundle.source = {"runs/\"a\"\n<b>", "abc", "edge", "It gained."};
  bundle.reading = {{"data.timezone", "Asia/Tokyo"}};
  bundle.onnx = "graph";
  must(write_bundle(bundle, folder, key));
  const Bundle read = must(read_bundle(folder, key.public_key()));
  CHECK(read.fit == bundle.fit);
  CHECK(read.market.session == bundle.market.session);
  CHECK(read.market.costs == bundle.market.costs);
  CHECK(must(pack(read, key)) == must(read_files(folder)));
  CHECK(read.weights.tensors.at("0.0.weight").bytes.size() == 48 * 4);
  CHECK(must(policy_in(read.weights)).stages[0][0].weight == rounded.stages[0][0].weight);
}

TEST_CASE_METHOD(BundleFixture, "a flipped byte anywhere is refused, with or without a key") {
  bundle.onnx = "graph";
  BundleFiles files = must(pack(bundle, key));
  REQUIRE(files.size() == 5);
  for (auto& [name, bytes] : files) {
    for (std::size_t at = 0; at < bytes.size(); at += 1 + (bytes.size() / 400)) {
      const auto flip = static_cast<char>(1U << (at % 8));
      bytes[at] = static_cast<char>(bytes[at] ^ flip);
      CAPTURE(name, at);
      REQUIRE(kind_of(unpack(files).status()) == ErrorKind::kCheckpoint);
      bytes[at] = static_cast<char>(bytes[at] ^ flip);
    }
    BundleFiles fewer = files;
    fewer.erase(name);
    CHECK_FALSE(unpack(fewer).ok());
  }
  CHECK(unpack(files).ok());
}

TEST_CASE_METHOD(BundleFixture, "a manifest that lacks a section is refused") {
  const std::string section = GENERATE("files", "fit", "market", "source", "definitions");
  check_refused(unpack(altered('"' + section + "\":", "\"other\":")), "it is damaged");
}

TEST_CASE_METHOD(BundleFixture, "a trusted key refuses what is unsigned, altered or another's") {
  check_refused(unpack(must(pack(bundle)), key.public_key()), "not signed");
  check_refused(unpack(must(pack(bundle, PrivateKey{{9}})), key.public_key()), "another key");
  BundleFiles forged = altered("\"seed\": 7", "\"seed\": 8");
  CHECK(must(unpack(forged)).seed == 8);
  forged["manifest.sig"] = must(pack(bundle, key)).at("manifest.sig");
  check_refused(unpack(forged, key.public_key()), "was altered");
}

TEST_CASE_METHOD(BundleFixture,
                 "a newer format, other features, and paths that leave the bundle are refused") {
  check_refused(unpack(altered("\"version\": 1", "\"version\": 2")), "has format 2");
  check_refused(unpack(altered("\"rsi\"", "\"mfi\"")), "not those of this build");
  check_refused(unpack(altered("\"extra\": []", R"("extra": ["vix"])")), "there are 43 features");
  check_refused(unpack(altered("\"seed\": 7", "\"seed\": " + std::string(100'000, '['))),
                "nested too deeply");
  for (const std::string name : {"../model.safetensors", "/tmp/model.safetensors"}) {
    check_refused(unpack(altered("\"model.safetensors\"", '"' + name + '"')),
                  "no path may lead outside");
  }
  must(write_bundle(bundle, folder));
  fs::rename(folder / "model.safetensors", dir.path() / "outside");
  fs::create_symlink("../outside", folder / "model.safetensors");
  check_refused(read_bundle(folder), "outside the bundle");
  check_refused(read_bundle(dir.path() / "nothing"), "no bundle is here");
}

TEST_CASE_METHOD(BundleFixture, "a bundle is replaced only when asked, and other files stay") {
  must(write_bundle(bundle, folder, key));
  dir.write("bundle/notes.txt", "mine");
  CHECK_THAT(message_of(write_bundle(bundle, folder)), Contains("--force"));
  must(write_bundle(bundle, folder, {}, /*replace=*/true));
  CHECK(read_bundle(folder).ok());
  CHECK(read_text(folder / "notes.txt") == "mine");
  CHECK_FALSE(fs::exists(folder / "manifest.sig"));
}

}  // namespace
}  // namespace ml::test
