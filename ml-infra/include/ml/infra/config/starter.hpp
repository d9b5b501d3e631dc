#pragma once

#include <string>

#include <ml/core/models/catalog.hpp>
#include <ml/infra/config/settings.hpp>

namespace ml {

// A commented configuration for the file that `settings` name under data.file: what it holds, those
// settings and any that it needs in order to be read, and the usual keys at their defaults.
Result<std::string> starter_config(Settings settings, const Catalog& catalog);

}  // namespace ml
