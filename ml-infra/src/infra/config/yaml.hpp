#pragma once

#include <string>
#include <string_view>

#include <ml/base/options.hpp>

// The pieces of the YAML that is written.
namespace ml {

// The line that gives the format's version.
std::string yaml_version();

std::string yaml_value(const Option& option);

// Whole lines of at most 100 columns where spaces allow. No text can break out of them.
std::string yaml_comment(std::string_view text);

}  // namespace ml
