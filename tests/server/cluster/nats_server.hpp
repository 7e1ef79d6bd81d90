// A real nats-server on loopback.
#pragma once

#include <regex>

#include "common/base/error.hpp"
#include "tests/support/eventually.hpp"
#include "tests/support/tools.hpp"

namespace ferry::test {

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
