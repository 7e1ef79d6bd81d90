// Scheduling as an unprivileged Linux process sees it: one policy, on all of the device's cores.
#include <pthread.h>
#include <sched.h>
#include <threads.h>

#include "compiler/guest/host.h"

/// Ferry gives the count as the resolution of this clock, and other runtimes refuse it.
enum { processor_count_clock = 0x46455201 };

int __ferry_processor_count(void) {
  // It is asked once, so that later calls may run on a server.
  static volatile uint32_t known;
  if (known == 0) {
    __wasi_timestamp_t count = 0;
    known = __wasi_clock_res_get(processor_count_clock, &count) == 0 ? count : 1;
  }
  return (int)known;
}

static bool is_real_time(int policy) { return policy == SCHED_FIFO || policy == SCHED_RR; }

static bool is_policy(int policy) {
  return is_real_time(policy) || policy == SCHED_OTHER || policy == SCHED_BATCH ||
         policy == SCHED_IDLE;
}

int sched_get_priority_min(int policy) {
  return is_policy(policy) ? is_real_time(policy) : posix_result(EINVAL);
}

int sched_get_priority_max(int policy) {
  return is_policy(policy) ? 99 * is_real_time(policy) : posix_result(EINVAL);
}

int pthread_getschedparam(pthread_t thread, int* restrict policy,
                          struct sched_param* restrict parameters) {
  (void)thread;
  *policy = SCHED_OTHER;
  parameters->sched_priority = 0;
  return 0;
}

int pthread_setschedparam(pthread_t thread, int policy, const struct sched_param* parameters) {
  (void)thread;
  if (!is_policy(policy) || parameters->sched_priority < sched_get_priority_min(policy) ||
      parameters->sched_priority > sched_get_priority_max(policy)) {
    return EINVAL;
  }
  return policy == SCHED_OTHER ? 0 : EPERM;
}

int pthread_setschedprio(pthread_t thread, int priority) {
  (void)thread;
  return priority == 0 ? 0 : EINVAL;
}

int sched_getscheduler(pid_t process) {
  (void)process;
  return SCHED_OTHER;
}

int sched_setscheduler(pid_t process, int policy, const struct sched_param* parameters) {
  (void)process;
  return posix_result(pthread_setschedparam(NULL, policy, parameters));
}

int sched_getparam(pid_t process, struct sched_param* parameters) {
  (void)process;
  parameters->sched_priority = 0;
  return 0;
}

int sched_setparam(pid_t process, const struct sched_param* parameters) {
  return sched_setscheduler(process, SCHED_OTHER, parameters);
}

int __sched_cpucount(size_t size, const cpu_set_t* set) {
  int count = 0;
  for (size_t i = 0; i < size; ++i) count += __builtin_popcount(((const uint8_t*)set)[i]);
  return count;
}

int pthread_getaffinity_np(pthread_t thread, size_t size, cpu_set_t* set) {
  (void)thread;
  const size_t count = __ferry_processor_count();
  if (size % sizeof(long) != 0 || size < (count + 7) / 8) return EINVAL;
  CPU_ZERO_S(size, set);
  for (size_t core = 0; core < count; ++core) CPU_SET_S(core, size, set);
  return 0;
}

/// A thread cannot be kept from any core.
int pthread_setaffinity_np(pthread_t thread, size_t size, const cpu_set_t* set) {
  (void)thread;
  const int count = __ferry_processor_count();
  int allowed = 0;
  for (int core = 0; core < count; ++core) allowed += CPU_ISSET_S(core, size, set) != 0;
  return allowed == count ? 0 : allowed == 0 ? EINVAL : ENOSYS;
}

int sched_getaffinity(pid_t process, size_t size, cpu_set_t* set) {
  (void)process;
  return posix_result(pthread_getaffinity_np(NULL, size, set));
}

int sched_setaffinity(pid_t process, size_t size, const cpu_set_t* set) {
  (void)process;
  return posix_result(pthread_setaffinity_np(NULL, size, set));
}

int sched_getcpu(void) { return posix_result(ENOSYS); }

void thrd_yield(void) { sched_yield(); }
