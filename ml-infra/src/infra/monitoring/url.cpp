#include "infra/monitoring/url.hpp"

#include <algorithm>
#include <memory>

#include <absl/strings/match.h>
#include <curl/curl.h>

#include "infra/text/strings.hpp"

namespace ml::monitoring {
namespace {

constexpr std::size_t kMaxUrlLength = 8000;

Status malformed(std::string_view why) { return error(ErrorKind::kConfiguration, why); }

}  // namespace

Status check_url(const std::string& url) {
  if (url.size() > kMaxUrlLength) {
    return malformed(concat("it is longer than the limit of ", kMaxUrlLength, " characters"));
  }
  if (!absl::StartsWithIgnoreCase(url, "http://") && !absl::StartsWithIgnoreCase(url, "https://")) {
    return malformed("it must start with http:// or https://");
  }
  if (!std::ranges::all_of(url, is_visible_ascii)) {
    return malformed("it holds a space or a character that is not ASCII; percent-encode it");
  }
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parts(curl_url(), curl_url_cleanup);
  const CURLUcode code = curl_url_set(parts.get(), CURLUPART_URL, url.c_str(), 0);
  char* port_text = nullptr;
  curl_url_get(parts.get(), CURLUPART_PORT, &port_text, 0);
  const std::unique_ptr<char, void (*)(void*)> port(port_text, curl_free);
  if (code == CURLUE_BAD_PORT_NUMBER || (port && std::string_view(port.get()) == "0")) {
    return malformed(
        "its port must be a number from 1 to 65535, and its host in brackets if that is IPv6");
  }
  // libcurl takes the path of http:///path for the host, which would send it to a name server.
  if (code != CURLUE_OK || url.find(":///") == url.find(':')) {
    return malformed(
        "its host must be a name, an IPv4 address, or an IPv6 address in brackets; in a user or a "
        "password, write @ as %40");
  }
  return ok();
}

}  // namespace ml::monitoring
