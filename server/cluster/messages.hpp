// What nodes tell one another through NATS, as JSON.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "server/cluster/placement.hpp"

namespace ferry::cluster {

inline constexpr size_t max_message_bytes = 8192;
inline constexpr size_t max_reported_code = 64;

/// A node's figures. In the bucket it is news; sent to one node, it asks for a waiting call.
struct NodeReport {
  /// Where devices reach it, as HOST:PORT.
  std::string address;
  /// Of the threads that will want to run, for each core.
  double forecast = 0;
  NodeLoad load;
  /// Chosen at random as it starts, to tell it from another that claims its address.
  uint32_t instance = 0;
};

/// A job is on its way, and should arrive within `seconds`.
struct Announcement {
  double work = 0;
  double seconds = 0;
};

using Message = std::variant<NodeReport, Announcement>;

std::string encode(const Message& message);
/// Nothing for a message that is damaged, of another version, or has numbers that cannot be.
std::optional<Message> decode(std::string_view text);

}  // namespace ferry::cluster
