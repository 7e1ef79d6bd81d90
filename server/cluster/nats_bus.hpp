// How nodes talk through NATS. Each node keeps its latest report under its own key in a
// JetStream key-value bucket, which all watch, and has a subject of its own for messages.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "server/cluster/nats_servers.hpp"
#include "server/cluster/placement.hpp"

namespace ferry::cluster {

/// Connects on threads of its own, and again whenever NATS is lost. Nothing here waits for NATS.
class NatsBus {
 public:
  /// These are called on the bus's threads.
  struct Owner {
    std::function<std::string()> report;
    /// Gets every node's reports, this one's too.
    std::function<void(std::string_view)> on_report;
    std::function<void(std::string_view)> on_message;
  };

  NatsBus(NatsServers servers, NodeId self, Owner owner);
  ~NatsBus();

  /// The report has changed, and should be posted before its usual time.
  void changed();
  /// Messages may be lost.
  void send(NodeId node, std::string message);
  /// Why there is no connection, or empty.
  std::string problem() const;

 private:
  class Session;

  void run();
  void serve(Session& session);
  void set_problem(std::string problem);

  const NatsServers servers_;
  const NodeId self_;
  const Owner owner_;

  mutable std::mutex mutex_;
  std::condition_variable wake_;
  bool stopping_ = false;
  bool changed_ = false;
  std::vector<std::pair<NodeId, std::string>> messages_;
  std::string problem_ = "connecting to NATS";
  std::thread thread_;
};

}  // namespace ferry::cluster
