// Threads that take none of the process's signals, which belong to the program or its host.
#pragma once

#include <csignal>
#include <thread>
#include <utility>

namespace ferry {

/// The thread inherits a full mask, so no signal can reach it even as it starts.
template <typename Work>
std::thread background_thread(Work work) {
  struct BlockedSignals {
    BlockedSignals() {
      sigset_t all;
      sigfillset(&all);
      ::pthread_sigmask(SIG_SETMASK, &all, &old);
    }
    ~BlockedSignals() { ::pthread_sigmask(SIG_SETMASK, &old, nullptr); }
    sigset_t old;
  } const blocked;
  return std::thread(std::move(work));
}

}  // namespace ferry
