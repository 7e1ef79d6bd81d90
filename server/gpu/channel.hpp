// Messages and descriptors over the local sockets that join ferry-opencl to the server.
#pragma once

#include <chrono>
#include <optional>
#include <utility>

#include "common/base/local_socket.hpp"
#include "common/protocol/page_runs.hpp"
#include "server/gpu/opencl.pb.h"
#include "translator/opencl/kernel_source.hpp"

namespace ferry::opencl {

/// Where ferry-opencl finds its sockets.
inline constexpr int listener_descriptor = 3;
inline constexpr int heartbeat_descriptor = 4;

/// After so long, being woken adds little to a wait.
inline constexpr double poll_seconds = 2e-3;

/// A stream socket that carries messages, each after its length.
class Channel {
 public:
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  /// Both block, and return false once the other end has gone.
  bool send(const google::protobuf::MessageLite& message);
  bool receive(google::protobuf::MessageLite& message);

  /// Whether a message, or the end, has come within `time`.
  bool wait(std::chrono::microseconds time) const;
  /// Returns once it has come, or a short while has passed, without ever sleeping.
  void poll() const;

 private:
  Descriptor socket_;
};

/// What a worker sends through the listener.
struct Connection {
  Descriptor socket;
  Descriptor memory;
};

/// Never blocks. False if no process will answer.
bool connect(const Descriptor& listener, const Descriptor& socket, int memory);

/// Blocks. Nothing for a message that is not a new connection's. Throws Error.
std::optional<Connection> admit(const Descriptor& listener);

void encode(const PageRuns& pages, Pages& message);
PageRuns decode(const Pages& message);
void encode(const LoopCode& loop, Loop& message);
LoopCode decode(const Loop& message);

}  // namespace ferry::opencl
