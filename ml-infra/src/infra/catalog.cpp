// The one file of ml-infra that names a model.
#include <ml/infra/catalog.hpp>

#include <ml/dqn/entry.hpp>
#include <ml/ppo/entry.hpp>

namespace ml {

Registry default_catalog() {
  Registry catalog;
  for (const ModelEntry& entry : {dqn::entry(), ppo::entry()}) {
    catalog.add(entry).IgnoreError();  // it only fails for a name that is there twice
  }
  return catalog;
}

}  // namespace ml
