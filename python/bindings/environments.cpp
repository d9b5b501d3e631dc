// Our market for Python's learners, and Python's environments for ours.
#include <map>
#include <memory>

#include <ATen/core/Tensor.h>

#include <ml/infra/catalog.hpp>
#include <ml/infra/tasks/prepared_market.hpp>

#include "bindings.hpp"

namespace ml::python {
namespace {

template <class Framework>
nb::object view_of(const at::Tensor& tensor) {
  const nb::capsule owner(new at::Tensor(tensor),
                          [](void* own) noexcept { delete static_cast<at::Tensor*>(own); });
  const std::vector<std::size_t> shape(tensor.sizes().begin(), tensor.sizes().end());
  nb::dlpack::dtype type = nb::dtype<bool>();  // flags hold 0 or 1
  if (tensor.scalar_type() == at::kFloat) type = nb::dtype<float>();
  if (tensor.scalar_type() == at::kInt) type = nb::dtype<std::int32_t>();
  return nb::ndarray<Framework>(tensor.data_ptr(), shape.size(), shape.data(), owner, nullptr, type,
                                tensor.is_cuda() ? nb::device::cuda::value : nb::device::cpu::value,
                                tensor.is_cuda() ? tensor.get_device() : 0)
      .cast();
}

// They share the environment's memory, and keep it alive.
std::map<std::string, nb::object> views_of(const Environment& env, bool as_tensors) {
  const EnvBuffers& io = env.buffers();
  const auto view = as_tensors ? view_of<nb::pytorch> : view_of<nb::numpy>;
  return {{"observation", view(io.observation)},
          {"final_observation", view(io.final_observation)},
          {"mask", view(io.mask)},
          {"action", view(io.action)},
          {"reward", view(io.earned)},
          {"terminated", view(io.terminated)},
          {"truncated", view(io.truncated)}};
}

// Any thread may step it. Its own state is not saved, so a resumed run starts new episodes.
class PythonEnvironment final : public Environment {
 public:
  // With the GIL held.
  PythonEnvironment(nb::object batch, const EnvSpec& spec)
      : Environment(spec, c10::kCPU), batch_(std::move(batch)) {
    batch_.attr("attach")(views_of(*this, /*as_tensors=*/false));
  }

  ~PythonEnvironment() override {
    const nb::gil_scoped_acquire gil;
    batch_.reset();
  }

  PythonEnvironment(const PythonEnvironment&) = delete;
  PythonEnvironment& operator=(const PythonEnvironment&) = delete;

  void reset() override { call("reset"); }
  void step() override { call("step"); }

 private:
  void declare_hidden(State& /*state*/) override {}

  void call(const char* method) const {
    const nb::gil_scoped_acquire gil;
    batch_.attr(method)();
  }

  nb::object batch_;
};

Span span_named(const PreparedMarket& market, const std::string& name) {
  const auto& [train, validation, test] = market.spans;
  const std::map<std::string, Span> spans = {
      {"train", train}, {"validation", validation}, {"test", test}};
  if (const auto found = spans.find(name); found != spans.end()) return found->second;
  throw Failure(error(ErrorKind::kConfiguration, "span is 'train', 'validation' or 'test', not '",
                      name, "'"));
}

// The shared_ptr that MarketEnv::create() gives, as a class of its own.
struct Accounts {
  std::shared_ptr<MarketEnv> env;
};

Accounts open_accounts(const PreparedMarket& market, const std::string& span, int count,
                       const std::string& device) {
  MarketEnvOptions options = market.options.env;
  options.count = count;
  const Span bars = span_named(market, span);
  return {released([&]() -> Result<std::shared_ptr<MarketEnv>> {
    ML_ASSIGN_OR_RETURN(const Device chosen, select_device(device));
    return MarketEnv::create(market.panel, bars, options, chosen);
  })};
}

}  // namespace

Result<Catalog> catalog_with(const std::optional<UserEnvironment>& environment) {
  Catalog catalog = default_catalog();
  if (!environment) return catalog;
  const auto make = [&make_batch = environment->first](
                        const ControlOptions& options,
                        Device) -> Result<std::shared_ptr<Environment>> {
    const nb::gil_scoped_acquire gil;
    const nb::object batch = make_batch(options.count, options.seed);
    const EnvSpec spec{.count = options.count,
                       .observation_size = nb::cast<int>(batch.attr("observation_size")),
                       .branches = nb::cast<std::vector<int>>(batch.attr("branches")),
                       .typical_reward = nb::cast<float>(batch.attr("typical_reward")),
                       .capturable = false};
    ML_RETURN_IF_ERROR(check_spec(spec));
    return std::make_shared<PythonEnvironment>(batch, spec);
  };
  ML_RETURN_IF_ERROR(catalog.add_environment({kUserEnvironmentName, make, environment->second}));
  return catalog;
}

void bind_environments(nb::module_& module) {
  nb::class_<PreparedMarket>(module, "Market")
      .def_static(
          "open",
          [](const PythonSettings& settings) {
            return released([&]() -> Result<PreparedMarket> {
              ML_ASSIGN_OR_RETURN(RunOptions options, run_options_of(settings));
              return prepare_market(std::move(options));
            });
          },
          nb::arg("settings"))
      .def_ro("warnings", &PreparedMarket::warnings)
      .def_prop_ro("feature_names",
                   [](const PreparedMarket& own) { return own.panel.feature_names(); })
      .def(
          "start_of",
          [](const PreparedMarket& own, const std::string& span) {
            return format_time(own.panel.bars()[span_named(own, span).begin].time_ns);
          },
          nb::arg("span"));
  nb::class_<Accounts>(module, "Accounts")
      .def_static("open", &open_accounts, nb::arg("market"), nb::arg("span"), nb::arg("count"),
                  nb::arg("device"))
      .def_prop_ro("branches", [](const Accounts& own) { return own.env->spec().branches; })
      .def(
          "buffers",
          [](const Accounts& own, bool as_tensors) { return views_of(*own.env, as_tensors); },
          nb::arg("as_tensors"))
      .def(
          "reset", [](Accounts& own, std::uint64_t seed) { own.env->reset_with(seed); },
          nb::arg("seed"), nb::call_guard<nb::gil_scoped_release>())
      .def(
          "step", [](Accounts& own) { own.env->step(); }, nb::call_guard<nb::gil_scoped_release>());
}

}  // namespace ml::python
