// The clock by which offloading is timed.
#pragma once

#include <chrono>

namespace ferry {

using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;

inline double in_seconds(Clock::duration time) {
  return std::chrono::duration<double>(time).count();
}
inline double seconds_since(Time start) { return in_seconds(Clock::now() - start); }
inline Clock::duration from_seconds(double seconds) {
  return std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

}  // namespace ferry
