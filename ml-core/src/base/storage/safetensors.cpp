#include "base/storage/safetensors.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>
#include <set>

#include <nlohmann/json.hpp>

namespace ml::safetensors {
namespace {

static_assert(std::endian::native == std::endian::little);

using Json = nlohmann::json;

constexpr std::size_t kSizeBytes = sizeof(std::uint64_t);
constexpr std::size_t kMaxHeaderBytes = 100'000'000;
constexpr std::size_t kMaxEntries = 10'000;  // of tensors, and of metadata
constexpr const char* kMetadataKey = "__metadata__";

Status invalid(const auto&... parts) { return error(ErrorKind::kCheckpoint, parts...); }

// Empty for a negative size, or a product that overflows.
std::optional<std::size_t> bytes_needed(const HostTensor& tensor) {
  std::size_t bytes = info(tensor.dtype).bytes;
  for (const std::int64_t size : tensor.shape) {
    if (size < 0 || __builtin_mul_overflow(bytes, size, &bytes)) return std::nullopt;
  }
  return bytes;
}

// The JSON library would keep the last of two equal keys, so they are watched for as they come.
Result<Json> parse_header(std::string_view text) {
  text = text.substr(0, text.find_last_not_of(' ') + 1);
  std::vector<std::set<std::string>> open_objects;
  Status fault;
  const auto watch = [&](int depth, Json::parse_event_t event, const Json& value) {
    if (!fault.ok()) return false;
    if (depth > 3) fault = invalid("the header is nested too deeply");
    if (event == Json::parse_event_t::object_start) open_objects.emplace_back();
    if (event == Json::parse_event_t::object_end) open_objects.pop_back();
    if (event == Json::parse_event_t::key) {
      std::set<std::string>& keys = open_objects.back();
      if (keys.size() > kMaxEntries) fault = invalid("there are over ", kMaxEntries, " entries");
      if (!keys.insert(value.get<std::string>()).second) {
        fault = invalid("the header has the key ", value.dump(), " twice");
      }
    }
    return fault.ok();
  };
  Json header = Json::parse(text, watch, /*allow_exceptions=*/false);
  ML_RETURN_IF_ERROR(fault);
  // The parser takes a zero byte for the end of its input.
  if (!header.is_object() || !text.ends_with('}') || text.find('\0') != std::string_view::npos) {
    return invalid("the header is not a JSON object");
  }
  return header;
}

Result<std::map<std::string, std::string>> parse_metadata(const Json& metadata) {
  if (!metadata.is_object() || !std::ranges::all_of(metadata, &Json::is_string)) {
    return invalid("the metadata is not an object of strings");
  }
  return metadata.get<std::map<std::string, std::string>>();
}

// A tensor without its bytes, and where those lie in the data.
struct Entry {
  std::string name;
  HostTensor tensor;
  std::pair<std::size_t, std::size_t> range;
};

Result<Entry> parse_entry(const std::string& name, const Json& json) {
  const auto has_counts = [&](const char* key) {
    return json.contains(key) && json[key].is_array() &&
           std::ranges::all_of(json[key], &Json::is_number_unsigned);
  };
  if (json.size() != 3 || !json.contains("dtype") || !has_counts("shape") ||
      !has_counts("data_offsets") || json["data_offsets"].size() != 2) {
    return invalid("tensor '", name, "' lacks a valid dtype, shape or data_offsets");
  }
  const auto* type =
      std::ranges::find_if(kTypes, [&](TypeInfo known) { return json["dtype"] == known.name; });
  if (type == kTypes.end()) {
    return invalid("tensor '", name, "' has the unsupported type ", json["dtype"].dump());
  }
  Entry entry{.name = name, .tensor = {.dtype = static_cast<DType>(type - kTypes.begin())}};
  json["shape"].get_to(entry.tensor.shape);
  json["data_offsets"].get_to(entry.range);
  const auto [begin, end] = entry.range;
  if (end < begin || bytes_needed(entry.tensor) != end - begin) {
    return invalid("the shape of tensor '", name, "' does not match its data_offsets");
  }
  return entry;
}

Result<std::map<std::string, HostTensor>> fill(std::vector<Entry> entries, std::string_view data) {
  std::ranges::sort(entries, {}, &Entry::range);
  std::map<std::string, HostTensor> tensors;
  std::size_t used = 0;
  for (Entry& entry : entries) {
    const auto [begin, end] = entry.range;
    if (begin < used) return invalid("tensor '", entry.name, "' overlaps another");
    if (begin > used) return invalid("there is a hole before tensor '", entry.name, "'");
    if (end > data.size()) return invalid("the file is cut short in tensor '", entry.name, "'");
    const auto* bytes = reinterpret_cast<const std::byte*>(data.data());
    entry.tensor.bytes.assign(bytes + begin, bytes + end);
    tensors.emplace(std::move(entry.name), std::move(entry.tensor));
    used = end;
  }
  if (used < data.size()) return invalid(data.size() - used, " bytes follow the last tensor");
  return tensors;
}

}  // namespace

Result<Encoded> encode(const std::map<std::string, HostTensor>& tensors,
                       const std::map<std::string, std::string>& metadata) {
  if (tensors.contains(kMetadataKey)) return invalid("no tensor may be named ", kMetadataKey);
  if (std::max(tensors.size(), metadata.size()) > kMaxEntries) {
    return invalid("there are over ", kMaxEntries, " entries");
  }
  Encoded encoded;
  Json header = {{kMetadataKey, metadata}};
  std::size_t offset = 0;
  // Widest first, so that every tensor is aligned for a reader that maps the file.
  for (const std::size_t width : {8, 4, 1}) {
    for (const auto& [name, tensor] : tensors) {
      if (info(tensor.dtype).bytes != width) continue;
      if (bytes_needed(tensor) != tensor.bytes.size()) {
        return invalid("the shape of tensor '", name, "' does not match its ", tensor.bytes.size(),
                       " bytes");
      }
      header[name] = {{"dtype", info(tensor.dtype).name},
                      {"shape", tensor.shape},
                      {"data_offsets", {offset, offset + tensor.bytes.size()}}};
      encoded.data.push_back(bytes_of(tensor));
      offset += tensor.bytes.size();
    }
  }

  std::string text;
  try {
    text = header.dump();
  } catch (const Json::type_error&) {
    return invalid("the name of a tensor, or the metadata, is not UTF-8");
  }
  text.append((kSizeBytes - text.size() % kSizeBytes) % kSizeBytes, ' ');
  const std::uint64_t size = text.size();
  if (size > kMaxHeaderBytes) return invalid("the header is over ", kMaxHeaderBytes, " bytes");
  encoded.head = std::string(reinterpret_cast<const char*>(&size), kSizeBytes) + text;
  return encoded;
}

Result<Checkpoint> decode(std::string_view file) {
  if (file.size() <= kSizeBytes) return invalid("the file is too short for a checkpoint");
  std::uint64_t size = 0;
  std::memcpy(&size, file.data(), kSizeBytes);
  file.remove_prefix(kSizeBytes);
  if (size > kMaxHeaderBytes || !file.starts_with('{')) {
    return invalid("this is not a safetensors file");
  }
  if (size > file.size()) return invalid("the file is cut short in its header");
  ML_ASSIGN_OR_RETURN(const Json header, parse_header(file.substr(0, size)));

  Checkpoint checkpoint;
  std::vector<Entry> entries;
  for (const auto& [name, value] : header.items()) {
    if (name == kMetadataKey) {
      ML_ASSIGN_OR_RETURN(checkpoint.metadata, parse_metadata(value));
    } else {
      ML_ASSIGN_OR_RETURN(entries.emplace_back(), parse_entry(name, value));
    }
  }
  ML_ASSIGN_OR_RETURN(checkpoint.tensors, fill(std::move(entries), file.substr(size)));
  return checkpoint;
}

}  // namespace ml::safetensors
