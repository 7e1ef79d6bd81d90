#include "server/access/peer.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>

#include <array>
#include <cstring>
#include <fstream>
#include <sstream>

#include "common/base/descriptor.hpp"
#include "common/protocol/address.hpp"

namespace ferry {
namespace {

/// Its numbers are in the network's byte order.
struct Endpoint {
  int family = AF_UNSPEC;
  std::array<uint32_t, 4> address{};
  uint16_t port = 0;

  /// An IPv4 address as an IPv6 socket sees it.
  Endpoint mapped() const { return {AF_INET6, {0, 0, htonl(0xffff), address[0]}, port}; }

  std::string host() const {
    char text[INET6_ADDRSTRLEN];
    return ::inet_ntop(family, address.data(), text, sizeof text);
  }

  /// As /proc/net writes it.
  std::string listed() const {
    return fmt::format(
        "{:08X}:{:04X}",
        fmt::join(address.begin(), address.begin() + (family == AF_INET ? 1 : 4), ""), ntohs(port));
  }
};

/// `ask` is getsockname or getpeername.
std::optional<Endpoint> endpoint_of(int socket, int (*ask)(int, sockaddr*, socklen_t*)) {
  sockaddr_in6 six{};
  socklen_t size = sizeof six;
  if (ask(socket, reinterpret_cast<sockaddr*>(&six), &size) != 0) return std::nullopt;
  Endpoint endpoint{.family = six.sin6_family, .port = six.sin6_port};
  if (six.sin6_family == AF_INET) {
    sockaddr_in four{};
    std::memcpy(&four, &six, sizeof four);
    endpoint.address[0] = four.sin_addr.s_addr;
    return endpoint;
  }
  std::memcpy(endpoint.address.data(), &six.sin6_addr, sizeof six.sin6_addr);
  if (IN6_IS_ADDR_V4MAPPED(&six.sin6_addr)) {
    return Endpoint{AF_INET, {endpoint.address[3]}, endpoint.port};
  }
  return endpoint;
}

std::optional<uid_t> find_in_proc(const Endpoint& theirs, const Endpoint& ours) {
  const std::string pair = fmt::format(": {} {} ", theirs.listed(), ours.listed());
  std::ifstream table(theirs.family == AF_INET ? "/proc/net/tcp" : "/proc/net/tcp6");
  for (std::string line; std::getline(table, line);) {
    const size_t found = line.find(pair);
    if (found == std::string::npos) continue;
    std::istringstream fields(line.substr(found + pair.size()));
    std::string skipped;
    uid_t user = 0;
    uint64_t inode = 0;
    fields >> skipped >> skipped >> skipped >> skipped >> user >> skipped >> inode;
    if (inode != 0) return user;
  }
  return std::nullopt;
}

/// The kernel shows every user whom this user namespace does not map as `nobody`.
bool stands_for_many(uid_t user) {
  constexpr uid_t nobody = 65534;
  if (user != nobody) return false;
  uint64_t count = 0;
  std::ifstream("/proc/self/uid_map") >> count >> count >> count;
  return count != UINT32_MAX;
}

}  // namespace

std::optional<uid_t> peer_user_by_netlink(int socket) {
  const std::optional<Endpoint> theirs = endpoint_of(socket, ::getpeername);
  const std::optional<Endpoint> ours = endpoint_of(socket, ::getsockname);
  if (!theirs || !ours) return std::nullopt;
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } question{};
  question.header.nlmsg_len = sizeof question;
  question.header.nlmsg_type = SOCK_DIAG_BY_FAMILY;
  question.header.nlmsg_flags = NLM_F_REQUEST;
  question.body.sdiag_family = static_cast<uint8_t>(theirs->family);
  question.body.sdiag_protocol = IPPROTO_TCP;
  question.body.idiag_states = UINT32_MAX;
  inet_diag_sockid& id = question.body.id;
  id.idiag_sport = theirs->port;
  id.idiag_dport = ours->port;
  std::memcpy(id.idiag_src, theirs->address.data(), sizeof id.idiag_src);
  std::memcpy(id.idiag_dst, ours->address.data(), sizeof id.idiag_dst);
  id.idiag_cookie[0] = id.idiag_cookie[1] = INET_DIAG_NOCOOKIE;

  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } answer{};
  const Descriptor kernel(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (::send(kernel.get(), &question, sizeof question, 0) != sizeof question ||
      ::recv(kernel.get(), &answer, sizeof answer, MSG_DONTWAIT) != sizeof answer ||
      answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY) {
    return std::nullopt;
  }
  // A socket that has been closed has no inode, and may be shown as root's. For one that is gone,
  // the kernel answers with whatever listens on its port.
  if (answer.body.idiag_inode == 0 || answer.body.id.idiag_dport != ours->port) return std::nullopt;
  return answer.body.idiag_uid;
}

std::optional<uid_t> peer_user_by_proc(int socket) {
  const std::optional<Endpoint> theirs = endpoint_of(socket, ::getpeername);
  const std::optional<Endpoint> ours = endpoint_of(socket, ::getsockname);
  if (!theirs || !ours) return std::nullopt;
  const std::optional<uid_t> user = find_in_proc(*theirs, *ours);
  if (user || theirs->family != AF_INET) return user;
  return find_in_proc(theirs->mapped(), ours->mapped());
}

std::optional<Peer> identify_peer(int socket, bool own_user_only) {
  std::optional<Endpoint> theirs = endpoint_of(socket, ::getpeername);
  if (!theirs) return std::nullopt;
  Peer peer{Address{theirs->host(), ntohs(theirs->port)}.text()};
  if (!own_user_only) {
    // One IPv6 host can choose the lower half of its address freely.
    theirs->address[2] = theirs->address[3] = 0;
    peer.source = theirs->host();
    return peer;
  }
  std::optional<uid_t> user = peer_user_by_netlink(socket);
  if (!user) user = peer_user_by_proc(socket);
  peer.source = user ? fmt::format("user {}", *user) : "an unknown user";
  peer.foreign = user != ::geteuid() || stands_for_many(*user);
  return peer;
}

}  // namespace ferry
