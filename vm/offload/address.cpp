#include "vm/offload/address.hpp"

#include <fcntl.h>

#include <asio/connect.hpp>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <charconv>
#include <future>
#include <optional>
#include <thread>

#include "vm/support/error.hpp"
#include "vm/support/text.hpp"

namespace ferry {
namespace {

using asio::ip::tcp;
using Endpoints = std::vector<tcp::endpoint>;

constexpr std::chrono::milliseconds slice{2};

void require_time(Time deadline, const std::atomic<bool>& stop) {
  if (stop || Clock::now() >= deadline) fail("no answer in time");
}

Endpoints resolve(const Address& address, Time deadline, const std::atomic<bool>& stop) {
  asio::error_code not_numeric;
  const auto numeric = asio::ip::make_address(address.host, not_numeric);
  if (!not_numeric) return {{numeric, address.port}};

  // A name lookup cannot be cancelled, so it gets a thread that nothing has to wait for.
  std::packaged_task<Endpoints()> lookup([address] {
    asio::io_context io;
    asio::error_code error;
    const auto found = tcp::resolver(io).resolve(address.host, std::to_string(address.port), error);
    if (error) fail("{}", error.message());
    return Endpoints(found.begin(), found.end());
  });
  auto endpoints = lookup.get_future();
  std::thread(std::move(lookup)).detach();
  while (endpoints.wait_for(slice) != std::future_status::ready) require_time(deadline, stop);
  return endpoints.get();
}

}  // namespace

Address Address::parse(std::string_view text) {
  const size_t colon = text.rfind(':');
  if (colon != std::string_view::npos) {
    std::string_view host = text.substr(0, colon);
    const bool bracketed = host.starts_with('[') && host.ends_with(']');
    if (bracketed) host = host.substr(1, host.size() - 2);
    Address address{std::string(host)};
    const char* last = text.data() + text.size();
    const auto [end, error] = std::from_chars(text.data() + colon + 1, last, address.port);
    if (error == std::errc{} && end == last && !host.empty() &&
        host.find_first_of(bracketed ? "/ " : "/ :") == std::string_view::npos) {
      return address;
    }
  }
  fail("`{}` is not an address; write HOST:PORT, such as 192.168.1.5:7433 or [::1]:7433",
       printable(text));
}

std::string Address::text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

Connection dial(const Address& address, Time deadline, const std::atomic<bool>& stop) {
  const Endpoints endpoints = resolve(address, deadline, stop);
  asio::io_context io(1);
  tcp::socket socket(io);
  std::optional<asio::error_code> outcome;
  bool loopback = false;
  asio::async_connect(socket, endpoints, [&](asio::error_code error, const tcp::endpoint& peer) {
    outcome = error;
    loopback = peer.address().is_loopback();
  });
  for (io.run_for(slice); !outcome; io.run_for(slice)) require_time(deadline, stop);
  if (*outcome) fail("{}", outcome->message());
  ::fcntl(socket.native_handle(), F_SETFD, FD_CLOEXEC);
  return {Descriptor(socket.release()), loopback};
}

}  // namespace ferry
