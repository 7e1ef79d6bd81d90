// An IP address of either family, as the host gives it.
#pragma once

#include <netinet/in.h>

typedef union {
  struct sockaddr_in6 ipv6;
  struct sockaddr_in ipv4;
  struct sockaddr any;
} SocketAddress;

static inline socklen_t address_size(const SocketAddress* address) {
  return address->any.sa_family == AF_INET ? sizeof address->ipv4 : sizeof address->ipv6;
}
