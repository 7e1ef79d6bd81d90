// A worker's side of the cluster: before each call it waits for a core, or learns that the call
// belongs on another node.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>

#include "common/base/channel.hpp"
#include "common/protocol/wire.pb.h"
#include "server/cluster/turn.pb.h"

namespace ferry::cluster {

class AdmissionClient {
 public:
  /// `socket` is from ClusterService::connect. Without one, every call goes straight through.
  explicit AdmissionClient(Descriptor socket) {
    if (socket) gateway_.emplace(std::move(socket));
  }

  /// Returns when the call may start or `cancelled` is true, or else gives the node that it must go
  /// to. Adds the wait to `result`'s setup time, and the list of nodes if it has changed.
  std::string enter(const wire::Call& call, wire::Result& result,
                    const std::function<bool()>& cancelled);
  /// Ends the turn, if there is one.
  void leave(const wire::Result& result);

 private:
  bool send(TurnRequest::Kind kind);
  std::string await_answer(wire::Result& result, const std::function<bool()>& cancelled);

  std::optional<Channel> gateway_;
  TurnRequest request_;
  bool queued_ = false;
  Time asked_at_;
  double cpu_at_start_ = 0;
  /// In each function's last call.
  std::unordered_map<uint32_t, double> seconds_per_operation_;
};

}  // namespace ferry::cluster
