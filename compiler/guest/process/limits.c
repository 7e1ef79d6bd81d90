// The limits and the priority of the process. The user sets them from outside, so a call that would
// change one fails.
#include <limits.h>
#include <sys/resource.h>
#include <unistd.h>

#include "compiler/guest/process/facts.h"
#include "compiler/guest/time/clock.h"

long __original_sysconf(int name);
long __original_fpathconf(int fd, int name);
int __ferry_processor_count(void);
extern char __stack_low, __stack_high;

int getdtablesize(void) { return fact_or(fact_most_files, 1024); }

static rlim_t limit_of(int resource) {
  switch (resource) {
    case RLIMIT_NOFILE:
      return getdtablesize();
    case RLIMIT_STACK:
      return (uintptr_t)&__stack_high - (uintptr_t)&__stack_low;
    case RLIMIT_AS:
    case RLIMIT_DATA:
      return fact_or(fact_most_memory, (int64_t)1 << 32);
    case RLIMIT_CORE:
    case RLIMIT_MEMLOCK:
      return 0;
  }
  return RLIM_INFINITY;
}

int getrlimit(int resource, struct rlimit* limit) {
  if (resource < 0 || resource >= RLIM_NLIMITS) return posix_result(EINVAL);
  limit->rlim_cur = limit->rlim_max = limit_of(resource);
  return 0;
}

int setrlimit(int resource, const struct rlimit* limit) {
  if (resource < 0 || resource >= RLIM_NLIMITS || limit->rlim_cur > limit->rlim_max)
    return posix_result(EINVAL);
  const rlim_t present = limit_of(resource);
  return posix_result(limit->rlim_cur == present && limit->rlim_max == present ? 0 : EPERM);
}

static bool is_own_process(int kind, id_t which) {
  return kind == PRIO_PROCESS && (which == 0 || which == (id_t)getpid());
}

int getpriority(int kind, id_t which) {
  return is_own_process(kind, which) ? fact_or(fact_priority, 0) : posix_result(ESRCH);
}

int setpriority(int kind, id_t which, int priority) {
  if (!is_own_process(kind, which)) return posix_result(ESRCH);
  return posix_result(priority == getpriority(kind, which) ? 0 : EPERM);
}

int nice(int increment) {
  return increment == 0 ? getpriority(PRIO_PROCESS, 0) : posix_result(EPERM);
}

long sysconf(int name) {
  switch (name) {
    case _SC_CLK_TCK:
      return ticks_per_second;
    case _SC_NPROCESSORS_CONF:
    case _SC_NPROCESSORS_ONLN:
      return __ferry_processor_count();
    case _SC_OPEN_MAX:
      return getdtablesize();
    case _SC_PHYS_PAGES:
      return fact_or(fact_ram, -PAGESIZE) / PAGESIZE;
    case _SC_AVPHYS_PAGES:
      return fact_or(fact_free_ram, -PAGESIZE) / PAGESIZE;
    case _SC_GETPW_R_SIZE_MAX:
    case _SC_GETGR_R_SIZE_MAX:
      return 1024;
    case _SC_MAPPED_FILES:
    case _SC_CPUTIME:
    case _SC_THREAD_CPUTIME:
      return _POSIX_VERSION;
  }
  return __original_sysconf(name);
}

long fpathconf(int fd, int name) {
  return name == _PC_PIPE_BUF ? PIPE_BUF : __original_fpathconf(fd, name);
}
