// A real nats-server on loopback, and a way to wait for what a cluster does in its own time.
#pragma once

#include <functional>
#include <regex>
#include <thread>

#include "tests/support/tools.hpp"
#include "vm/offload/clock.hpp"
#include "vm/support/error.hpp"

namespace ferry::test {

/// False if `condition` is still false after a minute.
inline bool eventually(const std::function<bool()>& condition) {
  for (const Time end = Clock::now() + std::chrono::minutes(1); !condition();) {
    if (Clock::now() > end) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return true;
}

class NatsServer {
 public:
  explicit NatsServer(std::vector<std::string> flags = {"-js"}) : flags_(std::move(flags)) {
    start();
  }

  /// HOST:PORT.
  std::string address() const { return "127.0.0.1:" + port_; }
  std::string url() const { return "nats://" + address(); }

  void kill() { process_.reset(); }

  /// On the same port as before, and with no memory.
  void start() {
    const std::filesystem::path folder = scratch_path("nats");
    std::filesystem::create_directories(folder);
    const std::filesystem::path log = folder / "log";
    write_file(log, "");
    std::vector<std::string> command{"nats-server", "-a",   "127.0.0.1", "-p", port_,
                                     "-sd",         folder, "-l",        log};
    command.insert(command.end(), flags_.begin(), flags_.end());
    process_.emplace(Command{command});
    const std::regex listening(R"(client connections on 127\.0\.0\.1:(\d+)\n)");
    std::string text;
    std::smatch found;
    if (!eventually([&] { return std::regex_search(text = read_text(log), found, listening); })) {
      fail("nats-server did not start:\n{}", text);
    }
    port_ = found[1];
  }

 private:
  std::vector<std::string> flags_;
  /// At first, any free one.
  std::string port_ = "-1";
  std::optional<Process> process_;
};

}  // namespace ferry::test
