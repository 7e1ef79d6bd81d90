// A worker's side of the cluster: before each call it waits for a core, or learns that the call
// belongs on another node.
#pragma once

#include <functional>
#include <string>
#include <unordered_map>

#include "common/base/clock.hpp"
#include "common/base/descriptor.hpp"
#include "common/protocol/wire.pb.h"
#include "server/cluster/turn.hpp"

namespace ferry::cluster {

class AdmissionClient {
 public:
  /// `socket` is from ClusterService::connect. Without one, every call goes straight through.
  explicit AdmissionClient(Descriptor socket) : socket_(std::move(socket)) {}

  /// Returns when the call may start or `cancelled` is true, or else gives the node that it must go
  /// to. Adds the wait to `result`'s setup time, and news of the nodes.
  std::string enter(const wire::Call& call, wire::Result& result,
                    const std::function<bool()>& cancelled);
  /// Ends the turn, if there is one.
  void leave(const wire::Result& result);

 private:
  bool send(TurnRequest::Kind kind);
  std::string await_answer(wire::Result& result, const std::function<bool()>& cancelled);

  Descriptor socket_;
  TurnRequest request_;
  bool queued_ = false;
  Time asked_at_;
  double cpu_at_start_ = 0;
  /// In each function's last call.
  std::unordered_map<uint32_t, double> seconds_per_operation_;
};

}  // namespace ferry::cluster
