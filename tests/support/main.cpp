// The main of every test program. Catch2 2 cannot skip, so tests tagged [gpu] or [data] are
// left out here, and counted, where there is no GPU or MLTRADE_TEST_DATA is unset.
// MLTRADE_REQUIRE_GPU=1 makes a missing GPU a failure.
#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <optional>
#include <string>
#include <vector>

#define CATCH_CONFIG_RUNNER
#include "support/catch.hpp"
#include "support/files.hpp"
#include "support/gpu.hpp"

namespace {

std::size_t count_selected(Catch::Session& session) {
  const auto& config = session.config();
  return Catch::filterTests(Catch::getAllTestCasesSorted(config), config.testSpec(), config).size();
}

// Narrows the selection, and returns how many tests that left out.
std::size_t leave_out(Catch::Session& session, const std::string& tag) {
  const std::size_t before = count_selected(session);
  Catch::ConfigData data = session.configData();
  data.testsOrTags.push_back("~" + tag);
  session.useConfigData(data);
  return before - count_selected(session);
}

// Each run of a test is a new user, with an empty ledger of looks.
class FreshState : public Catch::TestEventListenerBase {
 public:
  using Base = Catch::TestEventListenerBase;
  using Base::Base;

  void sectionStarting(const Catch::SectionInfo& section) override {
    if (depth_++ == 0) setenv("XDG_STATE_HOME", state_.emplace().path().c_str(), 1);
    Base::sectionStarting(section);
  }

  void sectionEnded(const Catch::SectionStats& section) override {
    --depth_;
    Base::sectionEnded(section);
  }

 private:
  int depth_ = 0;
  std::optional<ml::test::TempDir> state_;
};

CATCH_REGISTER_LISTENER(FreshState)  // NOLINT(bugprone-throwing-static-initialization)

}  // namespace

int main(int argc, char** argv) {
  setenv("RC_PARAMS", "seed=1", /*replace=*/0);
  Catch::Session session;
  if (const int usage = session.applyCommandLine(argc, argv); usage != 0) return usage;

  // Any filter would bring back the hidden tests, which take long and run only when named.
  if (session.configData().testsOrTags.empty()) leave_out(session, "[.]");
  const std::size_t no_gpu = ml::test::has_gpu() ? 0 : leave_out(session, "[gpu]");
  const bool has_data = std::getenv("MLTRADE_TEST_DATA") != nullptr;
  const std::size_t no_data = has_data ? 0 : leave_out(session, "[data]");
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  // A sanitizer needs a vast address space, and cannot be loaded into Python.
  if (const std::size_t left = leave_out(session, "[unsanitized]"); left > 0) {
    std::cout << left << " skipped: under a sanitizer\n";
  }
#endif
  const int failures = session.run();

  if (no_gpu > 0) std::cout << no_gpu << " skipped: no GPU\n";
  if (no_data > 0) std::cout << no_data << " skipped: MLTRADE_TEST_DATA is unset\n";
  const char* require_gpu = std::getenv("MLTRADE_REQUIRE_GPU");
  if (no_gpu > 0 && require_gpu != nullptr && std::string(require_gpu) == "1") {
    std::cout << "failed: MLTRADE_REQUIRE_GPU=1, but GPU tests were skipped\n";
    return 1;
  }
  return std::min(failures, 1);
}
