// Local sockets: pairs of them, the open files that they carry, and connections to a process that
// has no address.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/descriptor.hpp"

namespace ferry {

inline constexpr size_t max_files_at_once = 16;

/// `type` is socket(2)'s. Throws Error.
std::pair<Descriptor, Descriptor> socket_pair(int type);

/// As send(2) and recv(2), with open files. Sending never blocks. Receiving appends to `files`.
ssize_t send_with_files(int socket, std::string_view bytes, std::span<const int> files);
ssize_t receive_with_files(int socket, std::span<char> buffer, std::vector<Descriptor>& files,
                           int flags);

struct LocalConnection {
  Descriptor socket;
  /// Empty unless the other side sent one.
  Descriptor file;
};

/// A listener is a pair of SOCK_SEQPACKET sockets. Any number of processes may connect through one
/// end, and none can spoil another's connection. This gives a new stream socket, or none with errno
/// if nobody listens. It never blocks. Throws Error.
Descriptor connect_local(const Descriptor& listener, int file = -1);
/// Blocks on the listener's other end. Gives nothing if what came was no connection, or if nobody
/// is left to connect. Throws Error.
std::optional<LocalConnection> accept_local(const Descriptor& listener);

}  // namespace ferry
