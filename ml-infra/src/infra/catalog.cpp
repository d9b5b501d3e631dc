// The one file of ml-infra that names a model.
#include <ml/infra/catalog.hpp>

#include <ml/direct/entry.hpp>
#include <ml/dqn/entry.hpp>
#include <ml/ppo/entry.hpp>
#include <ml/supervised/entries.hpp>

namespace ml {

Catalog default_catalog() {
  Catalog catalog;
  std::vector<ModelEntry> entries = supervised::entries();
  entries.insert(entries.begin(),
                 {dqn::entry(), ppo::entry(), direct::entry(), supervised::linear_entry()});
  for (const ModelEntry& entry : entries) {
    catalog.add(entry).IgnoreError();  // it only fails for a name that is there twice
  }
  return catalog;
}

}  // namespace ml
