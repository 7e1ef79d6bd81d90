// A server that is set up as for the public, and the programs that its tests run.
#pragma once

#include "tests/end_to_end/harness.hpp"
#include "tests/end_to_end/raw_device.hpp"

namespace ferry::test {

/// The functions of `probe_module`, which has one page of memory.
enum Probe : uint32_t {
  add_one,  ///< (i32) -> i32
  spin,     ///< Reads address 0, and then never ends.
  grow,     ///< (pages) -> the old size, or -1.
  peek,     ///< (address) -> i32
  poke,     ///< (address, value)
  recurse,  ///< Without an end.
};

const std::string& probe_module();

/// A call that the server has begun for certain: it is waiting for page 0.
void begin_stalled_call(RawDevice& device, Probe function,
                        std::initializer_list<uint64_t> arguments);
/// Lets such a call go on.
void send_page_zero(RawDevice& device);

/// The token and fingerprint in the command that --init or add-token printed.
Credentials credentials_in(const std::string& output);
Words flags_for(const Credentials& credentials);

/// Runs a small program under --offload always, and expects its right output wherever it ran.
Ran run_sample(const std::string& address, const Credentials& credentials);
/// Expects that all of its calls ran on the server.
void expect_served(const std::string& address, const Credentials& credentials);
/// Expects that none did, for this reason.
void expect_refused(const std::string& address, const Credentials& credentials,
                    const std::string& reason);

/// Throws Error unless the condition comes true eventually.
void await(const std::function<bool()>& condition);

/// After `ferry serve --init`, with a state of its own.
class Host {
 public:
  explicit Host(const Words& flags = {});

  /// Kills the server, and starts another on a new port.
  void restart();
  /// `ferry serve WORDS` on this state.
  Finished manage(Words words) const;
  Credentials add_token(const std::string& name, Words flags = {}) const;

  /// A device that has been welcomed with `probe_module`, and has these functions ready.
  std::unique_ptr<RawDevice> connect(const Credentials& credentials,
                                     std::initializer_list<Probe> functions = {});

  const std::filesystem::path& state() const { return state_.path(); }
  const Credentials& first() const { return first_; }
  TestServer& server() { return *server_; }
  const std::string& address() const { return server_->address(); }

 private:
  TemporaryFolder state_;
  Words flags_;
  Credentials first_;
  std::optional<TestServer> server_;
};

}  // namespace ferry::test
