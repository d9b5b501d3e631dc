#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <sstream>
#include <string>

#include <ml/base/statistics/modes.hpp>

#include "support/catch.hpp"
#include "support/files.hpp"
#include "support/results.hpp"
#include "support/samples.hpp"

namespace ml::test {
namespace {

using Catch::Contains;

double bandwidth_of(const Values& sample, const ModeOptions& options = {}) {
  return must(critical_bandwidth(sample, options)).value;
}

// The definition: where the slope turns negative, on 400 points to a bandwidth.
int plain_count(const Values& sample, double bandwidth, double low = -1e9, double high = 1e9) {
  low = std::max(low, std::ranges::min(sample) - bandwidth);
  high = std::min(high, std::ranges::max(sample) + bandwidth);
  const int points = static_cast<int>(400 * (high - low) / bandwidth) + 1;
  int modes = 0;
  bool rose = false;
  for (int point = 0; point <= points; ++point) {
    double slope = 0;
    for (const double value : sample) {
      const double z = (value - low - ((high - low) * point / points)) / bandwidth;
      if (std::abs(z) < 9) slope += z * std::exp(-z * z / 2);
    }
    if (rose && slope <= 0) ++modes;
    rose = slope > 0;
  }
  return modes;
}

double rejected_share(Values (*draw)(std::uint64_t), int samples) {
  double rejected = 0;
  for (int seed = 0; seed < samples; ++seed) {
    const SilvermanOptions options{.resamples = 100, .seed = static_cast<std::uint64_t>(seed)};
    if (must(silverman_test(draw(seed), options)).p_value <= 0.05) ++rejected;
  }
  return rejected / samples;
}

TEST_CASE("critical bandwidths of tiny samples are the known ones", "[modes]") {
  CHECK(bandwidth_of({-1, 1}) == Approx(1).epsilon(1e-12));
  CHECK(bandwidth_of({0, 1, 3}) == Approx(0.9011725575).epsilon(1e-9));
  CHECK(bandwidth_of({0, 1, 3}, {.modes = 2}) == Approx(0.4998158806).epsilon(1e-9));
}

TEST_CASE("critical bandwidths of the classic samples are the known ones", "[modes][data]") {
  const auto [name, known] = GENERATE(table<std::string, Values>(
      {{"stamps",
        {0.00672587, 0.00323245, 0.00300818, 0.00283008, 0.00262538, 0.00241232, 0.00148365}},
       {"galaxy", {3045.92, 2500.29, 936.049}},
       {"geyser", {8.06859, 1.83429}}}));
  std::istringstream text(read_text(data_file("reference/multimode_" + name + ".csv")));
  text.ignore(100, '\n');
  Values sample;
  for (double value = 0; text >> value;) sample.push_back(value);
  for (int modes = 1; modes <= std::ssize(known); ++modes) {
    CAPTURE(name, modes);
    CHECK(bandwidth_of(sample, {modes}) == Approx(known[modes - 1]).epsilon(1e-5));
  }
}

TEST_CASE("the count of modes passes k at the critical bandwidth", "[modes]") {
  for (int seed = 0; seed < 90; ++seed) {
    const int size = 8 + seed;
    Values sample = seed % 2 == 0 ? student_sample(size, seed) : normal_sample(size, seed, 1.5);
    std::ranges::sort(sample);
    const int modes = 1 + (seed % 5);
    const int tail = seed % 3 == 0 ? size / 8 : 0;
    const double central = 1 - (2.0 * tail / size);
    const double low = tail > 0 ? std::lerp(sample[tail], sample[tail - 1], 0.4) : -1e9;
    const double high =
        tail > 0 ? std::lerp(sample[size - tail - 1], sample[size - tail], 0.4) : 1e9;

    const double found = bandwidth_of(sample, {modes, central});
    CAPTURE(seed, found);
    CHECK(plain_count(sample, found * (1 + 2e-5), low, high) <= modes);
    CHECK(plain_count(sample, found * (1 - 2e-5), low, high) > modes);
    CHECK(must(count_modes(sample, found / 2.5, central)) ==
          plain_count(sample, found / 2.5, low, high));
  }
}

TEST_CASE("a critical bandwidth scales, and ignores shifts, mirrors and order", "[modes]") {
  const ModeOptions options = GENERATE(ModeOptions{1}, ModeOptions{3}, ModeOptions{1, 0.9});
  Values sample = student_sample(500, 1);
  const double found = bandwidth_of(sample, options);
  for (const auto& [scale, shift] :
       {std::pair(1e-200, 0.0), {1e200, 0.0}, {-3.0, 0.0}, {1.0, 1e6}, {0.01, -5000.0}}) {
    Values moved = sample;
    for (double& value : moved) value = (scale * value) + shift;
    CHECK(bandwidth_of(moved, options) / std::abs(scale) == Approx(found).epsilon(1e-8));
  }
  std::ranges::rotate(sample, sample.begin() + 123);
  CHECK(bandwidth_of(sample, options) == found);
}

TEST_CASE("a far outlier is one more mode, and costs no precision", "[modes]") {
  Values sample = normal_sample(300, 2, 2);
  const double found = bandwidth_of(sample);
  sample.push_back(GENERATE(1e3, -1e12, 1e100));
  CHECK(bandwidth_of(sample, {.modes = 2}) == Approx(found).epsilon(1e-10));
  CHECK(bandwidth_of(sample, {.central = 0.98}) == Approx(found).epsilon(1e-10));
  CHECK(bandwidth_of({1, std::nextafter(1.0, 2.0), 7}, {.modes = 2}) * 0x1p53 == Approx(1));
}

TEST_CASE("modes are counted once across many tiles", "[modes]") {
  Values sample(3000);
  std::iota(sample.begin(), sample.end(), 0);
  const double bandwidth = GENERATE(0.01, 0.07, 0.21, 0.4, 0.6);
  const int merged_at_ends = 20 - plain_count({sample.begin(), sample.begin() + 20}, bandwidth);
  CHECK(must(count_modes(sample, bandwidth)) == 3000 - merged_at_ends);
  CHECK(must(count_modes(sample, bandwidth, 0.5)) == 1500);
}

TEST_CASE("a plateau is one mode", "[modes]") {
  Values sample(GENERATE(50, 1000));
  std::iota(sample.begin(), sample.end(), 0);
  CHECK(bandwidth_of(sample) < 1);
  for (int step = 0; step < 100; ++step) {
    CHECK(must(count_modes(sample, std::pow(1.04, step))) == 1);
  }
}

TEST_CASE("symmetric samples are flagged", "[modes]") {
  const Values sample = GENERATE(Values{-1, 1}, Values{-3, -2, 2, 3}, Values{0.1, 0.2, 0.7, 0.8});
  const CriticalBandwidth found = must(critical_bandwidth(sample));
  CHECK(found.flag == BandwidthFlag::kSymmetric);
  CHECK(plain_count(sample, found.value * (1 + 1e-4)) == 1);
  CHECK(plain_count(sample, found.value * (1 - 1e-4)) == 2);
}

TEST_CASE("at most k distinct values give 0", "[modes]") {
  const Values sample = GENERATE(Values{}, Values{4}, Values{4, 4, 4}, Values{0.0, 1, -0.0, 1});
  const CriticalBandwidth found = must(critical_bandwidth(sample, {.modes = 2}));
  CHECK(found.value == 0);
  CHECK(found.flag == BandwidthFlag::kFewValues);
  CHECK(must(silverman_test(sample, {.modes = 2})).p_value == 1);
}

TEST_CASE("values that are not finite and impossible options are errors", "[modes]") {
  for (const Values& sample : {Values{0, NAN, 1}, Values{0, -HUGE_VAL}, Values{-1e308, 1e308}}) {
    CHECK_THAT(message_of(critical_bandwidth(sample).status()), Contains("not finite"));
    CHECK(kind_of(count_modes(sample, 1).status()) == ErrorKind::kNumerical);
    CHECK(kind_of(silverman_test(sample).status()) == ErrorKind::kNumerical);
  }
  const Values sample = {0, 1, 3};
  for (const Status& status :
       {critical_bandwidth(sample, {.modes = 0}).status(),
        critical_bandwidth(sample, {.central = 0}).status(),
        critical_bandwidth(sample, {.central = NAN}).status(), count_modes(sample, 0).status(),
        silverman_test(sample, {.resamples = 0}).status(),
        silverman_test(sample, {.effective_size = 0}).status()}) {
    CHECK(kind_of(status) == ErrorKind::kConfiguration);
  }
}

TEST_CASE("heavy tails outscore two modes, but not in a central interval", "[modes]") {
  Values heavy = student_sample(5000, 3);
  Values two = normal_sample(5000, 3, 2);
  for (double& value : heavy) value /= std::numbers::sqrt3;
  for (double& value : two) value /= std::sqrt(5);
  CHECK(bandwidth_of(heavy) > bandwidth_of(two));
  CHECK(bandwidth_of(heavy, {.central = 0.95}) < bandwidth_of(two, {.central = 0.95}) / 3);
}

TEST_CASE("Silverman's test keeps its level, and finds mixtures", "[modes]") {
  CHECK(rejected_share([](std::uint64_t seed) { return normal_sample(200, seed); }, 200) <= 0.07);
  CHECK(rejected_share([](std::uint64_t seed) { return student_sample(200, seed); }, 200) <= 0.07);
  CHECK(rejected_share([](std::uint64_t seed) { return normal_sample(200, seed, 2); }, 200) >=
        0.95);
  CHECK(must(silverman_test(normal_sample(500, 0, 2), {.modes = 2})).p_value > 0.05);
}

}  // namespace
}  // namespace ml::test
