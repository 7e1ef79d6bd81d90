// A device that speaks the protocol by hand, so that it can say what no real one would.
#pragma once

#include <atomic>

#include "common/base/channel.hpp"
#include "common/protocol/wire.hpp"
#include "vm/include/ferry/options.hpp"

namespace ferry::test {

/// Throws Disconnected when the server hangs up, and Error if it is silent for a minute.
class RawDevice {
 public:
  /// With credentials, it has shaken hands.
  explicit RawDevice(const std::string& address, const Credentials& credentials = {});

  void tell(const wire::ToServer& message) { channel_.send(message); }
  void tell_bytes(std::string_view bytes);
  /// The next message that is not a heartbeat, unless those are wanted.
  wire::ToDevice answer(bool heartbeats_too = false);
  wire::ToDevice ask(const wire::ToServer& message);

  wire::ToDevice hello(const std::string& digest, uint32_t version = wire::version);
  /// A hello, and the module if the server asks for it.
  wire::ToDevice greet(const std::string& module, const std::string& digest);
  wire::ToDevice greet(const std::string& module);
  wire::ToDevice prepare(uint32_t function);

 private:
  const std::atomic<bool> never_ = false;
  std::string token_;
  Channel channel_;
};

/// A call of a module that has one page of memory and no mutable globals.
wire::ToServer raw_call(uint32_t function, std::initializer_list<uint64_t> arguments);

}  // namespace ferry::test
