#include <cmath>
#include <memory>
#include <string>
#include <vector>

#include <ATen/ATen.h>

#include <ml/core/safety/checks.hpp>
#include <ml/core/tensor/state.hpp>
#include <ml/core/training/trainable.hpp>

#include "support/catch.hpp"
#include "support/devices.hpp"
#include "support/results.hpp"

namespace ml {
namespace {

using Catch::Contains;
using test::must;

ML_DEVICE_TEST("a check names the tensor, and the place of its first bad value") {
  const at::Tensor x = at::full({2, 3}, 3e38, device);  // the sum overflows, and no value does
  must(check_shape(x, {kAnySize, 3}, "x"));
  must(check_finite(x, "x"));
  must(check_prices(x, "x"));
  CHECK(message_of(check_shape(x, {2, 3, 1}, "x")) == "'x' has the shape [2, 3], not [2, 3, 1]");
  CHECK(kind_of(check_shape({}, {}, "x")) == ErrorKind::kShape);
  CHECK_THAT(message_of(check_prices(x.to(at::kBFloat16), "x")), Contains("rounds them"));

  x.fill_(1);
  x[0][2] = 0;
  must(check_bounds(x, 0, 1, "x"));
  CHECK(message_of(check_prices(x, "x")) ==
        "'x' has 1 of 6 values that are no prices, first 0 at [0, 2]");
  x[1][0] = NAN;
  x[1][2] = INFINITY;
  CHECK(message_of(check_finite(x.t(), "x")) ==
        "'x' has 2 of 6 values that are not finite, first NaN at [0, 1]");
  CHECK_THAT(message_of(check_bounds(x, 0, 1, "x")), Contains("2 of 6 values outside [0, 1]"));
}

TEST_CASE("a state is restored exactly, and only from a checkpoint that fits") {
  const at::Tensor counts = at::arange(6, at::kLong).view({2, 3});
  double third = 1.0 / 3;
  std::vector<std::string> words = {"a, \"b\"", " [c]"};
  State state;
  state.add("counts", counts);
  state.add("scratch", at::zeros({9}), State::Role::kScratch);
  state.add("third", third);
  state.add("words", words);
  CHECK(state.bytes() == 48);
  Checkpoint saved;
  state.save(saved);
  counts.zero_();
  third = 0;
  words.clear();

  Checkpoint other = saved;
  other.tensors["counts"].shape = {3, 2};
  CHECK_THAT(message_of(state.restore(other)), Contains("[3, 2], not"));
  other = saved;
  other.tensors["more"] = saved.tensors["counts"];
  CHECK_THAT(message_of(state.restore(other)), Contains("also has 'more'"));
  CHECK(kind_of(state.restore({.tensors = saved.tensors})) == ErrorKind::kCheckpoint);

  must(state.restore(saved));
  CHECK(counts.sum().item<int>() == 15);
  CHECK(third == 1.0 / 3);
  CHECK(words == std::vector<std::string>{"a, \"b\"", " [c]"});
}

// Reports what it is told to, for 100 updates at a time.
class Teller final : public Trainable {
 public:
  explicit Teller(const Metrics& figures) : figures_(figures) {}

  Result<Metrics> train(std::int64_t /*iterations*/) override {
    Metrics metrics = figures_;
    metrics["updates"] = static_cast<double>(steps_ += 100);
    return metrics;
  }
  std::int64_t steps() const override { return steps_; }
  std::int64_t steps_per_iteration() const override { return 100; }
  const ExecutionChoice& execution() const override { return choice_; }
  Result<Checkpoint> checkpoint() const override { return Checkpoint(); }
  void declare(State& state) override { state.add("steps", steps_); }

 private:
  const Metrics& figures_;
  ExecutionChoice choice_;
  std::int64_t steps_ = 0;
};

struct Watched {
  Metrics figures = {{"loss", 1}};
  GuardedTrainer trainer{std::make_unique<Teller>(figures)};

  Status at_norm(double norm, int looks = 1) {
    figures["gradient_norm"] = norm;
    for (int look = 1; look < looks; ++look) must(trainer.train(1));
    return trainer.train(1).status();
  }
  std::vector<std::string> warnings() const { return trainer.diagnosis().warnings; }
};

TEST_CASE_METHOD(Watched, "a gradient that explodes is a warning, and an error if that lasts") {
  for (int look = 0; look < 60; ++look) must(at_norm(std::pow(1.3, look) / std::pow(1.3, 59)));
  CHECK(warnings().empty());  // it may grow a millionfold, slowly
  must(at_norm(5000, 2));
  CHECK_THAT(warnings().at(0), Contains("the gradient explodes"));
  must(at_norm(1));
  const Status lasting = at_norm(5000, 3);
  CHECK(kind_of(lasting) == ErrorKind::kNumerical);
  CHECK_THAT(message_of(lasting), Contains("by step 6600: the gradient has exploded"));
}

TEST_CASE_METHOD(Watched, "a gradient may vanish only with its loss") {
  must(at_norm(1));
  figures["loss"] = 0;
  must(at_norm(0, 20));
  CHECK(warnings().empty());
  figures["loss"] = 0.5;
  must(at_norm(1e-7, 20));
  CHECK_THAT(warnings().at(0), Contains("the gradient vanishes"));
  CHECK_THAT(message_of(at_norm(0, 10)), Contains("has vanished for 1000 updates"));
}

TEST_CASE_METHOD(Watched, "a figure that is not finite is left out, until that lasts") {
  figures["loss"] = NAN;
  CHECK_FALSE(must(trainer.train(1)).contains("loss"));
  CHECK_THAT(warnings().at(0), Contains("the loss was not finite"));
  CHECK(kind_of(at_norm(1, 2)) == ErrorKind::kNumerical);
}

}  // namespace
}  // namespace ml
