#include <filesystem>
#include <memory>

#include "bundle_arguments.hpp"
#include "command.hpp"

namespace ml::cli {
namespace {

struct ModelsArguments {
  std::string action = "list";
  std::string target;
  std::string name;
  bool force = false;
  RegistryArguments store;
};

Result<std::string> change(const ModelRegistry& store, const ModelsArguments& arguments) {
  const auto& [action, target, name, force, where] = arguments;
  if (action == "add" && !target.empty()) {
    const auto folder = (std::filesystem::absolute(target) / "").lexically_normal().parent_path();
    return store.add(target, name.empty() ? folder.filename().string() : name);
  }
  if (action == "promote" && !target.empty() && name.empty()) return store.promote(target, force);
  if (action == "rollback" && !target.empty() && name.empty()) return store.rollback(target);
  return error(ErrorKind::kConfiguration, "models takes list, add BUNDLE [--name NAME], ",
               "promote NAME[@VERSION] or rollback NAME");
}

Result<std::string> run(const ModelsArguments& arguments, const Call& call) {
  ML_ASSIGN_OR_RETURN(const ModelRegistry store, arguments.store.open());
  if (arguments.action == "list" && arguments.target.empty()) return call.format(store.list());
  ML_ASSIGN_OR_RETURN(const std::string reference, change(store, arguments));
  return call.json ? concat(R"({"reference": ")", reference, "\"}\n") : reference + '\n';
}

}  // namespace

Command models_command() {
  const auto own = std::make_shared<ModelsArguments>();
  return {.name = "models",
          .help = "Keep bundles in a registry: list, add, promote, rollback",
          .examples = {"mltrade models add bundles/a --name es", "mltrade models promote es@1",
                       "mltrade models rollback es", "mltrade models list"},
          .flags = own->store.flags(
              {{"ACTION", "", &own->action, "list (default), add, promote or rollback"},
               {"TARGET", "", &own->target, "The bundle to add, or NAME or NAME@VERSION"},
               {"--name", "NAME", &own->name, "For add (default: the name of the bundle's folder)"},
               {"--force", "", &own->force,
                "For promote: even if running instruments cannot go on with it"},
               json_flag()}),
          .run = [own](const Call& call) { return run(*own, call); },
          .may_use_gpu = false};
}

}  // namespace ml::cli
