#include <cstring>
#include <filesystem>

#include <rapidcheck.h>

#include <ml/base/storage/checkpoint.hpp>
#include <ml/base/storage/detail/file.hpp>

#include "support/catch.hpp"
#include "support/files.hpp"
#include "support/results.hpp"

namespace ml {
namespace {

using Catch::Contains;
using test::must;

template <class T>
// NOLINTNEXTLINE(performance-unnecessary-value-param): it is moved
HostTensor tensor(DType dtype, std::vector<std::int64_t> shape, const std::vector<T>& values) {
  const auto bytes = std::as_bytes(std::span(values));
  return {.dtype = dtype, .shape = std::move(shape), .bytes = {bytes.begin(), bytes.end()}};
}

Checkpoint sample() {
  return {.tensors = {{"a.mask", tensor<std::uint8_t>(DType::kU8, {3}, {1, 0, 1})},
                      {"empty", tensor<std::int32_t>(DType::kI32, {0, 4}, {})},
                      {"prices", tensor<double>(DType::kF64, {1}, {5000.25})},
                      {"step", tensor<std::int64_t>(DType::kI64, {}, {7})},
                      {"weight", tensor<float>(DType::kF32, {2, 2}, {1, -2, 0.5, 4})}},
          .metadata = {{"model", "dqn"}, {"note", "\"é\"\n"}}};
}

struct Folder {
  Result<Checkpoint> load(std::string_view bytes) const {
    return load_checkpoint(dir.write("altered", bytes));
  }
  Result<Checkpoint> load(std::string_view header, std::string_view data) const {
    std::string size(8, '\0');
    const std::uint64_t length = header.size();
    std::memcpy(size.data(), &length, sizeof length);
    return load(concat(size, header, data));
  }
  std::string saved(const Checkpoint& checkpoint) const {
    must(save_checkpoint(checkpoint, file));
    return test::read_text(file);
  }

  test::TempDir dir;
  std::filesystem::path file = dir.path() / "file";
};

TEST_CASE_METHOD(Folder, "an atomic write replaces the file and leaves nothing else") {
  must(write_file_atomically(file, "old and long"));
  must(write_file_atomically(file, std::string_view("n\0w", 3)));
  CHECK(must(read_file(file, 3)) == std::string("n\0w", 3));

  std::filesystem::create_directory(dir.path() / "taken");
  CHECK_THAT(message_of(write_file_atomically(dir.path() / "taken", "x")), Contains("directory"));
  CHECK_THAT(message_of(write_file_atomically(dir.path() / "no/file", "x")), Contains("no/file"));
  CHECK(std::distance(std::filesystem::directory_iterator(dir.path()), {}) == 2);
}

TEST_CASE_METHOD(Folder, "read_file says why it cannot read") {
  CHECK_THAT(message_of(read_file(file, 9).status()), Contains("no such file"));
  CHECK_THAT(message_of(read_file(dir.path(), 9).status()), Contains("is a folder"));
  CHECK_THAT(message_of(read_file(dir.write("f", "abc"), 2).status()), Contains("limit of 2"));
  CHECK_THAT(message_of(read_file("/dev/zero", 99).status()), Contains("limit of 99"));
}

TEST_CASE_METHOD(Folder, "a checkpoint comes back as it was saved") {
  CHECK(must(load(saved(sample()))) == sample());
  CHECK(must(load(saved({}))) == Checkpoint());
}

TEST_CASE("the hash of the weights is fixed, and ignores the metadata") {
  // From Python's hashlib, over the same fields.
  Checkpoint checkpoint = sample();
  CHECK(weights_sha256(checkpoint) ==
        "041af3a750273b9668d9b8723b0660b15dc3e6235b80d0a8e0e0994f31ddec62");
  checkpoint.metadata.clear();
  CHECK(weights_sha256(checkpoint) == weights_sha256(sample()));
}

TEST_CASE_METHOD(Folder, "a checkpoint that is cut, extended or altered anywhere is refused") {
  const std::string whole = saved(sample());
  const auto refused = [&](const std::string& bytes) {
    return kind_of(load(bytes).status()) == ErrorKind::kCheckpoint;
  };
  for (std::size_t size = 0; size < whole.size(); ++size) {
    CAPTURE(size);
    REQUIRE(refused(whole.substr(0, size)));
    std::string flipped = whole;
    flipped[size] ^= 1;
    REQUIRE(refused(flipped));
  }
  CHECK(refused(whole + '\0'));
  CHECK(rc::check([&] {
    std::string altered = whole;
    const auto at = *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, whole.size()));
    altered[at] = *rc::gen::distinctFrom(rc::gen::arbitrary<char>(), whole[at]);
    RC_ASSERT(refused(altered));
  }));
}

TEST_CASE_METHOD(Folder, "safetensors from elsewhere load only if they are well formed") {
  const auto entry = [](const char* name, const char* shape, int begin, int end) {
    return concat('"', name, R"(":{"dtype":"U8","shape":[)", shape, R"(],"data_offsets":[)", begin,
                  ',', end, "]}");
  };
  const std::string a = entry("a", "2", 0, 2);
  CHECK(must(load('{' + entry("b", "1", 2, 3) + ',' + a + "} ", "xyz")).tensors.at("b") ==
        tensor<char>(DType::kU8, {1}, {'z'}));

  const std::vector<std::pair<std::string, std::string>> faults = {
      {a, "1 bytes follow"},
      {a + ',' + entry("b", "2", 1, 3), "overlaps"},
      {entry("a", "2", 1, 3), "hole"},
      {a + ',' + entry("a", "1", 2, 3), "\"a\" twice"},
      {entry("a", "4", 0, 3), "does not match"},
      {entry("a", "4294967296,4294967296", 0, 0), "does not match"},
      {entry("a", "-3", 0, 3), "lacks a valid"},
      {entry("a", "3.0", 0, 3), "lacks a valid"},
      {R"("a":7)", "lacks a valid"},
      {R"("a":{"dtype":"BF16","shape":[1],"data_offsets":[0,2]})", "unsupported type \"BF16\""},
      {R"("a":)" + std::string(100'000, '['), "nested too deeply"},
      {R"("__metadata__":{"step":1})", "object of strings"},
      {entry("a", "3", 0, 3) + R"(,"__metadata__":{"mltrade.format":"2"})", "has format 2"}};
  for (const auto& [entries, cause] : faults) {
    CHECK_THAT(message_of(load('{' + entries + '}', "xyz").status()), Contains(cause));
  }
}

TEST_CASE_METHOD(Folder, "a checkpoint that could not be loaded again is not saved") {
  const std::string before = saved(sample());
  const auto message = [&](const Checkpoint& c) { return message_of(save_checkpoint(c, file)); };
  CHECK_THAT(message({.tensors = {{"w", {.shape = {2}}}}}), Contains("does not match"));
  CHECK_THAT(message({.tensors = {{"__metadata__", {.shape = {0}}}}}), Contains("may be named"));
  CHECK_THAT(message({.metadata = {{"path", "\xFF"}}}), Contains("UTF-8"));
  CHECK_THAT(message({.metadata = {{"mltrade.sha256", ""}}}), Contains("reserved"));
  CHECK(test::read_text(file) == before);
}

}  // namespace
}  // namespace ml
