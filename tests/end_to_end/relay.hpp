// Stands between devices and a test server, one connection at a time, and spoils the link.
#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <thread>

#include "common/protocol/address.hpp"
#include "common/protocol/wire.hpp"
#include "tests/support/listener.hpp"

namespace ferry::test {

struct Mischief {
  /// How many bytes, in both directions together, the next connection may carry.
  std::function<uint64_t()> budget = [] { return UINT64_MAX; };
  /// If set, sees each message to the device, and may change it.
  std::function<void(wire::ToDevice&)> tamper = {};
  /// If set, sees the bytes that go to the server.
  std::function<void(std::string_view)> overhear = {};
};

class Relay {
 public:
  Relay(const std::string& server, Mischief mischief);

  const std::string& address() const { return address_; }
  int cuts() const { return cuts_; }

 private:
  void carry(const Descriptor& device, const std::stop_token& stop);

  Address server_;
  Mischief mischief_;
  Listener listener_;
  std::string address_ = listener_.address();
  std::atomic<int> cuts_ = 0;
  std::jthread thread_;
};

}  // namespace ferry::test
