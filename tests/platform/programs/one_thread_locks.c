// Uses locks, keys and timed waits without starting a thread.
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <time.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static unsigned total;

static void start(void) { total = 1; }

unsigned add_locked(unsigned count) {
  pthread_once(&once, start);
  for (unsigned i = 0; i < count; i++) {
    pthread_rwlock_rdlock(&table_lock);
    pthread_mutex_lock(&mutex);
    total = total * 31 + i;
    pthread_mutex_unlock(&mutex);
    pthread_rwlock_unlock(&table_lock);
  }
  return total;
}

static struct timespec soon(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  time.tv_nsec += 5000000;
  time.tv_sec += time.tv_nsec / 1000000000;
  time.tv_nsec %= 1000000000;
  return time;
}

static int has_passed(clockid_t clock, struct timespec time) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec != time.tv_sec ? now.tv_sec > time.tv_sec : now.tv_nsec >= time.tv_nsec;
}

static void relock(int type) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_settype(&attributes, type);
  pthread_mutex_t typed;
  pthread_mutex_init(&typed, &attributes);
  pthread_mutex_lock(&typed);
  printf("%d ", pthread_mutex_lock(&typed) == EDEADLK);
  pthread_mutex_unlock(&typed);
  printf("%d\n", pthread_mutex_unlock(&typed) == EPERM);
}

int main(int argc, char** argv) {
  (void)argv;
  printf("%u\n", add_locked(10000 * argc));
  relock(PTHREAD_MUTEX_RECURSIVE);
  relock(PTHREAD_MUTEX_ERRORCHECK);

  pthread_condattr_t attributes;
  pthread_condattr_init(&attributes);
  pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
  pthread_cond_t condition;
  pthread_cond_init(&condition, &attributes);
  pthread_mutex_lock(&mutex);
  struct timespec limit = soon(CLOCK_MONOTONIC);
  printf("%d ", pthread_cond_timedwait(&condition, &mutex, &limit) == ETIMEDOUT);
  printf("%d %d\n", has_passed(CLOCK_MONOTONIC, limit), pthread_mutex_trylock(&mutex) == EBUSY);

  sem_t semaphore;
  sem_init(&semaphore, 0, 1);
  printf("%d ", sem_wait(&semaphore));
  limit = soon(CLOCK_REALTIME);
  printf("%d ", sem_timedwait(&semaphore, &limit) == -1 && errno == ETIMEDOUT);
  printf("%d\n", has_passed(CLOCK_REALTIME, limit));

  pthread_key_t key;
  pthread_key_create(&key, NULL);
  pthread_setspecific(key, &key);
  printf("%d ", pthread_getspecific(key) == &key);
  printf("%d\n", pthread_key_delete(key));
  if (argc > 1) pthread_mutex_lock(&mutex);
}
