// The two signals by which compiled code traps and is stopped, shared with the host's own handlers.
#pragma once

#include <sys/types.h>

#include <cstdint>

namespace ferry::signals {

/// Both are called on the thread that has the signal, and may jump out of it.
struct Handlers {
  /// For SIGSEGV. False if the fault is not a guest's, and so is the host's to handle.
  bool (*on_fault)(const void* address);
  /// For SIGURG, which interrupted the instruction at `pc`.
  void (*on_nudge)(uintptr_t pc);
};

/// Makes this thread ready for both signals, and returns its id. With `look_again`, it also takes
/// back a signal for which the host has since set a handler. Throws Error.
pid_t prepare_thread(const Handlers& handlers, bool look_again);

/// Sends SIGURG to a thread that has been prepared. Safe in a signal handler.
void nudge(pid_t thread);
/// Sends this thread a SIGURG in a moment.
void nudge_later();
/// Within `on_nudge`: runs `function` where it may take both signals in turn, as compiled code
/// does. Does nothing if there is no memory for that.
void call_off_signal_stack(void (*function)());

}  // namespace ferry::signals
