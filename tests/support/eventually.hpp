// Waits for what another thread or process will do.
#pragma once

#include <chrono>
#include <thread>

#include "common/base/error.hpp"
#include "common/base/file.hpp"

namespace ferry::test {

/// False if `condition` is still false after three minutes.
template <typename Condition>
bool eventually(Condition condition) {
  using namespace std::chrono;
  for (const auto end = steady_clock::now() + 3min; !condition();) {
    if (steady_clock::now() > end) return false;
    std::this_thread::sleep_for(10ms);
  }
  return true;
}

/// Whether a thread, or a process's first one, is blocked in a wait.
inline bool is_asleep(pid_t thread) {
  const std::string status = read_text(fmt::format("/proc/{}/stat", thread));
  return status.substr(status.rfind(')')).starts_with(") S");
}

}  // namespace ferry::test
