// The timers that send SIGALRM, SIGVTALRM and SIGPROF.
#include <sys/time.h>
#include <unistd.h>

#include "compiler/guest/signals/host_calls.h"

static const int64_t microsecond = 1000;
static const int64_t second = 1000000000;

static bool is_valid(struct timeval time) {
  return time.tv_sec >= 0 && time.tv_usec >= 0 && time.tv_usec < second / microsecond;
}

static uint64_t to_nanoseconds(struct timeval time) {
  if (time.tv_sec >= INT64_MAX / second) return INT64_MAX;
  return time.tv_sec * second + time.tv_usec * microsecond;
}

/// Rounds up, so that a timer that runs never seems to be off.
static struct timeval to_timeval(uint64_t nanoseconds) {
  nanoseconds += microsecond - 1;
  return (struct timeval){nanoseconds / second, nanoseconds % second / microsecond};
}

static int exchange(int which, const HostTimer* setting, struct itimerval* old) {
  HostTimer had;
  const int error = __ferry_signal_timer(which, setting, &had);
  if (error == 0 && old != NULL)
    *old = (struct itimerval){to_timeval(had.interval), to_timeval(had.left)};
  return posix_result(error);
}

int getitimer(int which, struct itimerval* setting) { return exchange(which, NULL, setting); }

int setitimer(int which, const struct itimerval* restrict setting, struct itimerval* restrict old) {
  if (setting == NULL) return exchange(which, &(HostTimer){0}, old);
  if (!is_valid(setting->it_value) || !is_valid(setting->it_interval)) return posix_result(EINVAL);
  const HostTimer wanted = {to_nanoseconds(setting->it_value),
                            to_nanoseconds(setting->it_interval)};
  return exchange(which, &wanted, old);
}

unsigned alarm(unsigned seconds) {
  HostTimer had = {0};
  __ferry_signal_timer(ITIMER_REAL, &(HostTimer){.left = seconds * second}, &had);
  const unsigned nearest = (had.left + second / 2) / second;
  return nearest == 0 && had.left != 0 ? 1 : nearest;
}

unsigned ualarm(unsigned first, unsigned interval) {
  struct itimerval old;
  if (setitimer(ITIMER_REAL, &(struct itimerval){{0, interval}, {0, first}}, &old) != 0) return -1;
  return old.it_value.tv_sec * 1000000 + old.it_value.tv_usec;
}
