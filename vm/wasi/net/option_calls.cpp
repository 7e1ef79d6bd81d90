// The calls that get and set the options of sockets. Only those listed here reach the kernel:
// others could send a packet by another route or to another address than the one that was judged.
#include <netinet/tcp.h>

#include "vm/wasi/binding.hpp"
#include "vm/wasi/net/socket.hpp"

namespace ferry::wasi {
namespace {

// The guest's numbers are Linux's, but for these.
constexpr uint32_t guest_socket_level = 0x7fffffff;
constexpr uint32_t guest_receive_timeout = 20;
constexpr uint32_t guest_send_timeout = 21;
static_assert(SO_REUSEADDR == 2 && SO_DOMAIN == 39, "this processor numbers its options otherwise");

struct SocketOption {
  uint8_t level;
  uint8_t name;

  bool operator==(const SocketOption&) const = default;
};

// clang-format off
constexpr SocketOption known_options[] = {
    {SOL_SOCKET, SO_ACCEPTCONN}, {SOL_SOCKET, SO_BROADCAST}, {SOL_SOCKET, SO_DOMAIN},
    {SOL_SOCKET, SO_DONTROUTE}, {SOL_SOCKET, SO_ERROR}, {SOL_SOCKET, SO_KEEPALIVE},
    {SOL_SOCKET, SO_LINGER}, {SOL_SOCKET, SO_OOBINLINE}, {SOL_SOCKET, SO_PRIORITY},
    {SOL_SOCKET, SO_PROTOCOL}, {SOL_SOCKET, SO_RCVBUF}, {SOL_SOCKET, SO_RCVLOWAT},
    {SOL_SOCKET, SO_RCVTIMEO}, {SOL_SOCKET, SO_REUSEADDR}, {SOL_SOCKET, SO_REUSEPORT},
    {SOL_SOCKET, SO_SNDBUF}, {SOL_SOCKET, SO_SNDLOWAT}, {SOL_SOCKET, SO_SNDTIMEO},
    {SOL_SOCKET, SO_TYPE},
    {SOL_TCP, TCP_CORK}, {SOL_TCP, TCP_DEFER_ACCEPT}, {SOL_TCP, TCP_INFO}, {SOL_TCP, TCP_KEEPCNT},
    {SOL_TCP, TCP_KEEPIDLE}, {SOL_TCP, TCP_KEEPINTVL}, {SOL_TCP, TCP_MAXSEG},
    {SOL_TCP, TCP_NODELAY}, {SOL_TCP, TCP_NOTSENT_LOWAT}, {SOL_TCP, TCP_QUICKACK},
    {SOL_TCP, TCP_SYNCNT}, {SOL_TCP, TCP_USER_TIMEOUT},
    {SOL_IP, IP_ADD_MEMBERSHIP}, {SOL_IP, IP_DROP_MEMBERSHIP}, {SOL_IP, IP_MTU},
    {SOL_IP, IP_MTU_DISCOVER}, {SOL_IP, IP_MULTICAST_IF}, {SOL_IP, IP_MULTICAST_LOOP},
    {SOL_IP, IP_MULTICAST_TTL}, {SOL_IP, IP_TOS}, {SOL_IP, IP_TTL},
    {SOL_IPV6, IPV6_JOIN_GROUP}, {SOL_IPV6, IPV6_LEAVE_GROUP}, {SOL_IPV6, IPV6_MULTICAST_HOPS},
    {SOL_IPV6, IPV6_MULTICAST_IF}, {SOL_IPV6, IPV6_MULTICAST_LOOP}, {SOL_IPV6, IPV6_TCLASS},
    {SOL_IPV6, IPV6_UNICAST_HOPS}, {SOL_IPV6, IPV6_V6ONLY},
};
// clang-format on

SocketOption host_option(uint32_t level, uint32_t name) {
  require(level != SOL_SOCKET, ENOPROTOOPT);
  if (level == guest_socket_level) {
    level = SOL_SOCKET;
    if (name == guest_receive_timeout) name = SO_RCVTIMEO;
    if (name == guest_send_timeout) name = SO_SNDTIMEO;
  }
  for (const SocketOption option : known_options) {
    if (option.level == level && option.name == name) return option;
  }
  throw Failure{ENOPROTOOPT};
}

bool is_timeout(SocketOption option) {
  return option.level == SOL_SOCKET && (option.name == SO_RCVTIMEO || option.name == SO_SNDTIMEO);
}

struct GuestTimeout {
  int64_t seconds;
  int64_t microseconds;
};

union OptionValue {
  uint8_t bytes[256];
  int number;
  timeval timeout;
  GuestTimeout guest_timeout;
  linger lingering;
  in_addr ipv4_group;
  in6_addr ipv6_group;
};

void check_group(Call& call, SocketOption option, const OptionValue& value) {
  SocketAddress address = {};
  if (option == SocketOption{SOL_IP, IP_ADD_MEMBERSHIP}) {
    address.any.sa_family = AF_INET;
    address.ipv4.sin_addr = value.ipv4_group;
  } else if (option == SocketOption{SOL_IPV6, IPV6_JOIN_GROUP}) {
    address.any.sa_family = AF_INET6;
    address.ipv6.sin6_addr = value.ipv6_group;
  }
  const auto group = Endpoint::of(address.any);
  if (group && !call.state().network.policy.allows_group(*group)) {
    refuse_address(call, "may not join", group->text());
  }
}

void socket_set_option(Call& call, uint32_t fd, uint32_t level, uint32_t name, Address address,
                       uint32_t size) {
  const auto socket = call.socket(fd, rights::set_flags);
  const SocketOption option = host_option(level, name);
  OptionValue value = {};
  require(size > 0 && size <= sizeof value, EINVAL);
  std::memcpy(&value, call.input(address, size).data(), size);
  check_group(call, option, value);
  if (is_timeout(option)) {
    const auto [seconds, microseconds] = value.guest_timeout;
    require(size >= sizeof(GuestTimeout), EINVAL);
    require(microseconds >= 0 && microseconds < 1'000'000, EDOM);
    // The kernel would keep a negative time as one that reads back as "for ever".
    value.timeout = seconds < 0
                        ? timeval{0, 1}
                        : timeval{static_cast<time_t>(std::min<int64_t>(seconds, INT32_MAX)),
                                  static_cast<suseconds_t>(microseconds)};
    size = sizeof(timeval);
  } else if (option == SocketOption{SOL_SOCKET, SO_LINGER}) {
    require(size >= sizeof(linger), EINVAL);
    const int seconds = value.lingering.l_linger < 0 ? INT32_MAX : value.lingering.l_linger;
    socket_state(*socket).linger = value.lingering.l_onoff ? seconds : 0;
    if (seconds != 0) value.lingering.l_onoff = 0;
  }
  checked(::setsockopt(socket->descriptor.get(), option.level, option.name, &value, size));
}

void socket_get_option(Call& call, uint32_t fd, uint32_t level, uint32_t name, Address address,
                       Address size_address) {
  const auto socket = call.socket(fd, 0);
  const SocketOption option = host_option(level, name);
  const auto room = call.load<uint32_t>(size_address);
  require(room <= INT32_MAX, EINVAL);
  OptionValue value = {};
  socklen_t size = sizeof value;
  checked(::getsockopt(socket->descriptor.get(), option.level, option.name, &value, &size));
  if (is_timeout(option)) {
    value.guest_timeout = GuestTimeout{value.timeout.tv_sec, value.timeout.tv_usec};
    size = sizeof(GuestTimeout);
  } else if (option.level == SOL_SOCKET) {
    const int32_t seconds = socket_state(*socket).linger;
    if (option.name == SO_TYPE) value.number = static_cast<int>(socket->type);
    if (option.name == SO_DOMAIN) value.number = guest_family(value.number);
    if (option.name == SO_ERROR) value.number = guest_error(value.number);
    if (option.name == SO_LINGER && seconds != 0) value.lingering = {1, seconds};
  }
  size = std::min(size, room);
  call.store_bytes(address, &value, size);
  call.store(size_address, size);
}

}  // namespace

std::span<const Binding> option_calls() {
  static constexpr Binding calls[] = {FERRY_WASI_BINDING(socket_set_option),
                                      FERRY_WASI_BINDING(socket_get_option)};
  return calls;
}

}  // namespace ferry::wasi
