#include <map>

#include <rapidcheck.h>

#include <ml/base/search/detail/dimensions.hpp>

#include "support/catch.hpp"
#include "support/results.hpp"

namespace ml {
namespace {

using test::must;

Dimension parsed(std::string_view text) { return must(parse_dimension("key", text)); }

TEST_CASE("a dimension's values follow its scale") {
  CHECK(value_at(parsed("0.1..0.5"), 0.5) == "0.3");
  CHECK(value_at(parsed("-1..1"), 0.49999) == "0");
  CHECK(value_at(parsed("1e-5..1e-1 log"), 0.25) == "0.0001");
  CHECK(value_at(parsed("0.999..0.9999"), 0.5) == "0.99945");
  CHECK(value_at(parsed("[\"64, 64\", 128]"), 0.49) == "64, 64");
  CHECK(value_at(parsed("[a, b]"), 1) == "b");

  std::map<std::string, int> counts;
  for (int at = 0; at < 400; ++at) ++counts[value_at(parsed("64..270 step 64"), (at + 0.5) / 400)];
  CHECK(counts ==
        std::map<std::string, int>{{"64", 100}, {"128", 100}, {"192", 100}, {"256", 100}});
}

TEST_CASE("values stay in range, lead back to their position, and survive as text") {
  CHECK(rc::check([] {
    Dimension dimension{.key = "key", .low = *rc::gen::inRange(1, 5000) / 7.0};
    dimension.high = dimension.low + (*rc::gen::inRange(7, 100'000) / 7.0);
    dimension.scale = *rc::gen::element(Scale::kLinear, Scale::kLogarithmic);
    dimension.step = *rc::gen::element(0.0, 0.25, 1.0);
    if (*rc::gen::arbitrary<bool>()) dimension.when = {"other", {"a", "b"}};
    RC_ASSERT(parsed(to_text(dimension)) == dimension);

    const std::string value = value_at(dimension, *rc::gen::inRange(0, 101) / 100.0);
    RC_ASSERT(std::stod(value) >= dimension.low);
    RC_ASSERT(std::stod(value) <= dimension.high);
    RC_ASSERT(value_at(dimension, position_of(dimension, value).value_or(-1)) == value);
  }));
}

TEST_CASE("a dimension whose condition fails has no value") {
  const SearchSpace space = {must(parse_dimension("atoms", "1..9 step 1 when head=c51")),
                             must(parse_dimension("head", "[c51, qr]"))};
  CHECK(values_at(space, {1, 0}).front() == "9");
  CHECK(values_at(space, {1, 1}).front() == std::nullopt);
}

TEST_CASE("a dimension that cannot be searched is refused with the reason") {
  const auto [text, reason] = GENERATE(table<std::string, std::string>({
      {"0.5", "takes a range"},
      {"1..", "takes a range"},
      {"1..2 linear", "takes a range"},
      {"1..2 step", "takes a range"},
      {"1..2 step -1", "takes a range"},
      {"1..nan", "takes a range"},
      {"[]", "takes a range"},
      {"[a, b", "takes a range"},
      {"1..2 when head", "takes a range"},
      {"[a]", "one choice"},
      {"2..1", "below its high end"},
      {"-1e308..1e308", "below its high end"},
      {"0..1 log", "above 0"},
      {"1..2 step 3", "too long a step"},
  }));
  CHECK_THAT(message_of(parse_dimension("key", text).status()), Catch::Contains(reason));
}

}  // namespace
}  // namespace ml
