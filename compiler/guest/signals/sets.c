// Sets of signals, and the rest of <signal.h> that needs no host.
#include "compiler/guest/signals/host_calls.h"

void __SIG_IGN(int number) { (void)number; }
void __SIG_ERR(int number) { (void)number, __builtin_trap(); }

static uint64_t bit_of(int number) { return UINT64_C(1) << (number - 1); }

int sigemptyset(sigset_t* set) {
  set->__bits = 0;
  return 0;
}

int sigfillset(sigset_t* set) {
  set->__bits = ~(bit_of(cancel_signal) | bit_of(wake_signal));
  return 0;
}

int sigaddset(sigset_t* set, int number) {
  if (!is_program_signal(number)) return posix_result(EINVAL);
  set->__bits |= bit_of(number);
  return 0;
}

int sigdelset(sigset_t* set, int number) {
  if (!is_program_signal(number)) return posix_result(EINVAL);
  set->__bits &= ~bit_of(number);
  return 0;
}

int sigismember(const sigset_t* set, int number) {
  if (number <= 0 || number >= _NSIG) return posix_result(EINVAL);
  return (set->__bits & bit_of(number)) != 0;
}

int sigisemptyset(const sigset_t* set) { return set->__bits == 0; }

int sigorset(sigset_t* result, const sigset_t* left, const sigset_t* right) {
  result->__bits = left->__bits | right->__bits;
  return 0;
}

int sigandset(sigset_t* result, const sigset_t* left, const sigset_t* right) {
  result->__bits = left->__bits & right->__bits;
  return 0;
}

void psiginfo(const siginfo_t* info, const char* text) { psignal(info->si_signo, text); }
