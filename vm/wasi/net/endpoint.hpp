// An IP address with a port, and its forms for the kernel, the guest and the user.
#pragma once

#include <netinet/in.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace ferry::wasi {

/// The guest's numbers for address families. Its records are otherwise laid out as Linux's.
namespace family {
inline constexpr uint16_t unspecified = 0;
inline constexpr uint16_t ipv4 = 1;
inline constexpr uint16_t ipv6 = 2;
inline constexpr uint16_t local = 3;
}  // namespace family

uint16_t guest_family(int host_family);

/// What the kernel takes and gives. The path of a local socket is cut off, and never used.
union SocketAddress {
  sockaddr_in6 ipv6;
  sockaddr_in ipv4;
  sockaddr any;

  socklen_t size() const {
    if (any.sa_family == AF_INET6) return sizeof ipv6;
    return any.sa_family == AF_INET ? sizeof ipv4 : sizeof any.sa_family;
  }
};
static_assert(sizeof(sockaddr_in) == 16 && sizeof(sockaddr_in6) == 28);

/// An IPv4 address is held in its mapped form, so that both of its spellings are judged alike.
struct Endpoint {
  std::array<uint8_t, 16> ip = {};
  uint32_t scope = 0;  ///< The interface of a link-local address.
  uint16_t port = 0;

  /// Nothing for another family than IP's.
  static std::optional<Endpoint> of(const sockaddr& address);
  /// From a numeric address without a port, such as "10.0.0.1" or "fe80::1%eth0".
  static std::optional<Endpoint> parse(const std::string& text);

  bool is_ipv4() const;
  /// Whether it is 0.0.0.0 or ::.
  bool is_wildcard() const;
  /// In the shortest form that holds it.
  SocketAddress address() const;
  /// As `--allow-net` takes it.
  std::string text() const;

  bool operator==(const Endpoint&) const = default;
};

}  // namespace ferry::wasi
