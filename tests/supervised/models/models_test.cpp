// What every forecaster must do, and their parts against plain formulas.
#include <cmath>

#include <ATen/Parallel.h>
#include <c10/core/GradMode.h>

#include <ml/core/device/graph.hpp>
#include <ml/core/models/detail/forecasts.hpp>

#include "supervised/cases.hpp"
#include "supervised/models/spline.hpp"
#include "supervised/models/tft_layers.hpp"
#include "supervised/models/xlstm_cells.hpp"
#include "supervised/training/plan.hpp"
#include "support/devices.hpp"
#include "support/files.hpp"

namespace ml::supervised::test {
namespace {

using ml::test::relative_error;

at::Tensor advance(const Forecaster& model, const at::Tensor& rows, std::int64_t at_once) {
  ForecastState memory = model.start(static_cast<int>(rows.size(0)));
  std::vector<at::Tensor> parts = rows.split(at_once, 1);
  for (at::Tensor& part : parts) part = must(model.advance(part, memory));
  return at::cat(parts, 1);
}

ML_DEVICE_TEST("a forecaster learns a trivial task, and is saved and loaded") {
  const Architecture model = GENERATE(from_range(architectures()));
  const bool is_table = GENERATE(true, false);
  CAPTURE(describe(model).name, is_table);
  const Series series = toy_series(is_table);
  const int steps = std::holds_alternative<Tft>(model) ? 200 : 100;  // it has the longest path
  const ml::test::TempDir dir;
  must(save_checkpoint(trained(series.rows({0, 300}), small(model), steps, device, {}),
                       dir.path() / "model"));
  const Checkpoint saved = must(load_checkpoint(dir.path() / "model"));
  const auto loaded = must(load_forecaster(saved));
  CHECK(loaded->metadata().name == describe(model).name);
  CHECK(loaded->metadata().trained_steps == steps);
  CHECK(loaded->is_recurrent() == (describe(model).can_recur && !is_table));

  const at::Tensor forecasts = must(forecast_rows(*loaded, series.inputs, {320, 390}, 64));
  const at::Tensor next = forecasts.select(1, 0).select(2, loaded->shape().point());
  CHECK(relative_error(next, series.labels().slice(0, 321, 391)) < 0.4);
}

ScaledSeries scaled_toy_series() {
  ScaledSeries data{.series = toy_series(/*is_table=*/false), .targets = {{"toy"}}};
  data.times_ns.resize(data.series.inputs.size(0));
  return data;
}

TEST_CASE("a span's forecasts are those of single rows, on any number of threads") {
  const Architecture model = GENERATE(from_range(architectures()));
  CAPTURE(describe(model).name);
  const ScaledSeries data = scaled_toy_series();
  const auto loaded = must(load_forecaster(trained(data.series, small(model), 5, at::kCPU)));
  const Span origins{40, 200};
  const at::Tensor single = must(forecast_rows(*loaded, data.series.inputs, origins, 1));
  CHECK(relative_error(must(make_forecasts(*loaded, data, origins, origins.end)).values, single) <
        1e-4);

  const int threads = at::get_num_threads();
  const auto on_threads = [&](int count) {
    at::set_num_threads(count);
    return must(forecast_rows(*loaded, data.series.inputs, origins, 7));
  };
  CHECK(relative_error(on_threads(1), on_threads(3)) < 1e-6);
  at::set_num_threads(threads);
}

ML_DEVICE_TEST("a span that a device forecasts in pieces is what the CPU forecasts whole") {
  Options options = small(Tft{});
  options.batch = 1;
  const auto on_host = must(load_forecaster(trained(toy_series(false), options, 5, at::kCPU)));
  const at::Tensor inputs = noise({500, on_host->shape().inputs}, 3);
  REQUIRE(on_host->windows_on_gpu() == 4);
  CHECK(relative_error(must(forecast_span(*must(on_host->to(device)), inputs, {3, 490})),
                       must(forecast_rows(*on_host, inputs, {3, 490}, 1000))) < 1e-4);
}

TEST_CASE("a recurrent model forecasts from an empty memory as it does in training") {
  const Architecture model = GENERATE(from_range(architectures()));
  CAPTURE(describe(model).name);
  const Plan plan = must(make_plan(small(model), {.inputs = 3, .targets = 1}, 1000));
  if (!plan.is_recurrent) return;
  const Network network(must(blueprint_of(plan)), at::kCPU,
                        Network::drawn(Random(1, Stream::kInitialization)));
  const at::Tensor rows = noise({2, 30, 3}, 1);
  ForecastState memory;
  for (const StateSlot& slot : network.blueprint().slots) memory.push_back(slot.read(rows, {}));
  const c10::NoGradGuard no_gradients;
  CHECK(relative_error(network.forward(rows, {.memory = &memory}), network.forward(rows, {})) <
        1e-5);
}

// Each of its forecasts is the mean of all the rows that it is given at once.
class SeesItsWholeBlock final : public Forecaster {
 public:
  ModelMetadata metadata() const override { return {"peeks"}; }
  const ForecastShape& shape() const override { return shape_; }
  bool is_recurrent() const override { return true; }
  Result<std::unique_ptr<Forecaster>> to(Device /*device*/) const override {
    return std::make_unique<SeesItsWholeBlock>();
  }
  ForecastState start(int /*series*/) const override { return {}; }
  Result<at::Tensor> advance(const at::Tensor& rows, ForecastState& /*memory*/) const override {
    return rows.mean().expand({1, rows.size(1), 1, 1, 1});
  }
  at::Tensor loss(const at::Tensor& forecasts, const at::Tensor& /*labels*/) const override {
    return forecasts;
  }

 private:
  ForecastShape shape_{.inputs = 1, .targets = 1, .lookback = 1, .horizon = 1};
};

TEST_CASE("a forecaster that reads the rows after its own is not scored") {
  CHECK_THAT(
      message_of(make_forecasts(SeesItsWholeBlock(), scaled_toy_series(), {40, 200}, 200).status()),
      Catch::Contains("'peeks' changes with the rows after it"));
}

ML_DEVICE_TEST("a forecast depends on no later row and no other series, however rows arrive") {
  const Architecture model = GENERATE(from_range(architectures()));
  const bool is_table = GENERATE(true, false);
  CAPTURE(describe(model).name, is_table);
  const auto on_host =
      must(load_forecaster(trained(toy_series(is_table), small(model), 5, at::kCPU)));
  const auto loaded = must(on_host->to(device));
  const at::Tensor rows = noise({2, 45, loaded->shape().inputs}, 3).to(device);
  const at::Tensor whole = advance(*loaded, rows, 45);
  CHECK(relative_error(whole, advance(*on_host, rows.cpu(), 45)) < 1e-4);
  CHECK(relative_error(advance(*loaded, rows, 7), whole) < 1e-4);

  ForecastState memory = loaded->start(2);
  const at::Tensor row = at::empty_like(rows.narrow(1, 0, 1));
  const at::Tensor forecast = at::empty_like(whole.narrow(1, 0, 1));
  const Step step = captured(device, [&] { forecast.copy_(must(loaded->advance(row, memory))); });
  const at::Tensor streamed = at::empty_like(whole);
  for (int t = 0; t < 45; ++t) {
    row.copy_(rows.narrow(1, t, 1));
    step();
    streamed.narrow(1, t, 1).copy_(forecast);
  }
  CHECK(relative_error(streamed, whole) < 1e-4);

  const at::Tensor changed = rows.clone();
  changed[0].slice(0, 20).neg_();
  const at::Tensor after = advance(*loaded, changed, 45);
  CHECK(relative_error(after[0].slice(0, 0, 20), whole[0].slice(0, 0, 20)) < 1e-6);
  CHECK(relative_error(after[1], whole[1]) < 1e-6);
  CHECK(relative_error(after[0][20], whole[0][20]) > 1e-3);
}

TEST_CASE("training moves every tensor of a model, and every option has an effect") {
  const Architecture model = GENERATE(from_range(architectures()));
  const bool is_table = GENERATE(true, false);
  CAPTURE(describe(model).name, is_table);
  const Series series = toy_series(is_table);
  const Checkpoint fresh = trained(series, small(model), 0, at::kCPU);
  const Checkpoint usual = trained(series, small(model), 3, at::kCPU);
  std::int64_t stored = 0;
  for (const auto& [name, tensor] : usual.tensors) {
    CAPTURE(name);
    CHECK(tensor != fresh.tensors.at(name));
    stored += name.ends_with(".mean") || name.ends_with(".variance") ? 0 : view_of(tensor).numel();
  }
  CHECK(stored == must(load_forecaster(usual))->metadata().parameters);  // so no name is used twice
  if (!is_table) return;

  const std::map<std::string, std::string> others = {{"width", "12"},
                                                     {"layers", "4"},
                                                     {"dropout", "0.2"},
                                                     {"patch", "5"},
                                                     {"heads", "1"},
                                                     {"hidden", "5"},
                                                     {"state", "3"},
                                                     {"key_width", "3"},
                                                     {"stride", "3"},
                                                     {"backbone", "5"},
                                                     {"kernel", "5"},
                                                     {"grid", "3"},
                                                     {"learning_rate", "0.1"},
                                                     {"final_rate_share", "1"},
                                                     {"rate_decay", "linear"},
                                                     {"weight_decay", "1"},
                                                     {"max_gradient_norm", "0.0001"}};
  Options listed = small(model);
  OptionSet all;
  declare(all, listed);
  for (const Option& option : all) {
    // The second is for bars, and has a test of its own.
    if (option.key().starts_with("forecast.") || option.key() == "tft.drop_zero_inputs") continue;
    CAPTURE(option.key());
    Options options = small(model);
    OptionSet keys;
    declare(keys, options);
    must(keys.set(option.key(), others.at(option.key().substr(option.key().find('.') + 1))));
    CHECK(weights_sha256(trained(series, options, 3, at::kCPU)) != weights_sha256(usual));
  }
}

ML_DEVICE_TEST("tft with inputs that are always zero is tft without them") {
  const Series plain = toy_series(/*is_table=*/false);
  const auto padded = [](const at::Tensor& inputs, float value) {
    const at::Tensor zero = at::full({inputs.size(0), 1}, value);
    return at::cat({zero, inputs.slice(1, 0, 1), zero, zero, inputs.slice(1, 1), zero}, 1);
  };
  const Series wide{padded(plain.inputs, 0), plain.targets};
  Options options = small(Tft{});
  options.skip_gain = 0;  // the linear layer has a weight for every input
  const Checkpoint narrow = trained(plain, options, 5, device, {});
  Checkpoint dropping = trained(wide, options, 5, device, {});
  CHECK(weights_sha256(dropping) == weights_sha256(narrow));
  const auto forecasts = [](const Checkpoint& saved, const at::Tensor& inputs) {
    return must(forecast_rows(*must(load_forecaster(saved)), inputs, {20, 60}, 16));
  };
  CHECK(forecasts(dropping, padded(plain.inputs, 3)).equal(forecasts(narrow, plain.inputs)));
  const Series blank{at::zeros_like(plain.inputs), plain.targets};
  CHECK(forecasts(trained(blank, options, 5, device, {}), plain.inputs)
            .isfinite()
            .all()
            .item<bool>());

  for (const char* damaged : {"[0, 2, 3, 7]", "[0, 2, 2, 6]", "[-1, 2, 3, 6]", "[0, 2, 3]"}) {
    dropping.metadata["forecaster.zero_inputs"] = damaged;
    CHECK(!load_forecaster(dropping).ok());
  }

  // As 0.1.0 trained and stored it.
  std::get<Tft>(options.model).drop_zero_inputs = false;
  const Checkpoint keeping = trained(wide, options, 5, device, {});
  CHECK(keeping.tensors.at("0.embedding.weight").shape.front() == 8);
  Checkpoint old = keeping;
  CHECK(old.metadata.erase("forecaster.zero_inputs") + old.metadata.erase("tft.drop_zero_inputs") ==
        2);
  CHECK(forecasts(old, wide.inputs).equal(forecasts(keeping, wide.inputs)));
}

TEST_CASE("with instance normalisation a forecast follows its window's level and scale") {
  const auto model = must(load_forecaster(trained(toy_series(true), small(Kan{}), 5, at::kCPU)));
  const at::Tensor rows = noise({1, 20, 2}, 4);
  CHECK(relative_error(advance(*model, (3 * rows) + 5, 20).slice(1, 11),
                       (3 * advance(*model, rows, 20).slice(1, 11)) + 5) < 1e-4);
}

// Gives a blueprint's tensors values, and returns them by name.
std::map<std::string, at::Tensor> allocate(const Blueprint& make) {
  return Network(make, at::kCPU, Network::drawn(Random(1, Stream::kUser))).tensors();
}

TEST_CASE("the mLSTM cell equals the paper's formulas without a stabiliser, gradients too") {
  Blueprint make;
  const MatrixCell cell(make, 2, 3);
  const auto leaf = [](at::IntArrayRef shape, int draw, float bound) {
    return noise(shape, draw, -bound, bound).to(at::kDouble).requires_grad_();
  };
  const std::vector in = {leaf({1, 40, 2, 3}, 1, 1), leaf({1, 40, 2, 3}, 2, 1),
                          leaf({1, 40, 2, 3}, 3, 1), leaf({1, 40, 2}, 4, 8),
                          leaf({1, 40, 2}, 5, 4)};
  at::Tensor c = at::zeros({2, 3, 3}, at::kDouble);
  at::Tensor n = at::zeros({2, 3}, at::kDouble);
  std::vector<at::Tensor> outputs(40);
  for (int t = 0; t < 40; ++t) {
    const at::Tensor q = in[0][0][t];
    const at::Tensor written = in[1][0][t] * in[3][0][t].exp().unsqueeze(1);
    const at::Tensor forget = in[4][0][t].sigmoid().unsqueeze(1);
    c = (forget.unsqueeze(2) * c) + (written.unsqueeze(2) * in[2][0][t].unsqueeze(1));
    n = (forget * n) + written;
    outputs[t] = (c * q.unsqueeze(2)).sum(1) / (n * q).sum(1, true).abs().clamp_min(1);
  }
  const at::Tensor expected = at::stack(outputs).unsqueeze(0);
  const at::Tensor actual = cell(in[0], in[1], in[2], in[3], in[4], {});
  CHECK(relative_error(actual, expected) < 1e-11);

  expected.square().sum().backward();
  std::vector<at::Tensor> gradients(in.size());
  std::ranges::transform(in, gradients.begin(), [](const at::Tensor& x) {
    return std::exchange(x.mutable_grad(), at::Tensor());
  });
  actual.square().sum().backward();
  for (std::size_t at = 0; at < in.size(); ++at) {
    CHECK(relative_error(in[at].grad(), gradients[at]) < 1e-9);
  }
}

TEST_CASE("the sLSTM cell equals the paper's formulas, where fp32 alone would overflow") {
  Blueprint make;
  const ScalarCell cell(make, 2, 3);
  const at::Tensor recurrent = allocate(make).at("0.recurrent.weight").to(at::kDouble);
  const at::Tensor gates = noise({1, 20, 2, 12}, 1);
  gates.narrow(3, 0, 3).add_(100);
  at::Tensor c = at::zeros({2, 3}, at::kDouble);
  at::Tensor n = c;
  at::Tensor h = c;
  ForecastState memory = {at::zeros({1, 4, 2, 3})};
  const c10::NoGradGuard no_gradients;
  const at::Tensor actual = cell(gates, {.memory = GENERATE(false, true) ? &memory : nullptr});
  for (int t = 0; t < 20; ++t) {
    const auto ifzo = (gates[0][t] + recurrent.bmm(h.unsqueeze(2)).squeeze(2)).chunk(4, 1);
    c = (ifzo[1].sigmoid() * c) + (ifzo[0].exp() * ifzo[2].tanh());
    n = (ifzo[1].sigmoid() * n) + ifzo[0].exp();
    h = ifzo[3].sigmoid() * c / n;
    CHECK(relative_error(actual[0][t], h) < 1e-4);
  }
}

TEST_CASE("the LSTM, the convolution and the attention equal LibTorch's own") {
  Blueprint make;
  const Lstm lstm(make, "lstm", 4);
  const auto convolve = short_convolution(make, 4, true);
  const auto weights = allocate(make);
  const at::Tensor x = noise({2, 9, 4}, 1);

  Lstm::Cell cell{noise({2, 4}, 2), noise({2, 4}, 3)};
  const auto expected =
      at::lstm(x, {cell.h.unsqueeze(0), cell.c.unsqueeze(0)},
               {weights.at("0.lstm.input.weight"), weights.at("0.lstm.recurrent.weight"),
                weights.at("0.lstm.bias"), at::zeros({16})},
               true, 1, 0, false, false, true);
  CHECK(relative_error(lstm(x, cell, {}), std::get<0>(expected)) < 1e-5);

  const at::Tensor convolved = at::conv1d(at::constant_pad_nd(x.mT(), {3, 0}),
                                          weights.at("0.convolution.weight").t().unsqueeze(1),
                                          weights.at("0.convolution.bias"), {1}, "valid", {1}, 4);
  CHECK(relative_error(convolve(x, {}), at::silu(convolved.mT())) < 1e-5);

  const at::Tensor k = noise({2, 9, 4}, 4);
  CHECK(relative_error(attention_weights(x.slice(1, 5), k, true, {}).matmul(x),
                       at::scaled_dot_product_attention(x, k, x, {}, 0, true).slice(1, 5)) < 1e-5);
}

TEST_CASE("gated residual networks in groups equal the paper's formula for each group") {
  Blueprint make;
  const GatedResidual all(make, "all", {.hidden = 5, .groups = 3}, 0);
  const auto weights = allocate(make);
  weights.at("0.all.norm.gain").copy_(noise({3, 5}, 2));
  for (int draw = 3; const char* name : {"first", "second", "gate", "norm"}) {
    const at::Tensor& bias = weights.at(concat("0.all.", name, ".bias"));
    bias.copy_(noise(bias.sizes(), draw++));
  }
  const at::Tensor x = noise({3, 5, 40}, 1, -3, 3);
  const at::Tensor actual = all(x, {});
  for (int group = 0; group < 3; ++group) {
    const auto own = [&](const std::string& name) {
      return weights.at("0.all." + name)[group].to(at::kDouble);
    };
    const auto dense = [&](const std::string& name, const at::Tensor& input) {
      return at::linear(input, own(name + ".weight"), own(name + ".bias"));
    };
    const at::Tensor rows = x[group].t().to(at::kDouble);
    const at::Tensor gated = at::glu(dense("gate", dense("second", at::elu(dense("first", rows)))));
    CHECK(relative_error(actual[group].t(), at::layer_norm(rows + gated, {5}, own("norm.gain"),
                                                           own("norm.bias"))) < 1e-5);
  }
}

TEST_CASE("the splines are those of the Cox-de Boor recursion") {
  const at::Tensor x = noise({50, 1}, 1, -7, 7).to(at::kDouble);
  const at::Tensor knots = (at::arange(-3, 9, at::kDouble) * 1.2) - 3;
  at::Tensor basis = (x.ge(knots.slice(0, 0, -1)) & x.lt(knots.slice(0, 1))).to(at::kDouble);
  for (int degree = 1; degree <= 3; ++degree) {
    basis = (((x - knots.slice(0, 0, -degree - 1)) * basis.slice(1, 0, -1)) +
             ((knots.slice(0, degree + 1) - x) * basis.slice(1, 1))) /
            (1.2 * degree);
  }
  CHECK(relative_error(cubic_basis(x.squeeze(1), 3, 5), basis) < 1e-12);
}

ML_DEVICE_TEST("dropout keeps the mean, and its mask is a function of the draw and the site") {
  Blueprint make;
  const Dropout first(make, 0.25F);
  const Dropout second(make, 0.25F);
  const at::Tensor ones = at::ones({40'000}, at::device(device));
  const Pass pass{.random = Random(1, Stream::kDropout),
                  .draw = at::zeros({}, at::device(device).dtype(at::kLong))};
  const at::Tensor dropped = first(ones, pass);
  CHECK(dropped.mean().item<double>() == Approx(1).margin(0.01));
  CHECK(dropped.eq(0).sum().item<double>() == Approx(10'000).margin(300));
  CHECK(dropped.equal(first(ones, pass)));
  CHECK(!dropped.equal(second(ones, pass)));
  pass.draw.add_(1);
  CHECK(!dropped.equal(first(ones, pass)));
  CHECK(ones.equal(first(ones, {})));
}

}  // namespace
}  // namespace ml::supervised::test
