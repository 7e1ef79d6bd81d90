// The cluster's notice board on NATS. Each node keeps its latest report under its own key in a
// JetStream key-value bucket, which all watch, and has a subject of its own for letters.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "server/cluster/placement.hpp"

namespace ferry::cluster {

struct NatsServers {
  /// From a list of nats:// or tls:// URLs with commas between. Throws Error for a bad one, and for
  /// plain text beyond this machine unless `insecure`.
  static NatsServers parse(std::string_view list, bool insecure);

  std::vector<std::string> urls;
  /// The same without passwords.
  std::string shown;
  bool tls = false;
  /// A file of certificates to trust, beside the system's.
  std::string ca_file;
};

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
