#include <bit>
#include <cmath>

#include <rapidcheck.h>

#include <ml/base/options.hpp>

#include "support/catch.hpp"
#include "support/results.hpp"

namespace ml {
namespace {

using test::must;

enum class Replay : std::uint8_t { kUniform, kProportional };

struct Sample {
  bool dueling = true;
  int atoms = 51;
  std::int64_t steps = 0;
  std::uint64_t seed = 0;
  float rate = 1e-4F;
  double gamma = 0.99;
  double drift = 0;
  std::string symbol;
  std::vector<int> hidden = {256, 128};
  std::vector<std::string> columns;
  Replay replay = Replay::kUniform;
  std::optional<double> clip;

  bool operator==(const Sample&) const = default;
};

void declare(OptionSet& set, Sample& o) {
  set.add("dqn.dueling", o.dueling, "Two streams.");
  set.add("dqn.atoms", o.atoms, "").at_least(2);
  set.add("steps", o.steps, "");
  set.add("seed", o.seed, "");
  set.add("dqn.rate", o.rate, "").above(0).at_most(0.1);
  set.add("dqn.gamma", o.gamma, "").between(0, 1);
  set.add("market.drift_bps", o.drift, "");
  set.add("data.symbol", o.symbol, "");
  set.add("dqn.hidden", o.hidden, "").at_least(1);
  set.add("data.columns", o.columns, "");
  set.add("dqn.replay", o.replay, {"uniform", "proportional"}, "");
  set.add("dqn.clip", o.clip, "").below(10).when_empty("none");
}

struct Declarations {
  Declarations() { declare(options, sample); }
  Option& operator[](std::string_view key) { return *must(options.find(key)); }

  Sample sample;
  OptionSet options;
};

using Texts = std::vector<std::string>;

TEST_CASE_METHOD(Declarations, "options are set from text, and written back in the shortest form") {
  const auto [key, typed, written] = GENERATE(table<std::string, std::string, std::string>({
      {"dqn.dueling", "False", "false"},
      {"dqn.atoms", " +2 ", "2"},
      {"steps", "2.5e6", "2500000"},
      {"steps", "1_000_000", "1000000"},
      {"steps", "-9223372036854775808", "-9223372036854775808"},
      {"seed", "18446744073709551615", "18446744073709551615"},
      {"dqn.rate", "0.10", "0.1"},
      {"dqn.rate", "1e-4", "0.0001"},
      {"dqn.gamma", "1.0", "1"},
      {"market.drift_bps", "-1e-9", "-1e-09"},
      {"data.symbol", " a,b ", " a,b "},
      {"dqn.hidden", "64,1e2", "[64, 100]"},
      {"dqn.hidden", "[ ]", "[]"},
      {"data.columns", "[Volume USD, 'a,b']", "[Volume USD, \"a,b\"]"},
      {"dqn.replay", "proportional", "proportional"},
      {"dqn.clip", "9.5", "9.5"},
      {"dqn.clip", "none", "none"},
  }));
  must(options.set(key, typed));
  CHECK((*this)[key].text() == written);
  CHECK(validate(sample).ok());
}

TEST_CASE_METHOD(Declarations, "a refused value names its key and changes nothing") {
  const std::vector<std::pair<std::string, Texts>> refused = {
      {"dqn.dueling", {"", "2", "truee"}},
      {"dqn.atoms", {"1", "2.5", "3e9", "51x", "0x10", "5 1", "_5", "5__1", "nan", ""}},
      {"steps", {"9223372036854775808", "1e99999", "+-1", "1,000"}},
      {"seed", {"-1", "18446744073709551616"}},
      {"dqn.rate", {"0", "0.11", "1e-60"}},
      {"market.drift_bps", {"nan", "inf", "-inf", "1e400", "0,5", "5%"}},
      {"dqn.hidden", {"8, 0", "[8", "8]", "8,,8", "8,", "8 8"}},
      {"data.columns", {"\"a", "\"a\"b", "[[a]]"}},
      {"dqn.replay", {"rank", "1"}},
      {"dqn.clip", {"10", "auto"}}};
  for (const auto& [key, texts] : refused) {
    for (const std::string& text : texts) {
      CAPTURE(key, text);
      const Status status = options.set(key, text);
      CHECK(kind_of(status) == ErrorKind::kConfiguration);
      CHECK_THAT(message_of(status), Catch::StartsWith(key + " must be "));
    }
  }
  CHECK(sample == Sample());
  CHECK(message_of(options.set("dqn.atoms", "3e9")) ==
        "dqn.atoms must be a whole number of at least 2, not '3e9', which is out of range");
}

TEST_CASE_METHOD(Declarations, "an unknown key suggests the nearest, if one is near") {
  const auto message = [&](const char* key) { return message_of(options.set(key, "1")); };
  CHECK(message("dqn.atom") == "unknown key 'dqn.atom'; did you mean 'dqn.atoms'?");
  CHECK(message("gamma") == "unknown key 'gamma'; did you mean 'dqn.gamma'?");
  CHECK(message("market.bps") == "unknown key 'market.bps'; did you mean 'market.drift_bps'?");
  CHECK(message("market.drift") == "unknown key 'market.drift'; did you mean 'market.drift_bps'?");
  CHECK(message("weather.today") == "unknown key 'weather.today'");
}

TEST_CASE_METHOD(Declarations, "values written straight into a struct are validated") {
  CHECK(message_of(validate(Sample{.gamma = 1.5})) ==
        "dqn.gamma must be a number from 0 to 1, not '1.5'");
  CHECK_FALSE(validate(Sample{.drift = NAN}).ok());
  CHECK_FALSE(validate(Sample{.hidden = {8, 0}}).ok());
  CHECK_FALSE(validate(Sample{.replay = static_cast<Replay>(2)}).ok());
  CHECK_FALSE(validate(Sample{.clip = 10}).ok());
  options.add("seed", sample.seed, "");
  CHECK(message_of(options.validate()) == "the key 'seed' is declared twice");
}

TEST_CASE_METHOD(Declarations, "options describe themselves in the order of their declaration") {
  CHECK(options.begin()->key() == "dqn.dueling");
  CHECK(options.begin()->help() == "Two streams.");
  CHECK((*this)["dqn.rate"].allowed() == "a number above 0 and at most 0.1");
  CHECK((*this)["dqn.replay"].allowed() == "one of uniform, proportional");
  CHECK((*this)["dqn.clip"].allowed() == "a number below 10, or none");
  CHECK((*this)["dqn.clip"].kind() == OptionKind::kNumber);
  CHECK((*this)["dqn.clip"].is_empty());
  must((*this)["dqn.hidden"].set_items(Texts{"3", "4"}));
  CHECK(sample.hidden == std::vector{3, 4});
  CHECK_FALSE((*this)["dqn.atoms"].set_items(Texts{"3"}).ok());
}

TEST_CASE("any value survives being written and read") {
  CHECK(rc::check([](std::uint64_t bits, std::int64_t steps, const Texts& columns) {
    Declarations from;
    from.sample = {.steps = steps,
                   .seed = bits,
                   .gamma = static_cast<double>(bits) / 0x1p64,
                   .drift = std::bit_cast<double>(bits * 0x9E3779B97F4A7C15 >> 2U),
                   .columns = columns};
    Declarations to;
    for (const Option& option : from.options) must(to.options.set(option.key(), option.text()));
    RC_ASSERT(to.sample == from.sample);
  }));
}

}  // namespace
}  // namespace ml
