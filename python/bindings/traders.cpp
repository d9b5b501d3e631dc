// Trained models, one decision at a time.
#include <algorithm>
#include <filesystem>
#include <map>
#include <numeric>
#include <tuple>

#include <ml/base/policy.hpp>
#include <ml/infra/catalog.hpp>
#include <ml/infra/prediction/predict.hpp>
#include <ml/runtime/portfolio_trader.hpp>

#include "bindings.hpp"

namespace ml::python {
namespace {

namespace fs = std::filesystem;

// A symbol, a time, then the open, high, low, close, volume, spread, funding and adjustment, and
// the extra features.
using PythonBar = std::tuple<std::string, std::int64_t, std::vector<double>, std::vector<double>>;
// A symbol, units, a price, and whether it was forced.
using PythonFill = std::tuple<std::string, double, double, bool>;

// It refers to `bar`.
runtime::SymbolInput input_of(const PythonBar& bar) {
  const auto& [symbol, time_ns, values, extra] = bar;
  return {symbol,
          {{time_ns, values.at(0), values.at(1), values.at(2), values.at(3), values.at(4)},
           extra,
           {.spread = values.at(5), .funding = values.at(6), .adjustment = values.at(7)}}};
}

nb::dict fields_of(const runtime::Decision& decision, const std::string& symbol) {
  nb::dict fields;
  fields["symbol"] = symbol;
  fields["exposure"] = decision.exposure;
  fields["units"] = decision.units;
  fields["order"] = static_cast<int>(decision.action.order);
  fields["limit_price"] = decision.limit_price;
  fields["position"] = decision.position;
  fields["confidence"] = decision.confidence;
  fields["standing"] = std::string(runtime::kStandingNames.at(static_cast<int>(decision.standing)));
  fields["close_with_next_bar"] = decision.close_with_next_bar;
  return fields;
}

// Without any volume its features were constant in training.
bool saw_volume(const MarketFit& fit) {
  const auto feature =
      std::ranges::find(feature_names(), "volume_surprise") - feature_names().begin();
  return (fit.unscreened_scale.empty() ? fit.normalizer.scale : fit.unscreened_scale)[feature] != 0;
}

// Of one instrument or of a portfolio, as its bundle is.
class AnyTrader {
 public:
  AnyTrader(const fs::path& folder, bool guards)
      : bundle_(checked(runtime::read_bundle(folder))), trader_(create(bundle_, guards)) {}

  const runtime::Bundle& bundle() const { return bundle_; }

  void warm_up(const std::vector<PythonBar>& bars) {
    const DefaultFloat fp32;
    const std::vector<runtime::SymbolInput> inputs = inputs_of(bars);
    auto* one = std::get_if<runtime::Trader>(&trader_);
    checked(one != nullptr ? one->warm_up(inputs.at(0).input)
                           : std::get<runtime::PortfolioTrader>(trader_).warm_up(inputs));
  }

  std::vector<nb::dict> decide(const std::vector<PythonBar>& bars, double equity,
                               const std::vector<PythonFill>& fills,
                               const std::optional<std::map<std::string, double>>& positions) {
    const DefaultFloat fp32;
    const std::vector<runtime::SymbolInput> inputs = inputs_of(bars);
    std::vector<runtime::SymbolTrade> trades;
    trades.reserve(fills.size());
    for (const auto& [symbol, units, price, forced] : fills)
      trades.push_back({symbol, {units, price, forced}});
    if (auto* one = std::get_if<runtime::Trader>(&trader_)) {
      std::vector<runtime::Trade> own(trades.size());
      std::ranges::transform(trades, own.begin(), &runtime::SymbolTrade::trade);
      runtime::Account account{equity, own};
      if (positions) account.position = positions->at("");
      return {fields_of(checked(one->decide(inputs.at(0).input, account)), "")};
    }
    std::vector<runtime::SymbolPosition> held;
    runtime::PortfolioAccount account{.equity = equity, .fills = trades};
    if (positions) {
      for (const auto& [symbol, units] : *positions) held.push_back({symbol, units});
      account.positions = held;
    }
    std::vector<nb::dict> decisions;
    for (const auto& own :
         checked(std::get<runtime::PortfolioTrader>(trader_).decide(inputs, account)))
      decisions.push_back(fields_of(own, own.symbol));
    return decisions;
  }

  nb::bytes save() const {
    const std::string state = std::visit([](const auto& own) { return own.save(); }, trader_);
    return nb::bytes(state.data(), state.size());
  }

  void restore(const nb::bytes& state) {
    checked(std::visit([&state](auto& own) { return own.restore({state.c_str(), state.size()}); },
                       trader_));
  }

 private:
  using Either = std::variant<runtime::Trader, runtime::PortfolioTrader>;

  static Either create(const runtime::Bundle& bundle, bool guards) {
    const DefaultFloat fp32;
    const runtime::TraderOptions options{.make_adviser = advisers_from(default_catalog()),
                                         .guards = guards};
    if (bundle.is_portfolio()) return checked(runtime::PortfolioTrader::create(bundle, options));
    return checked(runtime::Trader::create({&bundle, 1}, options));
  }

  static std::vector<runtime::SymbolInput> inputs_of(const std::vector<PythonBar>& bars) {
    std::vector<runtime::SymbolInput> inputs(bars.size());
    std::ranges::transform(bars, inputs.begin(), input_of);
    return inputs;
  }

  runtime::Bundle bundle_;
  Either trader_;
};

// [rows, branches]
nb::ndarray<nb::numpy, int> best_actions(
    PolicyRunner& runner,
    const nb::ndarray<const float, nb::ndim<2>, nb::c_contig, nb::device::cpu>& observations) {
  const Policy& policy = runner.policy();
  const std::size_t width = observations.shape(1);
  if (std::cmp_not_equal(width, policy.observation_size))
    throw Failure(error(ErrorKind::kShape, "the agent reads ", policy.observation_size,
                        " numbers, not ", width));
  const std::size_t branches = policy.head.branches.size();
  const std::vector<std::uint8_t> all_legal(
      std::reduce(policy.head.branches.begin(), policy.head.branches.end()), 1);
  std::vector<int> actions(observations.shape(0) * branches);
  for (std::size_t row = 0; row < observations.shape(0); ++row)
    runner.act({observations.data() + (row * width), width}, all_legal,
               std::span(actions).subspan(row * branches, branches));
  return to_array(std::move(actions));
}

}  // namespace

void bind_traders(nb::module_& module) {
  nb::class_<AnyTrader>(module, "Trader")
      .def(nb::init<const fs::path&, bool>(), nb::arg("bundle"), nb::arg("guards"))
      .def_prop_ro("is_portfolio", [](const AnyTrader& own) { return own.bundle().is_portfolio(); })
      .def_prop_ro("has_ranges", [](const AnyTrader& own) { return own.bundle().fit.has_ranges; })
      .def_prop_ro("has_volume", [](const AnyTrader& own) { return saw_volume(own.bundle().fit); })
      .def_prop_ro("reading", [](const AnyTrader& own) { return own.bundle().reading; })
      .def_prop_ro("extra_features",
                   [](const AnyTrader& own) { return own.bundle().extra_features; })
      .def_prop_ro("quote_columns",
                   [](const AnyTrader& own) {
                     const MarketOptions& market = own.bundle().market;
                     return std::vector{market.costs.spread_column, market.carry.funding_column};
                   })
      .def("warm_up", &AnyTrader::warm_up, nb::arg("bars"))
      .def("decide", &AnyTrader::decide, nb::arg("bars"), nb::arg("equity"), nb::arg("fills"),
           nb::arg("positions").none())
      .def("save", &AnyTrader::save)
      .def("restore", &AnyTrader::restore, nb::arg("state"));
  nb::class_<PolicyRunner>(module, "Policy")
      .def_static(
          "open",
          [](const fs::path& checkpoint) {
            return checked(
                PolicyRunner::create(checked(policy_in(checked(load_checkpoint(checkpoint))))));
          },
          nb::arg("checkpoint"))
      .def("act", &best_actions, nb::arg("observations"));
}

}  // namespace ml::python
