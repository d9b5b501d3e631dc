#include <c10/core/DefaultDtype.h>
#include <c10/util/typeid.h>

#include <ml/base/build.hpp>
#include <ml/infra/catalog.hpp>

#include "bindings.hpp"

namespace ml::python {
namespace {

// Guarded by the GIL.
struct UsersDefault {
  int holders = 0;
  caffe2::TypeMeta type;
};

UsersDefault& users_default() {
  static UsersDefault saved;
  return saved;
}

void raise_in_python(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Failure& failure) {
    const nb::object type = nb::module_::import_("mltrade.errors")
                                .attr("BY_KIND")[static_cast<int>(kind_of(failure.status))];
    PyErr_SetObject(type.ptr(), text_of(message_of(failure.status)).ptr());
  }
}

}  // namespace

DefaultFloat::DefaultFloat() {
  UsersDefault& saved = users_default();
  if (saved.holders++ > 0) return;
  saved.type = c10::get_default_dtype();
  c10::set_default_dtype(caffe2::TypeMeta::Make<float>());
}

DefaultFloat::~DefaultFloat() {
  UsersDefault& saved = users_default();
  if (--saved.holders == 0) c10::set_default_dtype(saved.type);
}

nb::str text_of(const std::string& bytes) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "replace"));
}

Settings settings_of(const PythonSettings& given) {
  Settings settings;
  for (const auto& [key, value] : given) {
    Setting& setting = settings.emplace_back(Setting{.key = key, .origin = "options"});
    std::visit([&setting](const auto& held) { setting.value = held; }, value);
  }
  return settings;
}

Result<RunOptions> run_options_of(const PythonSettings& given) {
  ML_ASSIGN_OR_RETURN(RunConfig config, configure(settings_of(given), default_catalog()));
  return std::move(config.options);
}

}  // namespace ml::python

NB_MODULE(_core, module) {
  nanobind::register_exception_translator(ml::python::raise_in_python);
  module.attr("VERSION") = std::string(ml::kVersion);
  module.attr("USER_ENVIRONMENT") = ml::python::kUserEnvironmentName;
  ml::python::bind_runs(module);
  ml::python::bind_data(module);
  ml::python::bind_environments(module);
  ml::python::bind_traders(module);
}
