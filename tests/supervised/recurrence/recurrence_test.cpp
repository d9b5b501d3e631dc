#include <array>
#include <vector>

#include <ml/supervised/recurrence.hpp>

#include "supervised/cases.hpp"
#include "support/devices.hpp"

namespace ml::supervised::test {
namespace {

using ml::test::relative_error;

struct Problem {
  Recurrence in;
  at::Tensor state;

  std::vector<at::Tensor> tensors() const {
    std::vector all = {in.q, in.k, in.v, in.g, state};
    if (in.beta.defined()) all.push_back(in.beta);
    return all;
  }

  Problem as(at::Device device, at::ScalarType type) const {
    const auto leaf = [&](const at::Tensor& x) {
      return x.defined() ? x.detach().to(device, type).clone().requires_grad_() : x;
    };
    return {{leaf(in.q), leaf(in.k), leaf(in.v), leaf(in.g), leaf(in.beta)}, leaf(state)};
  }
};

using Shape = std::array<std::int64_t, 4>;  // heads, steps, K, V

Problem problem(Shape shape, bool is_delta) {
  const auto [heads, steps, keys, values] = shape;
  const at::Tensor k = noise({heads, steps, keys}, 2);
  return {{.q = noise({heads, steps, keys}, 1),
           .k = k / k.norm(2, {2}, true),
           .v = noise({heads, steps, values}, 3),
           .g = noise({heads, steps}, 4, -0.2F, 0),
           .beta = is_delta ? noise({heads, steps}, 5, 0, 1) : at::Tensor()},
          noise({heads, keys, values}, 6)};
}

// The oracle: one step after another, as the papers write it.
ScanResult recur(const Problem& p) {
  at::Tensor state = p.state;
  std::vector<at::Tensor> outputs(p.in.g.size(1));
  for (std::int64_t t = 0; t < p.in.g.size(1); ++t) {
    const at::Tensor k = p.in.k.select(1, t).unsqueeze(2);
    state = state * p.in.g.select(1, t).exp().view({-1, 1, 1});
    at::Tensor written = p.in.v.select(1, t);
    if (p.in.beta.defined()) {
      written = p.in.beta.select(1, t).unsqueeze(1) * (written - (state * k).sum(1));
    }
    state = state + (k * written.unsqueeze(1));
    outputs[t] = (state * p.in.q.select(1, t).unsqueeze(2)).sum(1);
  }
  return {at::stack(outputs, 1), state};
}

void backward(const ScanResult& result) {
  ((result.output * noise(result.output.sizes(), 8).to(result.output.options())).sum() +
   (result.state * noise(result.state.sizes(), 9).to(result.state.options())).sum())
      .backward();
}

void check_chunks(const Problem& given, int chunk, at::Device device) {
  const Problem exact = given.as(at::kCPU, at::kDouble);
  const ScanResult expected = recur(exact);
  backward(expected);
  for (const auto& [type, bound] : {std::pair(at::kDouble, 1e-13), std::pair(at::kFloat, 1e-5)}) {
    const Problem tried = given.as(device, type);
    const ScanResult actual = must(scan_chunks(tried.in, tried.state, chunk));
    backward(actual);
    CHECK(relative_error(actual.output, expected.output) < bound);
    CHECK(relative_error(actual.state, expected.state) < bound);
    for (std::size_t at = 0; at < tried.tensors().size(); ++at) {
      CAPTURE(at, bound);
      CHECK(relative_error(tried.tensors()[at].grad(), exact.tensors()[at].grad()) < 10 * bound);
    }
  }
}

Recurrence step_of(const Recurrence& in, std::int64_t t) {
  const auto at_step = [t](const at::Tensor& x) {
    return x.defined() ? x.detach().select(1, t).contiguous() : x;
  };
  return {at_step(in.q), at_step(in.k), at_step(in.v), at_step(in.g), at_step(in.beta)};
}

ML_DEVICE_TEST("chunks equal the recurrence, and so do their gradients") {
  const bool is_delta = GENERATE(true, false);
  const auto [shape, chunk] = GENERATE(table<Shape, int>({{{3, 37, 8, 5}, 16},
                                                          {{2, 64, 4, 4}, 32},
                                                          {{2, 23, 3, 7}, 5},
                                                          {{1, 6, 256, 2}, 32},
                                                          {{2, 4, 2, 1}, 1},
                                                          {{1, 1, 2, 3}, 8}}));
  CAPTURE(is_delta, shape, chunk);
  check_chunks(problem(shape, is_delta), chunk, device);
}

ML_DEVICE_TEST("chunks keep their digits after a strong decay, and where a key repeats") {
  Problem hard = problem({2, 70, 6, 4}, GENERATE(true, false));
  SECTION("a decay that wipes the state") {
    for (const int step : {3, 31, 32, 50}) hard.in.g.select(1, step).fill_(-1e5);
    hard.in.g[0][3] = -0.1;  // so that the first state has a gradient to compare
  }
  SECTION("strong decay at every step") { hard.in.g.mul_(60); }
  SECTION("one key, written in full, and no decay") {
    hard.in.k = hard.in.k.narrow(1, 0, 1).expand_as(hard.in.k);
    hard.in.g.zero_();
    if (hard.in.beta.defined()) hard.in.beta.fill_(0.99);
  }
  check_chunks(hard, 32, device);
}

ML_DEVICE_TEST("the step kernel equals the recurrence, and writes only its state and its output") {
  const bool is_delta = GENERATE(true, false);
  const Shape shape =
      GENERATE(Shape{16, 3, 128, 128}, Shape{3, 9, 16, 17}, Shape{2, 4, 256, 36},
               Shape{5, 4, 33, 4}, Shape{1, 5, 1, 1}, Shape{2, 3, 255, 131}, Shape{300, 2, 7, 40});
  const std::int64_t offset = GENERATE(4, 1);  // the second is not aligned
  CAPTURE(is_delta, shape, offset);
  const Problem given = problem(shape, is_delta);
  given.in.g.select(1, 1).narrow(0, 0, 1).fill_(-200);
  const ScanResult expected = recur(given.as(at::kCPU, at::kDouble));

  const Problem tried = given.as(device, at::kFloat);
  const std::int64_t size = given.state.numel();
  const std::int64_t outputs = shape[0] * shape[3];
  const at::Tensor poisoned = at::full({size + outputs + (3 * offset)}, NAN, at::device(device));
  const at::Tensor state = poisoned.narrow(0, offset, size).view_as(given.state).copy_(given.state);
  const at::Tensor output = poisoned.narrow(0, size + (2 * offset), outputs).view({shape[0], -1});
  for (std::int64_t t = 0; t < shape[1]; ++t) {
    must(scan_step(step_of(tried.in, t), state, output.fill_(NAN)));
    CHECK(relative_error(output, expected.output.select(1, t)) < 1e-5);
  }
  CHECK(relative_error(state, expected.state) < 1e-5);
  CHECK(poisoned.isnan().sum().item<int>() == 3 * offset);

  CHECK(relative_error(must(scan_steps(tried.in, state.copy_(given.state))), expected.output) <
        1e-5);
  CHECK(relative_error(state, expected.state) < 1e-5);
}

TEST_CASE("keys wider than 256 and shapes that do not fit are refused") {
  const Problem wide = problem({1, 2, 257, 4}, true);
  const at::Tensor output = at::empty({1, 4});
  for (const Status& status : {scan_chunks(wide.in, wide.state).status(),
                               scan_step(step_of(wide.in, 0), wide.state, output)}) {
    CHECK(kind_of(status) == ErrorKind::kShape);
    CHECK_THAT(message_of(status), Catch::Contains("K is 257, and the limit is 256"));
  }
  const Problem good = problem({1, 2, 3, 4}, true);
  const Recurrence step = step_of(good.in, 0);
  Recurrence short_keys = step;
  short_keys.k = step.k.narrow(1, 0, 2);
  for (const Status& status :
       {scan_chunks(good.in, good.state, 0).status(), scan_chunks(step, good.state).status(),
        scan_chunks({}, {}).status(), scan_step(short_keys, good.state, output),
        scan_step(step, good.state, at::empty({1, 3})), scan_step(step, good.state, {}),
        scan_step(step, good.state.mT().contiguous().mT(), output),
        scan_step(step, good.state.to(at::kDouble), output), scan_steps(step, good.state).status(),
        scan_steps(good.in, good.state.mT().contiguous().mT()).status()}) {
    CHECK(kind_of(status) == ErrorKind::kShape);
  }
}

}  // namespace
}  // namespace ml::supervised::test
