#pragma once

#include <exception>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <ml/core/device/guarded.hpp>
#include <ml/infra/config/run_config.hpp>

// mltrade._core: the library's calls, one for one. The package around it speaks pandas.
namespace ml::python {

namespace nb = nanobind;

// Python sees it as the mltrade.Error of its kind.
struct Failure : std::exception {
  explicit Failure(Status cause) : status(std::move(cause)) {}
  Status status;
};

inline void checked(const Status& status) {
  if (!status.ok()) throw Failure(status);
}

template <class T>
T checked(Result<T> result) {
  checked(result.status());
  return *std::move(result);
}

// For as long as one lives, new tensors are fp32, whatever torch.set_default_dtype() has said.
class DefaultFloat {
 public:
  DefaultFloat();
  ~DefaultFloat();
  DefaultFloat(const DefaultFloat&) = delete;
  DefaultFloat& operator=(const DefaultFloat&) = delete;
};

// The value of a call of the library, during which other Python threads run.
auto released(const auto& call) {
  const DefaultFloat fp32;
  const nb::gil_scoped_release release;
  return checked(guarded(call));
}

// Bytes that are not UTF-8, as a path may hold, become U+FFFD.
nb::str text_of(const std::string& bytes);

using PythonSettings =
    std::vector<std::pair<std::string, std::variant<std::string, std::vector<std::string>>>>;
Settings settings_of(const PythonSettings& given);
Result<RunOptions> run_options_of(const PythonSettings& given);

// An array that owns these values.
template <class T>
nb::ndarray<nb::numpy, T> to_array(std::vector<T> values) {
  auto* owned = new std::vector<T>(std::move(values));
  const nb::capsule owner(owned,
                          [](void* own) noexcept { delete static_cast<std::vector<T>*>(own); });
  return {owned->data(), {owned->size()}, owner};
}

// A user's environment: a function from a count and a seed to mltrade._user_env.Batch, and the
// steps at which a scored episode is cut short.
using UserEnvironment = std::pair<std::function<nb::object(int, std::uint64_t)>, int>;
inline constexpr const char* kUserEnvironmentName = "gymnasium";
Result<Catalog> catalog_with(const std::optional<UserEnvironment>& environment);

void bind_runs(nb::module_& module);
void bind_data(nb::module_& module);
void bind_environments(nb::module_& module);
void bind_traders(nb::module_& module);

}  // namespace ml::python
