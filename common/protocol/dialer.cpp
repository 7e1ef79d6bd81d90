#include "common/protocol/dialer.hpp"

#include <arpa/inet.h>
#include <netdb.h>
#include <poll.h>

#include <algorithm>
#include <cstring>
#include <future>
#include <optional>
#include <thread>

#include "common/base/error.hpp"

namespace ferry {
namespace {

using namespace std::chrono_literals;

/// How long an attempt has before the next begins beside it. RFC 8305 recommends this value.
constexpr auto attempt_delay = 250ms;

template <typename Family>
Family read_as(const sockaddr_storage& storage) {
  Family address;
  std::memcpy(&address, &storage, sizeof address);
  return address;
}

Endpoint make_endpoint(const void* address, socklen_t size) {
  Endpoint endpoint{{}, size};
  std::memcpy(&endpoint.address, address, size);
  return endpoint;
}

std::vector<Endpoint> look_up(const Address& address) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* list = nullptr;
  const std::string port = std::to_string(address.port);
  if (const int error = ::getaddrinfo(address.host.c_str(), port.c_str(), &hints, &list)) {
    if (error == EAI_SYSTEM) fail_errno("cannot look the name up");
    fail("cannot look the name up: {}", ::gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(list, ::freeaddrinfo);
  std::vector<Endpoint> endpoints;
  for (; list != nullptr; list = list->ai_next) {
    endpoints.push_back(make_endpoint(list->ai_addr, list->ai_addrlen));
  }
  return endpoints;
}

/// The attempts to connect that are under way. The first is for the first endpoint, and so on.
class Attempts {
 public:
  explicit Attempts(std::vector<Endpoint>& endpoints) : endpoints_(endpoints) {}

  bool all_begun() const { return sockets_.size() == endpoints_.size(); }
  int last_error() const { return last_error_; }

  /// False if it fails at once.
  bool begin_next() {
    const Endpoint& endpoint = endpoints_[sockets_.size()];
    const Descriptor& socket = sockets_.emplace_back(
        ::socket(endpoint.address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    const auto* address = reinterpret_cast<const sockaddr*>(&endpoint.address);
    if (socket && (::connect(socket.get(), address, endpoint.size) == 0 || errno == EINPROGRESS)) {
      return true;
    }
    last_error_ = errno;
    remove(sockets_.size() - 1);
    return false;
  }

  /// Gives nothing if no attempt ends in time, and a connection without a socket if one fails.
  std::optional<Connection> await_one(Time deadline) {
    std::vector<pollfd> watched;
    for (const Descriptor& socket : sockets_) watched.push_back({socket.get(), POLLOUT, 0});
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    ::poll(watched.data(), watched.size(), static_cast<int>(std::max(left, 0ms).count()));
    for (size_t i = 0; i < watched.size(); ++i) {
      if (watched[i].revents == 0) continue;
      socklen_t size = sizeof last_error_;
      if (::getsockopt(watched[i].fd, SOL_SOCKET, SO_ERROR, &last_error_, &size) != 0) {
        last_error_ = errno;
      }
      Connection connection = remove(i);
      return last_error_ == 0 ? std::move(connection) : Connection{};
    }
    return std::nullopt;
  }

 private:
  Connection remove(size_t index) {
    Connection connection{std::move(sockets_[index]), endpoints_[index].loopback()};
    sockets_.erase(sockets_.begin() + static_cast<ptrdiff_t>(index));
    endpoints_.erase(endpoints_.begin() + static_cast<ptrdiff_t>(index));
    return connection;
  }

  std::vector<Endpoint>& endpoints_;
  std::vector<Descriptor> sockets_;
  int last_error_ = 0;
};

}  // namespace

bool Endpoint::loopback() const {
  if (address.ss_family == AF_INET) {
    return ntohl(read_as<sockaddr_in>(address).sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
  }
  const in6_addr host = read_as<sockaddr_in6>(address).sin6_addr;
  return IN6_IS_ADDR_LOOPBACK(&host) ||
         (IN6_IS_ADDR_V4MAPPED(&host) && host.s6_addr[12] == IN_LOOPBACKNET);
}

std::string Endpoint::host() const {
  char text[NI_MAXHOST] = "";
  ::getnameinfo(reinterpret_cast<const sockaddr*>(&address), size, text, sizeof text, nullptr, 0,
                NI_NUMERICHOST);
  return text;
}

Time next_look(Time start) {
  const Time now = Clock::now();
  return now + std::clamp<Clock::duration>((now - start) / 50, 2ms, 200ms);
}

std::vector<Endpoint> resolve(const Address& address, const std::atomic<bool>& stop) {
  if (sockaddr_in numeric{}; ::inet_pton(AF_INET, address.host.c_str(), &numeric.sin_addr) == 1) {
    numeric.sin_family = AF_INET;
    numeric.sin_port = htons(address.port);
    return {make_endpoint(&numeric, sizeof numeric)};
  }
  // A look-up cannot be cancelled, so it gets a thread that nothing has to wait for.
  std::packaged_task<std::vector<Endpoint>()> lookup([address] { return look_up(address); });
  auto endpoints = lookup.get_future();
  std::thread(std::move(lookup)).detach();
  for (const Time start = Clock::now();
       endpoints.wait_until(next_look(start)) != std::future_status::ready;) {
    if (stop) fail("no answer in time");
  }
  return endpoints.get();
}

Connection connect_first(std::vector<Endpoint>& endpoints, Clock::duration patience,
                         const std::atomic<bool>& stop) {
  Attempts attempts(endpoints);
  const Time start = Clock::now();
  for (Time next_attempt = start, deadline = start; !endpoints.empty();) {
    if (!attempts.all_begun() && Clock::now() >= next_attempt) {
      if (!attempts.begin_next()) continue;
      next_attempt = Clock::now() + attempt_delay;
      deadline = Clock::now() + patience;
    }
    if (std::optional<Connection> ended = attempts.await_one(next_look(start))) {
      if (ended->socket) return std::move(*ended);
      next_attempt = start;
    } else if (stop || (attempts.all_begun() && Clock::now() >= deadline)) {
      endpoints.clear();
      fail("no answer in time");
    }
  }
  fail("{}", std::generic_category().message(attempts.last_error()));
}

Connection dial(const Address& address, Clock::duration patience, const std::atomic<bool>& stop) {
  std::vector<Endpoint> endpoints = resolve(address, stop);
  return connect_first(endpoints, patience, stop);
}

}  // namespace ferry
