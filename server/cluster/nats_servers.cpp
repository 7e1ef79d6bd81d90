#include "server/cluster/nats_servers.hpp"

#include <algorithm>
#include <charconv>
#include <regex>

#include "common/base/error.hpp"

namespace ferry::cluster {
namespace {

/// A percent sign that two hexadecimal digits do not follow stands for itself.
std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    unsigned char byte = 0;
    const char* digits = text.data() + i + 1;
    if (text[i] == '%' && i + 2 < text.size() &&
        std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2) {
      decoded += static_cast<char>(byte);
      i += 2;
    } else {
      decoded += text[i];
    }
  }
  return decoded;
}

}  // namespace

NatsServers NatsServers::parse(std::string_view list, bool insecure) {
  constexpr size_t max_list_bytes = 4096;
  if (list.size() > max_list_bytes) fail("--cluster is longer than {} bytes", max_list_bytes);
  enum Part : uint8_t { scheme = 1, user, password, address, host };
  const std::regex form(
      R"( *(nats|tls)://(?:([^:]*)(?::(.*))?@)?(([\w.-]+|\[[\da-fA-F:.]+\])(?::\d{1,5})?)/? *)");
  const std::regex loopback(R"(localhost|127(\.\d+){3}|\[::1\])");
  NatsServers servers;
  for (size_t from = 0, to = 0; from <= list.size(); from = to + 1) {
    to = std::min(list.find(',', from), list.size());
    const std::string url(list.substr(from, to - from));
    std::smatch parts;
    if (!std::regex_match(url, parts, form)) {
      fail("--cluster takes URLs such as nats://127.0.0.1:4222 or tls://USER:PASSWORD@HOST:4222");
    }
    const bool tls = parts[scheme] == "tls";
    if (!tls && !insecure && !std::regex_match(parts.str(host), loopback)) {
      fail(
          "--cluster: {} is not loopback, and whoever can write to NATS steers the devices; use "
          "tls://, or give --insecure on a network that you trust",
          parts.str(host));
    }
    servers.tls |= tls;
    servers.list.push_back({parts.str(scheme) + "://" + parts.str(address),
                            percent_decoded(parts.str(user)),
                            percent_decoded(parts.str(password))});
    servers.shown += (servers.shown.empty() ? "" : ",") + parts.str(address);
  }
  const auto first = std::ranges::find_if(
      servers.list, [](const NatsUrl& server) { return !server.user.empty(); });
  for (NatsUrl& server : servers.list) {
    if (server.user.empty() && first != servers.list.end()) {
      server = {server.url, first->user, first->password};
    }
  }
  return servers;
}

}  // namespace ferry::cluster
