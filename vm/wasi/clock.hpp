// Converts between the host's times and WASI's, which count nanoseconds.
#pragma once

#include <algorithm>
#include <cstdint>
#include <ctime>
#include <iterator>
#include <limits>

#include "vm/wasi/failure.hpp"

namespace ferry::wasi {

inline constexpr uint64_t nanoseconds_per_second = 1'000'000'000;

/// WASI has no time before 1970.
inline uint64_t to_nanoseconds(timespec time) {
  if (time.tv_sec < 0) return 0;
  return static_cast<uint64_t>(time.tv_sec) * nanoseconds_per_second +
         static_cast<uint64_t>(time.tv_nsec);
}

inline timespec to_timespec(uint64_t nanoseconds) {
  const uint64_t seconds =
      std::min<uint64_t>(nanoseconds / nanoseconds_per_second, std::numeric_limits<time_t>::max());
  return {static_cast<time_t>(seconds), static_cast<long>(nanoseconds % nanoseconds_per_second)};
}

/// WASI has the first four. The others have Linux's numbers.
inline clockid_t host_clock(uint32_t clock) {
  constexpr clockid_t clocks[] = {
      CLOCK_REALTIME,      CLOCK_MONOTONIC,       CLOCK_PROCESS_CPUTIME_ID, CLOCK_THREAD_CPUTIME_ID,
      CLOCK_MONOTONIC_RAW, CLOCK_REALTIME_COARSE, CLOCK_MONOTONIC_COARSE,   CLOCK_BOOTTIME};
  require(clock < std::size(clocks), EINVAL);
  return clocks[clock];
}

inline uint64_t now(clockid_t clock) {
  timespec time{};
  checked(::clock_gettime(clock, &time));
  return to_nanoseconds(time);
}

}  // namespace ferry::wasi
