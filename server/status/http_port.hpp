// The HTTP port: /, /healthz, /metrics and /status.json.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "common/base/descriptor.hpp"
#include "server/status/formats.hpp"

namespace ferry::status {

struct HttpOptions {
  /// PEM text. Without them the port speaks plain HTTP.
  std::string certificate;
  std::string key;
  /// If set, every path but /healthz needs a token that this knows, as a bearer token or as the
  /// password of basic authentication.
  std::function<std::optional<Viewer>(std::string_view token)> viewer_of;
  /// If set, every path but /healthz is only for connections of which this is true.
  std::function<bool(int socket)> is_own_user;
  /// Answer only requests addressed to localhost or to a numeric address, so that a web page
  /// cannot read an unguarded port by pointing its own name at it.
  bool local_names_only = false;
};

/// Serves on a thread of its own, on which it calls the callbacks, until it is destroyed.
class HttpPort {
 public:
  /// `listener` is bound and listening. Throws Error.
  HttpPort(Descriptor listener, HttpOptions options, std::function<Figures()> figures);
  ~HttpPort();

 private:
  class Site;
  std::unique_ptr<Site> site_;
};

}  // namespace ferry::status
