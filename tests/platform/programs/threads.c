// POSIX threads, beside OpenMP and signals. Without an argument it prints what gcc's build prints.
#define _GNU_SOURCE
#include <errno.h>
#include <omp.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#define SHOW(fact) printf("%s: %d\n", #fact, (int)(fact))
#define THREAD(name) __attribute__((noinline)) static void* name(void* argument)

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t started, released;
static omp_nest_lock_t nest_lock;
static _Thread_local int own = 3;
static _Thread_local volatile sig_atomic_t handled;
static volatile sig_atomic_t anywhere;
static sigset_t blocked;
static atomic_int counter;
static int sum, cleanups, ends[2];
static unsigned table[1 << 16];

static pthread_t start(void* (*function)(void*), intptr_t argument) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, function, (void*)argument) != 0) abort();
  return thread;
}

static intptr_t join(pthread_t thread) {
  void* result = NULL;
  pthread_join(thread, &result);
  return (intptr_t)result;
}

THREAD(meet) {
  own += (intptr_t)argument;
  pthread_barrier_wait(&barrier);
  pthread_mutex_lock(&mutex);
  sum += own;
  pthread_mutex_unlock(&mutex);
  ++counter;
  return argument;
}

static void many(void) {
  enum { count = 200 };
  pthread_t threads[count];
  intptr_t results = 0;
  pthread_barrier_init(&barrier, NULL, count);
  for (int i = 0; i < count; ++i) threads[i] = start(meet, i);
  for (int i = 0; i < count; ++i) results += join(threads[i]);
  printf("%d %d %d %d\n", sum, counter, (int)results, own);
}

/// Gives the team's size, or -1 if two of its threads share a variable.
THREAD(lead_teams) {
  int size = 0, wrong = 0;
  own = -5;
  for (intptr_t round = 0; round < (intptr_t)argument; ++round) {
    int total = 0;
#pragma omp parallel num_threads(3) reduction(+ : total, wrong)
    {
      own = omp_get_thread_num();
#pragma omp barrier
      wrong += own != omp_get_thread_num();
#pragma omp for
      for (int i = 0; i < 100; ++i) total += i;
#pragma omp master
      size = omp_get_num_threads();
    }
    wrong += total != 4950 || own != 0;
  }
  return (void*)(intptr_t)(wrong != 0 ? -1 : size);
}

THREAD(try_nest_lock) {
  omp_set_num_threads(7);
  return (char*)argument + omp_test_nest_lock(&nest_lock);
}

static void teams(void) {
  SHOW(join(start(lead_teams, 2)));
  const pthread_t first = start(lead_teams, 20), second = start(lead_teams, 20);
  SHOW(lead_teams((void*)20) != (void*)-1 && join(first) > 0 && join(second) > 0);
  omp_init_nest_lock(&nest_lock);
  omp_set_nest_lock(&nest_lock);
  omp_set_num_threads(2);
  SHOW(join(start(try_nest_lock, 0)));
  SHOW(omp_get_max_threads());
}

static void clean_up(void* locked) {
  ++cleanups;
  if (locked != NULL) pthread_mutex_unlock(locked);
}

enum { in_sleep, in_read, in_condition, in_semaphore, in_getchar, in_loop };

THREAD(wait_forever) {
  const intptr_t way = (intptr_t)argument;
  char byte;
  if (way == in_condition) pthread_mutex_lock(&mutex);
  pthread_cleanup_push(clean_up, way == in_condition ? &mutex : NULL);
  for (sem_post(&started); way != in_read || read(ends[0], &byte, 1) != 0;) {
    if (way == in_sleep) sleep(1000);
    if (way == in_condition) pthread_cond_wait(&never, &mutex);
    if (way == in_semaphore) sem_wait(&released);
    if (way == in_getchar) getchar();
  }
  pthread_cleanup_pop(0);
  return NULL;
}

static pthread_t start_waiting(int way) {
  const pthread_t thread = start(wait_forever, way);
  while (sem_wait(&started) != 0) continue;
  usleep(2000);
  return thread;
}

static void note(int number) { anywhere = handled = number; }
static void leave(int number) { exit(number); }

THREAD(compute_until_signal) {
  sem_post(&started);
  while (!handled) continue;
  return (char*)argument + handled;
}

THREAD(take_signal) {
  int number = 0;
  sigwait(argument, &number);
  return (void*)(intptr_t)number;
}

static void signals(void) {
  for (int way = in_sleep; way < in_loop; ++way) {
    const pthread_t thread = start_waiting(way);
    SHOW(pthread_cancel(thread) == 0 && join(thread) == (intptr_t)PTHREAD_CANCELED);
  }
  SHOW(cleanups);

  signal(SIGUSR1, note);
  pthread_t thread = start(compute_until_signal, 0);
  sem_wait(&started);
  SHOW(pthread_kill(thread, SIGUSR1) == 0 && join(thread) == SIGUSR1 && !handled);

  thread = start(take_signal, (intptr_t)&blocked);
  SHOW(kill(getpid(), SIGTERM) == 0 && join(thread) == SIGTERM);

  // The first thread waits at a barrier for the others, which wait for the handler.
  anywhere = 0;
  signal(SIGALRM, note);
  ualarm(5000, 0);
#pragma omp parallel num_threads(2)
  while (omp_get_thread_num() != 0 && !anywhere) continue;
  SHOW(anywhere == SIGALRM);
}

__attribute__((noinline)) unsigned digest(unsigned count) {
  unsigned result = 0;
  for (unsigned i = 0; i < count; ++i) result = result * 31 + table[i];
  return result;
}

THREAD(fill_table) {
  sem_wait(&released);
  for (unsigned i = 0; i < 1 << 16; ++i) table[i] += i * (uintptr_t)argument;
  return NULL;
}

/// Each round has one call while a thread lives, and one just after it has been joined.
static void offloads(unsigned count) {
  unsigned result = digest(count);
  for (int round = 1; round <= 10; ++round) {
    const pthread_t thread = start(fill_table, round);
    result ^= digest(count - round);
    sem_post(&released);
    join(thread);
    result += digest(count);
  }
  printf("%u\n", result);
}

THREAD(recurse) {
  volatile char frame[1000] = {0};
  if (frame[(uintptr_t)argument % 1000] != 0) return NULL;
  return (char*)recurse((char*)argument + 1) + frame[1];
}

THREAD(crash_in_region) {
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 1) *(volatile int*)argument = 1;
  return NULL;
}

THREAD(exit_with) { exit((intptr_t)argument); }

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &blocked, NULL);
  sem_init(&started, 0, 0);
  sem_init(&released, 0, 0);
  if (pipe(ends) != 0 || dup2(ends[0], 0) != 0) return 1;
  if (strcmp(mode, "offloads") == 0) return offloads(argc << 15), 0;
  if (*mode == 0) many(), teams(), signals();
  for (int way = in_sleep; way <= in_loop; ++way) start_waiting(way);
  printf("they wait\n");
  if (strcmp(mode, "overflow") == 0) join(start(recurse, 0));
  if (strcmp(mode, "region") == 0) start(crash_in_region, 0), pause();
  if (strcmp(mode, "exit") == 0) join(start(exit_with, 5));
  if (strcmp(mode, "handler") == 0) signal(SIGALRM, leave), ualarm(5000, 0);
  if (*mode != 0) wait_forever((void*)in_condition);
  return 0;
}
