// What each signal does, and which of them a thread blocks.
//
// The C library refers weakly to the `__ferry_` functions at the end. So they are in a program only
// if it has one of the others, and any other program stays plain WASI.
#include <unistd.h>

#include "compiler/guest/signals/host_calls.h"

/// The host has eight stacks in here.
static _Alignas(16) char handler_stacks[8 << 17];
/// The signals for which siginterrupt has turned SA_RESTART off.
static sigset_t interrupting;
static volatile bool may_handle_abort;

void __ferry_prepare_signals(void) {
  static volatile bool prepared;
  if (!prepared) __ferry_signal_setup(handler_stacks, sizeof handler_stacks, getpid());
  prepared = true;
}

int sigaction(int number, const struct sigaction* restrict action, struct sigaction* restrict old) {
  if (!is_program_signal(number)) return posix_result(EINVAL);
  __ferry_prepare_signals();
  HostAction wanted;
  HostAction had;
  if (action != NULL) {
    wanted =
        (HostAction){action->sa_handler == SIG_IGN ? UINTPTR_MAX : (uintptr_t)action->sa_handler,
                     action->sa_flags, action->sa_mask.__bits};
    if (number == SIGABRT) may_handle_abort = true;
  }
  const int error = __ferry_signal_action(number, action != NULL ? &wanted : NULL, &had);
  if (error == 0 && old != NULL) {
    *old = (struct sigaction){
        .sa_handler = had.handler == UINTPTR_MAX ? SIG_IGN : (sighandler_t)had.handler,
        .sa_mask = {had.mask},
        .sa_flags = (int)had.flags};
  }
  return posix_result(error);
}

sighandler_t signal(int number, sighandler_t handler) {
  if (handler == SIG_ERR) return posix_result(EINVAL), SIG_ERR;
  const struct sigaction action = {
      .sa_handler = handler, .sa_flags = sigismember(&interrupting, number) == 1 ? 0 : SA_RESTART};
  struct sigaction old;
  return sigaction(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}
sighandler_t bsd_signal(int number, sighandler_t handler) __attribute__((alias("signal")));
sighandler_t __sysv_signal(int number, sighandler_t handler) __attribute__((alias("signal")));

int siginterrupt(int number, int interrupts) {
  struct sigaction action;
  if (sigaction(number, NULL, &action) != 0) return -1;
  (interrupts ? sigaddset : sigdelset)(&interrupting, number);
  action.sa_flags = interrupts ? action.sa_flags & ~SA_RESTART : action.sa_flags | SA_RESTART;
  return sigaction(number, &action, NULL);
}

int sigaltstack(const stack_t* restrict stack, stack_t* restrict old) {
  HostArea wanted = {0};
  HostArea had;
  if (stack != NULL && stack->ss_flags != SS_DISABLE) {
    if (stack->ss_flags != 0 && stack->ss_flags != SS_ONSTACK) return posix_result(EINVAL);
    if (stack->ss_size < MINSIGSTKSZ) return posix_result(ENOMEM);
    wanted = (HostArea){stack->ss_sp, stack->ss_size};
  }
  const int error = __ferry_signal_stack(stack != NULL ? &wanted : NULL, &had);
  if (error == 0 && old != NULL) {
    const bool is_on_it = (uintptr_t)&had - (uintptr_t)had.low < had.size;
    *old = (stack_t){had.low, had.size == 0 ? SS_DISABLE : is_on_it ? SS_ONSTACK : 0, had.size};
  }
  return posix_result(error);
}

int pthread_sigmask(int how, const sigset_t* restrict set, sigset_t* restrict old) {
  return set != NULL ? __ferry_signal_mask(how, set->__bits, old)
                     : __ferry_signal_mask(SIG_BLOCK, 0, old);
}

int sigprocmask(int how, const sigset_t* restrict set, sigset_t* restrict old) {
  return posix_result(pthread_sigmask(how, set, old));
}

int sigpending(sigset_t* set) { return posix_result(__ferry_signal_pending(set)); }

/// For sigsetjmp and siglongjmp.
void __ferry_save_mask(unsigned long long* mask) {
  sigset_t set;
  pthread_sigmask(SIG_BLOCK, NULL, &set);
  *mask = set.__bits;
}
void __ferry_restore_mask(const unsigned long long* mask) {
  __ferry_signal_mask(SIG_SETMASK, *mask, NULL);
}

/// For ppoll and pselect. Null ends the use of the mask.
void __ferry_mask_waits(const sigset_t* mask) {
  __ferry_signal_wait_terms(mask != NULL, mask != NULL ? mask->__bits : 0, 0);
}

/// Only pthread_cancel's file has this. It may give ECANCELED.
__attribute__((weak)) int __ferry_cancel_wait(void);

/// For semaphores, conditions and the rest of what threads/self.h describes.
int __ferry_futex_wait(volatile void* word, int value, int64_t nanoseconds) {
  if (__ferry_cancel_wait != NULL && __ferry_cancel_wait() != 0) return -ECANCELED;
  const int error = __ferry_signal_futex_wait(word, value, nanoseconds);
  if (error == EINTR && __ferry_cancel_wait != NULL && __ferry_cancel_wait() != 0)
    return -ECANCELED;
  return -error;
}

/// Runs the handler of SIGABRT, if there is one.
void __ferry_before_abort(void) {
  HostAction action;
  if (!may_handle_abort || __ferry_signal_action(SIGABRT, NULL, &action) != 0) return;
  if (action.handler == 0 || action.handler == UINTPTR_MAX) return;
  __ferry_signal_mask(SIG_UNBLOCK, UINT64_C(1) << (SIGABRT - 1), NULL);
  __ferry_signal_send(to_caller, SIGABRT, SI_TKILL, 0);
}
