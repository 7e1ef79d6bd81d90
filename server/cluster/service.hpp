// The gateway's side of the cluster: tells the other nodes how this one is doing, places
// arriving devices, and gives the workers' calls their turns.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/descriptor.hpp"
#include "common/protocol/address.hpp"
#include "server/cluster/balancer.hpp"
#include "server/status/figures.hpp"

namespace ferry::cluster {

struct ClusterOptions {
  /// Of NATS, with commas between. Empty for a server on its own.
  std::string urls;
  std::string ca_file;
  /// Where devices reach this node, if not where it listens.
  std::string advertise;
  /// How many calls run at once. Zero for the cores that the server may use.
  unsigned cores = 0;
  /// Allows plain text to a NATS server on another machine.
  bool insecure = false;
  /// A node that has not reported for this long counts as gone.
  double silence_seconds = 1.5;
  BalancerOptions balancing;
};

/// The cores that the server may use, or zero if that is not known, and the threads for each that
/// are forecast to want one.
struct CpuForecast {
  double cores = 0;
  double load = 0;
};

/// Thread-safe. It works on threads of its own, and nothing here waits for NATS or another node.
class ClusterService {
 public:
  /// Throws Error for options that cannot work, but not because NATS is down.
  ClusterService(const ClusterOptions& options, const Address& listening,
                 std::function<CpuForecast()> forecast);
  ~ClusterService();

  /// The node that a newly connected device should go to instead. One that is `placed` stays.
  std::optional<std::string> place_device(bool placed);
  /// For a device to remember: this node, and some or all of the other live ones.
  std::vector<std::string> nodes() const;
  /// A socket for the AdmissionClient of a worker that runs this module.
  Descriptor connect(const std::string& module_digest);
  /// From now on the others send nothing here, and calls that have not started go to them.
  void drain();

  status::Cluster figures() const;

 private:
  class Node;
  std::unique_ptr<Node> node_;
};

}  // namespace ferry::cluster
