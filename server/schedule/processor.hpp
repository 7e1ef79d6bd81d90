// A processor that runs loops, as the scheduler sees it. Processor 0 is always the server's
// threads.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

namespace ferry::schedule {

inline constexpr size_t threads_processor = 0;

/// So many loops at most run on one GPU at once, each from a command queue of its own.
inline constexpr int max_sharing = 8;

/// A program may keep a processor for so long, loop after loop, while others wait. Changing after
/// each short loop would cost more than the loops: threads must wake, and data must move.
inline constexpr double turn_seconds = 0.04;

struct Processor {
  std::string name;
  bool is_gpu = false;
  /// Threads, or OpenCL's compute units.
  uint32_t units = 1;

  /// The number of iterations that keeps all of it busy.
  double width() const { return is_gpu ? 512.0 * units : units; }

  /// The part of it that a loop takes up, if it computes for `duty` of its time.
  double demand(double iterations, double duty = 1) const {
    return std::clamp(duty * std::min(iterations / width(), 1.0), is_gpu ? 1.0 / max_sharing : 0.0,
                      1.0);
  }

  bool operator==(const Processor&) const = default;
};

}  // namespace ferry::schedule
