// Linux's clocks, and the processor time that has been used.
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/times.h>
#include <time.h>
#include <unistd.h>

#include "compiler/guest/host.h"
#include "compiler/guest/time/clock.h"

enum { nanoseconds_per_second = 1000000000, microseconds_per_second = 1000000 };

/// Other runtimes have only WASI's clocks.
static int nearest_standard_clock(int number) {
  if (number <= CLOCK_THREAD_CPUTIME_ID) return -1;
  return number == CLOCK_REALTIME_COARSE ? CLOCK_REALTIME : CLOCK_MONOTONIC;
}

static __wasi_errno_t read_time(__wasi_clockid_t number, __wasi_timestamp_t* time) {
  return __wasi_clock_time_get(number, 1, time);
}

static inline int ask_clock(__wasi_errno_t (*ask)(__wasi_clockid_t, __wasi_timestamp_t*),
                            clockid_t clock, struct timespec* result) {
  const int number = __ferry_clock_number(clock);
  if (number < 0) return posix_result(EINVAL);
  __wasi_timestamp_t time = 0;
  int error = ask(number, &time);
  if (error != 0 && nearest_standard_clock(number) >= 0)
    error = ask(nearest_standard_clock(number), &time);
  if (error == 0 && result != NULL)
    *result = (struct timespec){time / nanoseconds_per_second, time % nanoseconds_per_second};
  return posix_result(error);
}

int __clock_gettime(clockid_t clock, struct timespec* time) {
  return ask_clock(read_time, clock, time);
}
int clock_gettime(clockid_t clock, struct timespec* time) { return __clock_gettime(clock, time); }
int clock_getres(clockid_t clock, struct timespec* time) {
  return ask_clock(__wasi_clock_res_get, clock, time);
}

int clock_settime(clockid_t clock, const struct timespec* time) {
  (void)time;
  return posix_result(__ferry_clock_number(clock) == CLOCK_REALTIME ? EPERM : EINVAL);
}

int settimeofday(const struct timeval* time, const struct timezone* zone) {
  return (void)time, (void)zone, posix_result(EPERM);
}

clock_t clock(void) {
  _Static_assert(CLOCKS_PER_SEC == nanoseconds_per_second, "");
  __wasi_timestamp_t time = 0;
  // Some runtimes have no processor time.
  if (read_time(CLOCK_PROCESS_CPUTIME_ID, &time) != 0 && read_time(CLOCK_MONOTONIC, &time) != 0)
    return -1;
  return time;
}

static struct timeval from_microseconds(int64_t time) {
  return (struct timeval){time / microseconds_per_second, time % microseconds_per_second};
}

int getrusage(int whose, struct rusage* usage) {
  int64_t got[9] = {0};
  if (whose == RUSAGE_SELF || whose == RUSAGE_THREAD) {
    if (REQUEST(usage_get, whose == RUSAGE_THREAD, ADDRESS(got)) != 0) got[0] = clock() / 1000;
  } else if (whose != RUSAGE_CHILDREN) {
    return posix_result(EINVAL);
  }
  *usage =
      (struct rusage){from_microseconds(got[0]), from_microseconds(got[1]), .ru_maxrss = got[2],
                      .ru_minflt = got[3],       .ru_majflt = got[4],       .ru_inblock = got[5],
                      .ru_oublock = got[6],      .ru_nvcsw = got[7],        .ru_nivcsw = got[8]};
  return 0;
}

static clock_t ticks_of(struct timeval time) {
  return time.tv_sec * ticks_per_second +
         time.tv_usec / (microseconds_per_second / ticks_per_second);
}

clock_t times(struct tms* used) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  if (used != NULL)
    *used =
        (struct tms){.tms_utime = ticks_of(usage.ru_utime), .tms_stime = ticks_of(usage.ru_stime)};
  __wasi_timestamp_t now = 0;
  if (posix_result(read_time(CLOCK_MONOTONIC, &now)) != 0) return -1;
  return now / (nanoseconds_per_second / ticks_per_second);
}
