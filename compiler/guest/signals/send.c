// Sends signals. A program sees no process but its own.
#include "compiler/guest/threads/self.h"

#include <unistd.h>

#include "compiler/guest/signals/host_calls.h"

static int send_signal(int target, int number, int code, int value) {
  if (number != 0 && !is_program_signal(number)) return EINVAL;
  __ferry_prepare_signals();
  return __ferry_signal_send(target, number, code, value);
}

int raise(int number) { return posix_result(send_signal(to_caller, number, SI_TKILL, 0)); }

int kill(pid_t process, int number) {
  const bool is_own =
      process == getpid() || process == 0 || (process < -1 && process == -getpgrp());
  return posix_result(is_own ? send_signal(to_process, number, SI_USER, 0) : ESRCH);
}

int killpg(pid_t group, int number) {
  if (group < 0) return posix_result(EINVAL);
  return group == 0 || group == getpgrp() ? kill(0, number) : posix_result(ESRCH);
}

int sigqueue(pid_t process, int number, union sigval value) {
  if (process != getpid()) return posix_result(ESRCH);
  return posix_result(send_signal(to_process, number, SI_QUEUE, value.sival_int));
}

int __ferry_signal_thread(pthread_t thread, int number) {
  const int id = *(volatile int*)&thread->tid;
  // It has ended, but has not been joined.
  if (id == 0) return 0;
  __ferry_prepare_signals();
  const int target = id == main_thread_id ? 0 : id > first_helper_id ? id - first_helper_id : id;
  return __ferry_signal_send(target, number, SI_TKILL, 0);
}

int pthread_kill(pthread_t thread, int number) {
  return number == 0 || is_program_signal(number) ? __ferry_signal_thread(thread, number) : EINVAL;
}
