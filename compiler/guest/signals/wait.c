// Waits for signals.
#include <time.h>
#include <unistd.h>

#include "compiler/guest/signals/host_calls.h"

int sigsuspend(const sigset_t* mask) {
  __ferry_signal_wait_terms(true, mask->__bits, 0);
  const int result = pause();
  __ferry_signal_wait_terms(false, 0, 0);
  return result;
}

int sigtimedwait(const sigset_t* restrict set, siginfo_t* restrict info,
                 const struct timespec* restrict limit) {
  siginfo_t taken = {0};
  __ferry_signal_wait_terms(false, 0, set->__bits);
  const struct timespec forever = {.tv_sec = INT64_MAX};
  const int error = clock_nanosleep(CLOCK_MONOTONIC, 0, limit != NULL ? limit : &forever, NULL);
  const bool has_one = error != EINVAL && __ferry_signal_take(set->__bits, &taken) == 0;
  __ferry_signal_wait_terms(false, 0, 0);
  if (!has_one) return posix_result(error == 0 ? EAGAIN : error);
  if (info != NULL) *info = taken;
  return taken.si_signo;
}

int sigwaitinfo(const sigset_t* restrict set, siginfo_t* restrict info) {
  return sigtimedwait(set, info, NULL);
}

int sigwait(const sigset_t* restrict set, int* restrict number) {
  const int saved = errno;
  int taken = -1;
  while (taken < 0) taken = sigtimedwait(set, NULL, NULL);
  errno = saved;
  *number = taken;
  return 0;
}
