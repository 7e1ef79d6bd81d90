// Turns a signal that would end `ferry run` into a stop of its program, so that the report and the
// learned costs are written first.
#pragma once

#include <atomic>
#include <cerrno>
#include <csignal>

#include "ferry/embed.hpp"

namespace ferry::cli {

class StopOnSignal {
 public:
  explicit StopOnSignal(Program& program) {
    program_ = &program;
    // A user who asks twice does not want to wait.
    for (const int number : {SIGINT, SIGTERM, SIGQUIT}) {
      if (disposition(number) != SIG_IGN) catch_signal(number, SA_RESETHAND);
    }
    // These may come again before the report is written. A plugin may have a use for them.
    for (const int number : {SIGHUP, SIGPIPE, SIGXCPU, SIGXFSZ, SIGALRM, SIGUSR1, SIGUSR2}) {
      if (disposition(number) == SIG_DFL) catch_signal(number, 0);
    }
  }
  StopOnSignal(const StopOnSignal&) = delete;
  StopOnSignal& operator=(const StopOnSignal&) = delete;
  ~StopOnSignal() { program_ = nullptr; }

  static bool received() { return received_ != 0; }

  /// Ends the process as the first signal would have, if there was one.
  static void deliver() {
    if (const int number = received_) {
      std::signal(number, SIG_DFL);
      std::raise(number);
    }
  }

 private:
  static sighandler_t disposition(int number) {
    struct sigaction action = {};
    ::sigaction(number, nullptr, &action);
    return action.sa_handler;
  }

  static void catch_signal(int number, int flags) {
    struct sigaction action = {};
    action.sa_handler = handle;
    action.sa_flags = flags;
    ::sigaction(number, &action, nullptr);
  }

  static void handle(int number) {
    const int interrupted_errno = errno;
    int none = 0;
    received_.compare_exchange_strong(none, number);
    if (Program* program = program_) program->stop();
    errno = interrupted_errno;
  }

  static inline std::atomic<Program*> program_ = nullptr;
  static inline std::atomic<int> received_ = 0;
};

}  // namespace ferry::cli
