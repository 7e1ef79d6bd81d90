// poll and select, and their forms that take a signal mask.
#include <poll.h>
#include <stdlib.h>
#include <sys/select.h>
#include <time.h>

#include "compiler/guest/host.h"

int __original_poll(struct pollfd* files, nfds_t count, int milliseconds);
/// Only a program that uses signals has this. Null ends the use of the mask.
__attribute__((weak)) void __ferry_mask_waits(const sigset_t* mask);

enum { per_second = 1000000000, per_millisecond = 1000000, per_microsecond = 1000 };

/// UINT64_MAX stands for ever.
static uint64_t nanoseconds_of(uint64_t seconds, uint64_t nanoseconds) {
  return seconds > UINT32_MAX ? UINT64_MAX : seconds * per_second + nanoseconds;
}

static int wait_for(struct pollfd* files, nfds_t count, uint64_t nanoseconds) {
  if (!__ferry_is_host()) {
    const uint64_t milliseconds =
        nanoseconds / per_millisecond + (nanoseconds % per_millisecond != 0);
    return __original_poll(files, count, milliseconds > INT32_MAX ? -1 : (int)milliseconds);
  }
  int ready = 0;
  const int error = REQUEST(poll_files, ADDRESS(files), count, nanoseconds, ADDRESS(&ready));
  return error == 0 ? ready : posix_result(error);
}

int poll(struct pollfd* files, nfds_t count, int milliseconds) {
  return wait_for(files, count,
                  milliseconds < 0 ? UINT64_MAX : (uint64_t)milliseconds * per_millisecond);
}

int ppoll(struct pollfd* files, nfds_t count, const struct timespec* limit, const sigset_t* mask) {
  if (limit != NULL && (limit->tv_sec < 0 || limit->tv_nsec < 0 || limit->tv_nsec >= per_second)) {
    return posix_result(EINVAL);
  }
  const bool masks = mask != NULL && __ferry_mask_waits != NULL;
  if (masks) __ferry_mask_waits(mask);
  const int ready =
      wait_for(files, count, limit ? nanoseconds_of(limit->tv_sec, limit->tv_nsec) : UINT64_MAX);
  if (masks) __ferry_mask_waits(NULL);
  return ready;
}

/// For each of select's three sets, what it asks of poll and what makes a member ready.
static const short asked[] = {POLLIN, POLLOUT, POLLPRI};
static const short answers[] = {POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR, POLLPRI};

/// Gives the number of entries, one for each member below `end`. An fd_set is a list.
static nfds_t list_members(int end, fd_set* const sets[3], struct pollfd* files) {
  nfds_t count = 0;
  // Other runtimes cannot wait for exceptional conditions.
  for (int i = 0; i < (__ferry_is_host() ? 3 : 2); ++i) {
    for (size_t j = 0; sets[i] != NULL && j < sets[i]->__nfds; ++j) {
      if (sets[i]->__fds[j] < end) files[count++] = (struct pollfd){sets[i]->__fds[j], asked[i], 0};
    }
  }
  return count;
}

static int set_of(const struct pollfd* file) {
  return file->events == POLLIN ? 0 : file->events == POLLOUT ? 1 : 2;
}

static struct timespec monotonic_time(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time;
}

/// What is left of `limit`, which began at `start`.
static struct timespec time_left(struct timespec limit, struct timespec start) {
  const struct timespec now = monotonic_time();
  const int64_t nanoseconds = (int64_t)limit.tv_nsec + start.tv_nsec - now.tv_nsec + per_second;
  const time_t seconds = limit.tv_sec - (now.tv_sec - start.tv_sec) - 1 + nanoseconds / per_second;
  return seconds < 0 ? (struct timespec){0} : (struct timespec){seconds, nanoseconds % per_second};
}

/// Polls until a member is ready for its own set. It leaves the time that is left in `limit`.
static int poll_members(struct pollfd* files, nfds_t count, struct timespec* limit,
                        const sigset_t* mask) {
  for (;;) {
    const struct timespec start = monotonic_time();
    const int found = ppoll(files, count, limit, mask);
    if (limit != NULL) *limit = time_left(*limit, start);
    if (found <= 0) return found;
    int ready = 0;
    for (struct pollfd* file = files; file < files + count; ++file) {
      if (file->revents & POLLNVAL) return posix_result(EBADF);
      const short answer = file->revents & answers[set_of(file)];
      // poll reports a hang-up or an error unasked, and would do so again at once.
      if (file->revents != 0 && answer == 0) file->fd = -1;
      file->revents = answer;
      ready += answer != 0;
    }
    if (ready != 0) return ready;
  }
}

static int select_among(int end, fd_set* const sets[3], struct timespec* limit,
                        const sigset_t* mask) {
  if (end < 0) return posix_result(EINVAL);
  size_t members = 0;
  for (int i = 0; i < 3; ++i) members += sets[i] != NULL ? sets[i]->__nfds : 0;
  if (members > 3 * FD_SETSIZE) return posix_result(EINVAL);
  struct pollfd files[members + 1];
  const nfds_t count = list_members(end, sets, files);
  const int ready = poll_members(files, count, limit, mask);
  if (ready < 0) return -1;
  for (int i = 0; i < 3; ++i) {
    if (sets[i] != NULL) FD_ZERO(sets[i]);
  }
  for (const struct pollfd* file = files; file < files + count; ++file) {
    if (file->revents != 0) FD_SET(file->fd, sets[set_of(file)]);
  }
  return ready;
}

int pselect(int end, fd_set* restrict readable, fd_set* restrict writable,
            fd_set* restrict exceptional, const struct timespec* restrict limit,
            const sigset_t* restrict mask) {
  struct timespec left = limit != NULL ? *limit : (struct timespec){0};
  return select_among(end, (fd_set*[]){readable, writable, exceptional}, limit ? &left : NULL,
                      mask);
}

/// As on Linux, `limit` is left with the time that was not slept.
int select(int end, fd_set* restrict readable, fd_set* restrict writable,
           fd_set* restrict exceptional, struct timeval* restrict limit) {
  fd_set* const sets[] = {readable, writable, exceptional};
  if (limit == NULL) return select_among(end, sets, NULL, NULL);
  if (limit->tv_sec < 0 || limit->tv_usec < 0) return posix_result(EINVAL);
  struct timespec left = {limit->tv_sec + limit->tv_usec / 1000000,
                          limit->tv_usec % 1000000 * per_microsecond};
  const int ready = select_among(end, sets, &left, NULL);
  *limit = (struct timeval){left.tv_sec, left.tv_nsec / per_microsecond};
  return ready;
}
