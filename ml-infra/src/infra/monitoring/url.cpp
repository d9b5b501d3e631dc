#include "infra/monitoring/url.hpp"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <arpa/inet.h>

#include "infra/text/strings.hpp"

namespace ml::monitoring {
namespace {

constexpr std::size_t kLongestUrl = 8000;

Status malformed(std::string_view why) { return error(ErrorKind::kConfiguration, why); }

// A percent sign without two hex digits stands for itself.
std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool is_escape = text[at] == '%' && at + 2 < text.size() &&
                           absl::ascii_isxdigit(text[at + 1]) && absl::ascii_isxdigit(text[at + 2]);
    if (is_escape) {
      decoded += absl::HexStringToBytes({&text[at + 1], 2});
      at += 2;
    } else {
      decoded += text[at];
    }
  }
  return decoded;
}

Result<std::string> parse_host(std::string_view text) {
  if (text.starts_with('[') && text.ends_with(']')) {
    std::string address(text.substr(1, text.size() - 2));
    if (in6_addr parsed{}; inet_pton(AF_INET6, address.c_str(), &parsed) == 1) return address;
  }
  const auto is_allowed = [](char letter) {
    return absl::ascii_isalnum(letter) || letter == '.' || letter == '-' || letter == '_';
  };
  if (!text.empty() && std::ranges::all_of(text, is_allowed)) return std::string(text);
  return malformed("its host must be a name, an IPv4 address, or an IPv6 address in brackets");
}

// [user[:password]@]host[:port]
Status parse_authority(std::string_view text, Url& url) {
  if (const std::size_t at = text.rfind('@'); at != kNowhere) {
    const std::size_t colon = std::min(text.find(':'), at);
    url.user = percent_decoded(text.substr(0, colon));
    if (colon < at) url.password = percent_decoded(text.substr(colon + 1, at - colon - 1));
    text.remove_prefix(at + 1);
  }
  url.port = url.is_secure ? 443 : 80;
  if (const std::size_t colon = text.rfind(':'); colon != kNowhere && !text.ends_with(']')) {
    const std::string port(text.substr(colon + 1));
    if (!is_digits(port) || !absl::SimpleAtoi(port, &url.port) || url.port < 1 ||
        url.port > 65535) {
      return malformed("its port must be a number from 1 to 65535");
    }
    text = text.substr(0, colon);
  }
  ML_ASSIGN_OR_RETURN(url.host, parse_host(text));
  return ok();
}

}  // namespace

Result<Url> parse_url(std::string_view text) {
  if (text.size() > kLongestUrl) {
    return malformed(concat("it is longer than the limit of ", kLongestUrl, " characters"));
  }
  const absl::string_view whole(text.data(), text.size());
  Url url{.is_secure = absl::StartsWithIgnoreCase(whole, "https://")};
  if (!url.is_secure && !absl::StartsWithIgnoreCase(whole, "http://")) {
    return malformed("it must start with http:// or https://");
  }
  if (!std::ranges::all_of(text, is_visible_ascii)) {
    return malformed("it holds a space or a character that is not ASCII; percent-encode it");
  }
  text = text.substr(0, text.find('#')).substr(text.find("//") + 2);
  const std::size_t path = std::min(text.find_first_of("/?"), text.size());
  ML_RETURN_IF_ERROR(parse_authority(text.substr(0, path), url));
  url.target = text.substr(path);
  if (!url.target.starts_with('/')) url.target.insert(url.target.begin(), '/');
  return url;
}

}  // namespace ml::monitoring
