// Time as a thread spends it.
#pragma once

#include <ctime>

namespace ferry {

/// The processor time that the calling thread has used.
inline double thread_seconds() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

}  // namespace ferry
