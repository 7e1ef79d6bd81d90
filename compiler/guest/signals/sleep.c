// Sleeps, which a signal's handler ends early. They are plain WASI.
#include <time.h>
#include <unistd.h>

#include "compiler/guest/host.h"
#include "compiler/guest/time/clock.h"

enum { second = 1000000000 };

static __wasi_timestamp_t read_clock(int number) {
  __wasi_timestamp_t time = 0;
  return __wasi_clock_time_get(number, 1, &time) == 0 ? time : 0;
}

static int sleep_on(int number, bool is_absolute, __wasi_timestamp_t time) {
  const __wasi_subscription_t wanted = {
      .u = {.tag = __WASI_EVENTTYPE_CLOCK,
            .u.clock = {.id = number, .timeout = time, .flags = is_absolute}}};
  __wasi_event_t event;
  __wasi_size_t count = 0;
  const int error = __wasi_poll_oneoff(&wanted, &event, 1, &count);
  return error != 0 ? error : event.error;
}

int clock_nanosleep(clockid_t clock, int flags, const struct timespec* time,
                    struct timespec* left) {
  const int number = __ferry_clock_number(clock);
  if (number < 0 || number == CLOCK_THREAD_CPUTIME_ID) return EINVAL;
  if (number != CLOCK_REALTIME && number != CLOCK_MONOTONIC && number != CLOCK_BOOTTIME)
    return ENOTSUP;
  if (time->tv_sec < 0 || time->tv_nsec < 0 || time->tv_nsec >= second) return EINVAL;
  uint64_t length =
      time->tv_sec < INT64_MAX / second ? time->tv_sec * second + time->tv_nsec : INT64_MAX;
  if (flags & TIMER_ABSTIME) {
    if (number != CLOCK_BOOTTIME) return sleep_on(number, true, length);
    const uint64_t now = read_clock(number);
    return sleep_on(CLOCK_MONOTONIC, false, length > now ? length - now : 0);
  }
  const uint64_t start = left != NULL ? read_clock(CLOCK_MONOTONIC) : 0;
  const int error = sleep_on(CLOCK_MONOTONIC, false, length);
  if (error == EINTR && left != NULL) {
    const uint64_t slept = read_clock(CLOCK_MONOTONIC) - start;
    length = length > slept ? length - slept : 0;
    *left = (struct timespec){length / second, length % second};
  }
  return error;
}
extern __typeof(clock_nanosleep) __clock_nanosleep __attribute__((alias("clock_nanosleep")));

int nanosleep(const struct timespec* time, struct timespec* left) {
  return posix_result(clock_nanosleep(CLOCK_MONOTONIC, 0, time, left));
}

int usleep(useconds_t microseconds) {
  return posix_result(sleep_on(CLOCK_MONOTONIC, false, microseconds * UINT64_C(1000)));
}

unsigned sleep(unsigned seconds) {
  struct timespec left = {seconds, 0};
  return nanosleep(&left, &left) == 0 ? 0 : left.tv_sec;
}

int pause(void) { return posix_result(sleep_on(CLOCK_MONOTONIC, false, INT64_MAX)); }
