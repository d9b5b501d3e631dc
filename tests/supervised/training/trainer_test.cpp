#include <ml/core/tensor/state.hpp>

#include "supervised/cases.hpp"
#include "supervised/training/batches.hpp"
#include "support/devices.hpp"

namespace ml::supervised::test {
namespace {

using ml::test::relative_error;
using ml::test::weights_of;

ML_DEVICE_TEST("a seed fixes a forecaster's weights, through a resume and on either path") {
  const Architecture model = GENERATE(from_range(architectures()));
  const bool is_table = GENERATE(true, false);
  CAPTURE(describe(model).name, is_table);
  const Series series =
      toy_series(is_table, 70);  // an epoch of four batches, the last of them short
  Options options = small(model);
  options.accumulation = is_table ? 1 : 2;
  options.recompute = !is_table;
  const auto start = [&](std::uint64_t seed, Path path) {
    return must(Trainer::create(series, options, device, {seed, path, Precision::kAuto, 6}));
  };
  const auto hash_after = [](Trainer trainer, int steps) {
    must(trainer.train(steps));
    return weights_sha256(must(trainer.checkpoint()));
  };
  const std::string whole = hash_after(start(1, Path::kReference), 6);
  CHECK(whole != hash_after(start(2, Path::kReference), 6));

  Trainer first = start(1, Path::kAuto);
  CHECK(first.execution().path == (device.is_cuda() ? Path::kGraph : Path::kReference));
  for (const int steps : {1, 0, 2}) must(first.train(steps));
  Checkpoint saved;
  State before;
  first.declare(before);
  before.save(saved);
  Trainer second = start(1, Path::kAuto);
  State after;
  second.declare(after);
  must(after.restore(saved));
  CHECK(second.steps() == 3);
  const auto resumed = hash_after(std::move(second), 3);
  CHECK(resumed == whole);
}

// All gradients of one batch, end to end, and then the statistics.
at::Tensor gradient_of(const Options& options, bool is_table, Device device) {
  const Series series = toy_series(is_table);
  const Plan plan = must(make_plan(options, {is_table ? 2 : 3, is_table ? 0 : 1}, 400));
  const Network network(must(blueprint_of(plan)), device, Network::drawn(Random(1, Stream::kUser)));
  std::vector all = {at::zeros_like(network.flat())};
  network.send_gradients_to(all.front());
  const Pass pass{.draw = at::zeros({}, at::device(device).dtype(at::kLong))};
  network.differentiate(Batches(series, plan, 1, device).gather(pass.draw).windows, pass,
                        options.recompute, [](const at::Tensor& y) { return y.square().sum(); });
  for (const auto& entry : network.blueprint().statistics) all.push_back(entry.tensor);
  return at::cat(all);
}

ML_DEVICE_TEST("activation checkpointing changes neither the gradient nor the statistics") {
  Options options = small(GENERATE(from_range(architectures())));
  const bool is_table = GENERATE(true, false);
  CAPTURE(describe(options.model).name, is_table);
  const at::Tensor expected = gradient_of(options, is_table, at::kCPU);
  options.recompute = true;
  CHECK(relative_error(gradient_of(options, is_table, device), expected) < 1e-4);
}

ML_DEVICE_TEST("an epoch has each window once, with the labels that follow it and no others") {
  const int rows = GENERATE(16, 30, 67);
  Options options = small(Tcn{});
  options.burn_in = 9;
  options.accumulation = 2;
  const at::Tensor number = at::arange(rows, at::kFloat).unsqueeze(1);
  const Plan plan = must(make_plan(options, {1, 1}, rows));
  const Batches batches({number, -number}, plan, 5, device);
  const at::Tensor draw = at::zeros({}, at::device(device).dtype(at::kLong));
  std::vector<at::Tensor> orders(2);
  for (at::Tensor& order : orders) {
    std::vector<at::Tensor> counted(2 * batches.in_epoch());
    for (at::Tensor& starts : counted) {
      const Batch batch = batches.gather(draw);
      draw.add_(1);
      const at::Tensor windows = batch.windows.cpu().squeeze(2);
      CHECK(windows.equal(windows.narrow(1, 0, 1) + at::arange(12)));
      CHECK(batch.labels.cpu().squeeze(3).neg().equal(windows.slice(1, 9).unsqueeze(2) +
                                                      at::arange(1, 4)));
      starts = windows.select(1, 0).masked_select(batch.weights.cpu().gt(0));
    }
    order = at::cat(counted);
    CHECK(std::get<0>(order.sort()).equal(at::arange(rows - 14, at::kFloat)));
  }
  if (rows > 16) CHECK(!orders[0].equal(orders[1]));
}

ML_DEVICE_TEST("parts of a batch and windows that only fill it up change nothing") {
  const Series series = toy_series(true, 24);  // 10 windows
  Options options = small(Kan{});
  options.batch = 10;
  options.optimizer.learning_rate = 0.003F;
  const at::Tensor fresh = weights_of(trained(series, options, 0, device));
  const at::Tensor expected = weights_of(trained(series, options, 4, device)) - fresh;
  options.batch = 16;
  options.accumulation = GENERATE(1, 4);
  CHECK(relative_error(weights_of(trained(series, options, 4, device)) - fresh, expected) < 1e-3);
}

TEST_CASE("each loss has its textbook value") {
  const at::Tensor labels = at::tensor({1.0F, -3.0F});
  CHECK(loss_of({.loss = Loss::kMse}, at::zeros({2, 1}), labels).equal(at::tensor({1.0F, 9.0F})));
  CHECK(loss_of({.loss = Loss::kHuber, .huber_delta = 2}, at::zeros({2, 1}), labels)
            .equal(at::tensor({0.5F, 4.0F})));
  CHECK(loss_of({.loss = Loss::kQuantile, .percentiles = {50, 90}}, at::zeros({2, 2}), labels)
            .allclose(at::tensor({(0.5F + 0.9F) / 2, (1.5F + 0.3F) / 2})));
}

ML_DEVICE_TEST("the quantile loss finds the quantiles of a skewed law, in each precision") {
  const Precision precision = GENERATE(Precision::kFp32, Precision::kBf16, Precision::kFp16);
  CAPTURE(name_of(precision));
  const Series series{at::zeros({4000, 1}), -noise({4000, 1}, 2, 1e-6F, 1).log()};
  Options options{.lookback = 2, .horizon = 1, .percentiles = {20, 50, 90}, .batch = 256};
  options.optimizer.learning_rate = 0.02F;
  const auto model =
      must(load_forecaster(trained(series, options, 150, device, {.precision = precision})));
  const at::Tensor expected = -at::tensor({0.8F, 0.5F, 0.1F}).log();
  CHECK(relative_error(must(forecast_rows(*model, series.inputs, {5, 6}, 1)).flatten(), expected) <
        0.05);
}

TEST_CASE("options that clash or would do nothing are refused, and name their key") {
  const auto [model, is_table, key, value] =
      GENERATE(table<Architecture, bool, std::string, std::string>(
          {{DLinear{}, true, "dlinear.kernel", "4"},
           {DLinear{}, true, "forecast.huber_delta", "2"},
           {DLinear{}, true, "forecast.percentiles", "50"},
           {DLinear{}, false, "forecast.percentiles", "10,90"},
           {DLinear{}, false, "forecast.percentiles", "50,50"},
           {DLinear{}, false, "forecast.instance_norm", "on"},
           {DLinear{}, false, "forecast.burn_in", "2"},
           {DLinear{}, true, "forecast.accumulation", "3"},
           {Tcn{}, false, "forecast.burn_in", "12"},
           {Tcn{}, false, "tcn.patch", "2"},
           {Tcn{}, true, "tcn.patch", "13"},
           {Tcn{}, true, "tcn.layers", "14"},
           {Mamba2{}, true, "mamba2.heads", "3"},
           {Xlstm{}, true, "xlstm.heads", "8"},
           {Xlstm{}, true, "xlstm.width", "512"},
           {PatchTst{}, true, "patchtst.stride", "5"},
           {Kan{}, true, "kan.hidden", "1,1,1,1,1,1,1,1,1"}}));
  CAPTURE(key, value);
  Options options = small(model);
  OptionSet keys;
  declare(keys, options);
  must(keys.set(key, value));
  const Status status = Trainer::create(toy_series(is_table), options, at::kCPU).status();
  CHECK(kind_of(status) == ErrorKind::kConfiguration);
  CHECK_THAT(message_of(status), Catch::Contains(key));
}

TEST_CASE("a bad series, a huge model and a path that cannot run are errors of their kind") {
  const auto kind = [](const Series& series, const Options& options, Path path = Path::kAuto) {
    return kind_of(Trainer::create(series, options, at::kCPU, {.path = path}).status());
  };
  const Options options = small(DLinear{});
  const Series series = toy_series(true);
  CHECK(kind({}, options) == ErrorKind::kShape);
  CHECK(kind({series.inputs, series.inputs.slice(0, 1)}, options) == ErrorKind::kShape);
  CHECK(kind(series.rows({0, 14}), options) == ErrorKind::kData);
  CHECK(kind({series.inputs.log()}, options) == ErrorKind::kData);
  CHECK(kind(series, {.model = Kan{{4096, 4096, 4096}, 64}}) == ErrorKind::kConfiguration);
  CHECK(kind(series, options, Path::kFused) == ErrorKind::kConfiguration);
  CHECK(kind(series, options, Path::kGraph) == ErrorKind::kConfiguration);
}

TEST_CASE("a damaged checkpoint is refused, and so are rows or a memory of another shape") {
  const Checkpoint good = trained(toy_series(false), small(Mamba2{}), 1, at::kCPU);
  Checkpoint bad = good;
  SECTION("a missing key") { bad.metadata.erase("mamba2.state"); }
  SECTION("a later format") { bad.metadata["forecaster.format"] = "2"; }
  SECTION("other sizes") { bad.metadata["mamba2.width"] = "4096"; }
  SECTION("another model") { bad.metadata["model"] = "dqn"; }
  SECTION("a missing tensor") { bad.tensors.erase(bad.tensors.begin()); }
  SECTION("a weight that is not finite") { view_of(bad.tensors.begin()->second).fill_(NAN); }
  CHECK(kind_of(load_forecaster(bad).status()) == ErrorKind::kCheckpoint);

  const auto model = must(load_forecaster(good));
  ForecastState memory = model->start(2);
  CHECK(kind_of(model->advance(at::zeros({2, 1, 4}), memory).status()) == ErrorKind::kShape);
  CHECK(kind_of(model->advance(at::zeros({3, 1, 3}), memory).status()) == ErrorKind::kShape);
}

}  // namespace
}  // namespace ml::supervised::test
