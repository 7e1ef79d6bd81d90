// What a worker and its gateway say about a call's turn, one packet for each. Both are of one
// build, but the gateway trusts no number.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ferry::cluster {

struct TurnRequest {
  enum class Kind : uint32_t {
    enter,   ///< Answered when the call may start or must move.
    pass,    ///< The call is too short to queue. Answered at once, for the news.
    finish,  ///< The call has run to its end.
    quit,    ///< It has not.
  };
  Kind kind = Kind::enter;
  /// Echoed in the answer, which may cross a `quit`.
  uint32_t serial = 0;
  uint32_t function = 0;
  uint32_t moves = 0;
  double operations = 0;
  double rebuild_seconds = 0;
  /// With `finish`.
  double seconds = 0;
  double cpu_seconds = 0;
};

/// The answer is lines of text: the serial; the node to go to, or nothing; and then the cluster's
/// nodes, if they have changed.
inline constexpr size_t max_listed_nodes = 32;
inline constexpr size_t max_answer_bytes = 16 << 10;

}  // namespace ferry::cluster
