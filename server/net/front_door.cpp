#include "server/net/front_door.hpp"

#include <spdlog/spdlog.h>

#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/post.hpp>
#include <asio/signal_set.hpp>
#include <asio/thread_pool.hpp>

#include "server/net/visit.hpp"

namespace ferry {
namespace {

using asio::ip::tcp;

Address address_of(const tcp::endpoint& endpoint) {
  return {endpoint.address().to_string(), endpoint.port()};
}

tcp::acceptor listen_on(asio::io_context& io, const ServerOptions& options) try {
  const Address& address = options.listen;
  const tcp::endpoint endpoint =
      *tcp::resolver(io).resolve(address.host, std::to_string(address.port)).begin();
  if (!endpoint.address().is_loopback() && !options.insecure) {
    fail(
        "{} is not a loopback address, and whoever reaches the server can run code on it; give "
        "--insecure on a network that you trust, or use a tunnel",
        address.text());
  }
  return {io, endpoint};
} catch (const std::system_error& error) {
  fail("cannot listen on {}: {}", options.listen.text(), error.code().message());
}

class Doorkeeper {
 public:
  Doorkeeper(tcp::acceptor& acceptor, const Facilities& facilities, unsigned max_devices)
      : acceptor_(acceptor), facilities_(facilities), max_devices_(max_devices) {}

  void accept() {
    acceptor_.async_accept(peer_, [this](asio::error_code error, tcp::socket socket) {
      try {
        if (error) throw std::system_error(error);
        admit(Descriptor(socket.release()), address_of(peer_).text());
      } catch (const std::system_error& shortage) {
        spdlog::warn("cannot accept a device: {}", shortage.what());
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
      }
      accept();
    });
  }

 private:
  void admit(Descriptor socket, std::string peer) {
    if (devices_ >= max_devices_) {
      return refuse_visit(std::move(socket),
                          fmt::format("it is busy with {} devices", max_devices_));
    }
    std::thread([this, socket = std::move(socket), peer = std::move(peer)]() mutable {
      host_visit(std::move(socket), peer, facilities_);
      --devices_;
    }).detach();
    ++devices_;
  }

  tcp::acceptor& acceptor_;
  const Facilities& facilities_;
  const int64_t max_devices_;
  std::atomic<int64_t> devices_ = 0;
  tcp::endpoint peer_;
};

}  // namespace

void serve(const ServerOptions& options, const std::function<void(const Address&)>& on_listening) {
  asio::io_context io(1);
  tcp::acceptor acceptor = listen_on(io, options);
  OpenClService opencl({.placement = options.placement});
  const ForecastService forecasts(options.forecast, options.state);
  ProgramStore programs(options.state / "modules");
  CodeCache cache(options.state / "code", options.compiler);
  asio::thread_pool compilers(std::max(std::thread::hardware_concurrency() / 2, 2U));
  const Facilities facilities{programs,
                              {cache, [&](std::function<void()> job) { asio::post(compilers, std::move(job)); }},
                              opencl,
                              forecasts,
                              options.openmp,
                              options.placement};
  spdlog::info("compiling with {}; caches in {}", cache.compiler_name(), options.state.string());

  asio::signal_set signals(io, SIGINT, SIGTERM);
  signals.async_wait([&](asio::error_code, int) { io.stop(); });
  Doorkeeper doorkeeper(acceptor, facilities, options.max_devices);
  doorkeeper.accept();
  on_listening(address_of(acceptor.local_endpoint()));
  io.run();
  // Workers and compilers end with the threads that started them.
  ::_exit(0);
}

}  // namespace ferry
