#pragma once

#include <filesystem>
#include <string_view>

#include <ml/base/status.hpp>
#include <ml/base/storage/detail/folder.hpp>
#include <ml/infra/storage/destination.hpp>

// What the folders of runs and of studies share.
namespace ml {

// Of its flags, whatever is there.
Status check_destination(const Destination& destination);

// That the data is not among the files which would be replaced.
Status check_data_is_kept(const Destination& destination, const std::filesystem::path& data);

// Under runs/, named by the time and the label.
Result<std::filesystem::path> make_fresh_folder(std::string_view label);

}  // namespace ml
