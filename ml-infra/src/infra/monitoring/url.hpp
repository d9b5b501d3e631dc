#pragma once

#include <string>

#include <ml/base/status.hpp>

namespace ml::monitoring {

// Accepts an http or https URL. Any part may be a secret, so an error quotes none.
Status check_url(const std::string& url);

}  // namespace ml::monitoring
