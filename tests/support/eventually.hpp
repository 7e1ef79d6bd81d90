// Waits for what another thread or process will do.
#pragma once

#include <chrono>
#include <thread>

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

}  // namespace ferry::test
