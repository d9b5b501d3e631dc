#pragma once

#include <chrono>
#include <stop_token>
#include <string>

#include <ml/base/status.hpp>

namespace ml::monitoring {

struct Reply {
  int status = 0;       // HTTP's, or 0 if there was no answer
  std::string message;  // what happened, without any part of the URL or of the answer

  bool is_success() const { return status >= 200 && status < 300; }
};

// Accepts an http or https URL. Any part may be a secret, so an error quotes none.
Status check_url(const std::string& url);

// One attempt to post JSON to a URL that check_url() accepts. It returns within half a second of
// `timeout` or of a stop, whatever the resolver or the listener does. Redirects are not followed.
Reply post(const std::string& url, const std::string& body, std::chrono::microseconds timeout,
           const std::stop_token& stop);

}  // namespace ml::monitoring
