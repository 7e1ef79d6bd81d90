// Which node of a cluster a device tries next, when it is sent on or its link fails.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace ferry {

/// Nodes are named HOST:PORT, and the empty name stands for the server that the user gave.
class FailoverList {
 public:
  /// Connections that may follow one another at once without a call getting through.
  static constexpr unsigned max_detours = 12;

  /// `seed` spreads the devices of a failed node over the others.
  explicit FailoverList(size_t seed) : seed_(seed) {}

  const std::string& node() const { return node_; }
  /// Whether to ask the node not to send the device on.
  bool placed() const { return placed_; }

  /// The link has ended: the node said `go_to`, or else it failed. `nodes` are the cluster's. False
  /// if there is nothing more to try for now, and then the next round begins at the user's server.
  bool advance(const std::optional<std::string>& go_to, std::span<const std::string> nodes);
  /// The node has answered a call.
  void settle();

 private:
  size_t seed_;
  std::string node_;
  bool placed_ = false;
  /// The node that sent the device to this one.
  std::optional<std::string> sender_;
  std::vector<std::string> failed_;
  unsigned detours_ = 0;
};

}  // namespace ferry
