// The host keeps the actions, the masks, the timers and what is pending, and calls the handlers.
// Those that are due run before any host call returns. Each import gives an error number.
#pragma once

#include <signal.h>

#include "compiler/guest/host.h"

/// For pthread_cancel. A thread takes the first only in a host call that would wait, and the second
/// only ends a wait on a futex. No mask holds either.
enum { cancel_signal = 32, wake_signal = 33 };

/// What a signal can be sent to, beside the host's number for a thread.
enum { to_process = -1, to_caller = -2 };

typedef struct {
  uintptr_t handler;  ///< Zero for the default, and all ones to ignore the signal.
  uint32_t flags;
  uint64_t mask;
} HostAction;

typedef struct {
  void* low;
  size_t size;
} HostArea;

/// In nanoseconds.
typedef struct {
  uint64_t left;
  uint64_t interval;
} HostTimer;

#define SIGNAL_IMPORT(name) POSIX_IMPORT(signal_##name) int __ferry_signal_##name

/// Gives room for the stacks of handlers that interrupt a computation.
SIGNAL_IMPORT(setup)(void* stacks, size_t size, int process_id);
// In these three, either pointer may be null.
SIGNAL_IMPORT(action)(int number, const HostAction* action, HostAction* old);
SIGNAL_IMPORT(stack)(const HostArea* stack, HostArea* old);
SIGNAL_IMPORT(timer)(int which, const HostTimer* setting, HostTimer* old);
SIGNAL_IMPORT(mask)(int how, uint64_t set, sigset_t* old);
SIGNAL_IMPORT(pending)(sigset_t* set);
SIGNAL_IMPORT(send)(int target, int number, int code, int value);
/// Sets what holds while the thread waits in a host call: another mask, and the signals that end
/// the wait with EINTR but are left for `take`.
SIGNAL_IMPORT(wait_terms)(bool has_mask, uint64_t mask, uint64_t awaited);
/// Takes a pending signal of the set, or gives EAGAIN.
SIGNAL_IMPORT(take)(uint64_t set, siginfo_t* info);
/// As Linux's FUTEX_WAIT. A negative time has no limit.
SIGNAL_IMPORT(futex_wait)(volatile void* word, int value, int64_t nanoseconds);

/// Whether a program may use the signal.
static inline bool is_program_signal(int number) {
  return number > 0 && number < _NSIG && number != cancel_signal && number != wake_signal;
}

/// Calls `setup`, once.
void __ferry_prepare_signals(void);

/// As pthread_kill, for any signal.
int __ferry_signal_thread(pthread_t thread, int number);
