// Who is at the other end of a connection, so far as the kernel can say.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace ferry {

struct Peer {
  /// For the log.
  std::string name;
  /// Connections of one source share its limits: it is an IPv4 address, an IPv6 network or a user.
  std::string source = {};
  /// It must be the server's own user, and is not known to be.
  bool foreign = false;
};

/// Of a TCP socket. Nothing if the connection is gone already.
std::optional<Peer> identify_peer(int socket, bool own_user_only);

/// The two ways to learn which user holds the other end of a TCP connection within this machine.
/// They give nothing if that end is closed. The first is quick, but some kernels lack it.
std::optional<uid_t> peer_user_by_netlink(int socket);
std::optional<uid_t> peer_user_by_proc(int socket);

}  // namespace ferry
