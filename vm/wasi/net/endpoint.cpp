// An IP address with a port, and its forms for the kernel, the guest and the user.
#include "vm/wasi/net/endpoint.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <net/if.h>

#include <cstring>

namespace ferry::wasi {
namespace {

constexpr uint8_t mapped_prefix[12] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};

}  // namespace

uint16_t guest_family(int host_family) {
  if (host_family == AF_INET) return family::ipv4;
  if (host_family == AF_INET6) return family::ipv6;
  return host_family == AF_UNIX ? family::local : family::unspecified;
}

std::optional<Endpoint> Endpoint::of(const sockaddr& address) {
  Endpoint endpoint;
  SocketAddress copy = {};
  if (address.sa_family == AF_INET) {
    std::memcpy(&copy, &address, sizeof copy.ipv4);
    std::memcpy(endpoint.ip.data(), mapped_prefix, sizeof mapped_prefix);
    std::memcpy(&endpoint.ip[sizeof mapped_prefix], &copy.ipv4.sin_addr, sizeof(in_addr));
  } else if (address.sa_family == AF_INET6) {
    std::memcpy(&copy, &address, sizeof copy.ipv6);
    std::memcpy(endpoint.ip.data(), &copy.ipv6.sin6_addr, sizeof(in6_addr));
    endpoint.scope = copy.ipv6.sin6_scope_id;
  } else {
    return std::nullopt;
  }
  endpoint.port = ntohs(copy.ipv4.sin_port);
  return endpoint;
}

std::optional<Endpoint> Endpoint::parse(const std::string& text) {
  SocketAddress address = {};
  const size_t percent = text.find('%');
  if (::inet_pton(AF_INET, text.c_str(), &address.ipv4.sin_addr) == 1) {
    address.any.sa_family = AF_INET;
  } else if (::inet_pton(AF_INET6, text.substr(0, percent).c_str(), &address.ipv6.sin6_addr) == 1) {
    address.any.sa_family = AF_INET6;
    if (percent != std::string::npos) {
      address.ipv6.sin6_scope_id = ::if_nametoindex(&text[percent + 1]);
      if (address.ipv6.sin6_scope_id == 0) return std::nullopt;
    }
  }
  return of(address.any);
}

bool Endpoint::is_ipv4() const {
  return std::memcmp(ip.data(), mapped_prefix, sizeof mapped_prefix) == 0;
}

bool Endpoint::is_wildcard() const {
  for (size_t i = is_ipv4() ? sizeof mapped_prefix : 0; i < ip.size(); ++i) {
    if (ip[i] != 0) return false;
  }
  return true;
}

SocketAddress Endpoint::address() const {
  SocketAddress address = {};
  address.ipv4.sin_port = htons(port);
  if (is_ipv4()) {
    address.any.sa_family = AF_INET;
    std::memcpy(&address.ipv4.sin_addr, &ip[sizeof mapped_prefix], sizeof(in_addr));
  } else {
    address.any.sa_family = AF_INET6;
    std::memcpy(&address.ipv6.sin6_addr, ip.data(), sizeof(in6_addr));
    address.ipv6.sin6_scope_id = scope;
  }
  return address;
}

std::string Endpoint::text() const {
  char host[INET6_ADDRSTRLEN];
  if (is_ipv4()) {
    return fmt::format("{}:{}", ::inet_ntop(AF_INET, &ip[sizeof mapped_prefix], host, sizeof host),
                       port);
  }
  return fmt::format("[{}]:{}", ::inet_ntop(AF_INET6, ip.data(), host, sizeof host), port);
}

}  // namespace ferry::wasi
