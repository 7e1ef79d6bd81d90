// Passes the signals of `ferry run` on to its program. One that the program does not take would end
// the process: it becomes a stop, so that the report and the learned costs are written first.
#pragma once

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>

#include "ferry/embed.hpp"

namespace ferry::cli {

class StopOnSignal {
 public:
  explicit StopOnSignal(Program& program) {
    program_ = &program;
    const bool forwards = program.uses_signals();
    for (const int number :
         {SIGINT, SIGTERM, SIGQUIT, SIGHUP, SIGPIPE, SIGXCPU, SIGXFSZ, SIGALRM, SIGUSR1, SIGUSR2}) {
      catch_signal(number, forwards);
    }
    if (!forwards) return;
    for (const int number : {SIGWINCH, SIGCONT}) catch_signal(number, true);
    for (int number = SIGRTMIN; number <= SIGRTMAX; ++number) catch_signal(number, true);
  }
  StopOnSignal(const StopOnSignal&) = delete;
  StopOnSignal& operator=(const StopOnSignal&) = delete;
  ~StopOnSignal() { program_ = nullptr; }

  static bool received() { return received_ != 0; }

  /// The program's call is over, so it takes no more signals.
  static void note_end() {
    ended_ = true;
    int none = 0;
    received_.compare_exchange_strong(none, program_.load()->fatal_signal());
  }

  /// Ends the process as the first signal would have, if there was one.
  static void deliver() {
    if (const int number = received_) die_of(number);
  }

 private:
  static bool is_request(int number) {
    return number == SIGINT || number == SIGTERM || number == SIGQUIT;
  }
  static uint64_t bit_of(int number) { return uint64_t{1} << (number - 1); }

  /// A program that uses signals may set a handler for one that `ferry` was started to ignore.
  static void catch_signal(int number, bool even_if_ignored) {
    struct sigaction action = {};
    ::sigaction(number, nullptr, &action);
    const bool ignored = action.sa_handler == SIG_IGN;
    // A plugin may have a use for the others.
    if (ignored ? !even_if_ignored : action.sa_handler != SIG_DFL && !is_request(number)) return;
    if (ignored || number == SIGWINCH || number == SIGCONT) ignored_ |= bit_of(number);
    action = {};
    action.sa_handler = handle;
    ::sigaction(number, &action, nullptr);
  }

  static void handle(int number) {
    const int interrupted_errno = errno;
    Program* const program = program_;
    const bool is_running = program != nullptr && !ended_;
    if (is_running ? !program->signal(number) : (ignored_ & bit_of(number)) == 0) {
      // A user who asks twice does not want to wait.
      if (is_request(number)) std::signal(number, SIG_DFL);
      int none = 0;
      received_.compare_exchange_strong(none, number);
      if (program != nullptr) program->stop();
    }
    errno = interrupted_errno;
  }

  static void die_of(int number) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    std::signal(number, SIG_DFL);
    ::pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
    std::raise(number);
  }

  static inline std::atomic<Program*> program_ = nullptr;
  static inline std::atomic<bool> ended_ = false;
  static inline std::atomic<int> received_ = 0;
  static inline std::atomic<uint64_t> ignored_ = 0;  ///< Those that would do nothing to `ferry`.
};

}  // namespace ferry::cli
