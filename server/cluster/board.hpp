// The cluster's notice board on NATS. Each node keeps its latest report under its own key in a
// JetStream key-value bucket, which all watch, and has a subject of its own for letters.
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
class Board {
 public:
  /// These are called on the board's threads.
  struct Owner {
    std::function<std::string()> report;
    /// Gets every node's reports, this one's too.
    std::function<void(std::string_view)> on_report;
    std::function<void(std::string_view)> on_letter;
  };

  Board(NatsServers servers, NodeId self, Owner owner);
  ~Board();

  /// The report has changed, and should be posted before its usual time.
  void changed();
  /// Letters may be lost.
  void send(NodeId node, std::string letter);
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
  std::vector<std::pair<NodeId, std::string>> letters_;
  std::string problem_ = "connecting to NATS";
  std::thread thread_;
};

}  // namespace ferry::cluster
