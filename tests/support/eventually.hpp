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
  // qemu-user makes up the `stat` file of its own process.
  return read_text(fmt::format("/proc/{}/status", thread)).find("State:\tS") != std::string::npos;
}

}  // namespace ferry::test
