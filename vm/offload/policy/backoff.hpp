// Keeps a function's calls from a server on which they keep failing or losing.
#pragma once

#include <cstdint>

namespace ferry {

/// Past the first few setbacks in a row, skips twice as many calls after each.
class Backoff {
 public:
  // Before a call.

  /// `bytes` is what the mirror lacks. It is a setback if lost races have not lessened that.
  void see_upload(double bytes);
  /// Whether to skip this call.
  bool skip();
  /// Forgives all if the server's crowd has thinned since it was last tried, and then gives true.
  bool see_slowdown(double slowdown);
  /// The call is meant for a server whose load slows it this many times.
  void tried(double slowdown) { slowdown_when_tried_ = slowdown; }

  // After one.

  void won();
  void declined() { setback(1); }
  void lost(double bytes_sent, double memory_size);

 private:
  void setback(uint32_t free);

  uint32_t setbacks_ = 0;
  uint32_t skips_left_ = 0;
  double slowdown_when_tried_ = 1;
  /// Sent in lost races since the server last won.
  double bytes_in_vain_ = 0;
  /// Those of them since the last call began.
  double bytes_just_sent_ = 0;
  /// What the mirror lacked before them.
  double first_upload_ = 0;
};

}  // namespace ferry
