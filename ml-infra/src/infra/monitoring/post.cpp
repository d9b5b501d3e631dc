#include "infra/monitoring/post.hpp"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <utility>

#include <absl/strings/match.h>
#include <curl/curl.h>

#include <ml/base/build.hpp>

#include "infra/text/strings.hpp"

namespace ml::monitoring {
namespace {

constexpr std::size_t kMaxUrlLength = 8000;

Status malformed(std::string_view why) { return error(ErrorKind::kConfiguration, why); }

template <class Handle, class Cleanup>
auto owned(Handle* handle, Cleanup* cleanup) {
  return std::unique_ptr<Handle, Cleanup*>(handle, cleanup);
}

// libcurl's own messages name the host.
const char* failure_message(CURLcode failure) {
  switch (failure) {
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
      return "its host is unknown, or takes no connection on that port";
    case CURLE_OPERATION_TIMEDOUT:
      return "it did not answer in time";
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return "its certificate is not trusted for that host; SSL_CERT_FILE can name its authority";
    case CURLE_SSL_CONNECT_ERROR:
      return "the TLS handshake failed";
    default:
      return "the connection ended without an HTTP answer";
  }
}

std::size_t discard_body(char* /*bytes*/, std::size_t size, std::size_t count, void* /*unused*/) {
  return size * count;
}

// By default libcurl verifies the certificate and its host, and follows no redirect.
void set_connection_options(CURL* request, std::chrono::microseconds timeout) {
  const auto timeout_ms = std::chrono::ceil<std::chrono::milliseconds>(timeout).count();
  curl_easy_setopt(request, CURLOPT_TIMEOUT_MS, std::max(timeout_ms, 1L));  // 0 is no limit
  curl_easy_setopt(request, CURLOPT_QUICK_EXIT, 1L);  // or it waits for a DNS lookup that hangs
  curl_easy_setopt(request, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(request, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(request, CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  curl_easy_setopt(request, CURLOPT_PROXY, "");  // whatever the environment says
  for (const auto& [option, variable] :
       {std::pair(CURLOPT_CAINFO, "SSL_CERT_FILE"), std::pair(CURLOPT_CAPATH, "SSL_CERT_DIR")}) {
    const char* path = std::getenv(variable);
    if (path != nullptr && *path != '\0') curl_easy_setopt(request, option, path);
  }
}

// As curl_easy_perform(), which can take a second to notice a stop. After a stop, a healthy
// listener has a moment to finish, so that it sees whole posts in order.
CURLcode perform(CURL* request, const std::stop_token& stop) {
  constexpr std::chrono::milliseconds kGrace(250);
  constexpr int kPollMs = 50;
  const auto transfers = owned(curl_multi_init(), curl_multi_cleanup);
  curl_multi_add_handle(transfers.get(), request);
  auto deadline = std::chrono::steady_clock::time_point::max();
  int running = 0;
  while (curl_multi_perform(transfers.get(), &running) == CURLM_OK && running > 0) {
    const auto now = std::chrono::steady_clock::now();
    if (stop.stop_requested()) deadline = std::min(deadline, now + kGrace);
    if (now >= deadline) break;
    curl_multi_poll(transfers.get(), nullptr, 0, kPollMs, nullptr);
  }
  int queued = 0;
  const CURLMsg* done = curl_multi_info_read(transfers.get(), &queued);
  const CURLcode result = done == nullptr ? CURLE_OPERATION_TIMEDOUT : done->data.result;
  curl_multi_remove_handle(transfers.get(), request);
  return result;
}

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
  const auto parts = owned(curl_url(), curl_url_cleanup);
  const CURLUcode code = curl_url_set(parts.get(), CURLUPART_URL, url.c_str(), 0);
  char* port_text = nullptr;
  curl_url_get(parts.get(), CURLUPART_PORT, &port_text, 0);
  const auto port = owned(port_text, curl_free);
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

Reply post(const std::string& url, const std::string& body, std::chrono::microseconds timeout,
           const std::stop_token& stop) {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  const auto headers =
      owned(curl_slist_append(nullptr, "Content-Type: application/json"), curl_slist_free_all);
  const auto request = owned(started == CURLE_OK ? curl_easy_init() : nullptr, curl_easy_cleanup);
  if (!request || !headers) return {.message = "libcurl could not be started"};

  set_connection_options(request.get(), timeout);
  curl_easy_setopt(request.get(), CURLOPT_URL, url.c_str());
  curl_easy_setopt(request.get(), CURLOPT_PATH_AS_IS, 1L);  // it may be signed
  curl_easy_setopt(request.get(), CURLOPT_USERAGENT, concat("mltrade/", kVersion).c_str());
  curl_easy_setopt(request.get(), CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(request.get(), CURLOPT_POSTFIELDS, body.c_str());
  curl_easy_setopt(request.get(), CURLOPT_WRITEFUNCTION, discard_body);
  if (const CURLcode result = perform(request.get(), stop); result != CURLE_OK) {
    return {.message = failure_message(result)};
  }
  long status = 0;
  curl_easy_getinfo(request.get(), CURLINFO_RESPONSE_CODE, &status);
  return {static_cast<int>(status), concat("it answered HTTP ", status)};
}

}  // namespace ml::monitoring
