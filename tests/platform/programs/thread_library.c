// The C library under threads: their lives and attributes, and what they share or keep apart.
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <threads.h>
#include <unistd.h>

enum { thread_count = 4, rounds = 2000 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static pthread_key_t key;
static sem_t started;
static FILE* lines;
static int counter, destroyed;
static _Thread_local int own = 7;

static void* run(void* (*function)(void*), void* argument, const pthread_attr_t* attributes) {
  pthread_t thread;
  void* result = NULL;
  if (pthread_create(&thread, attributes, function, argument) != 0) abort();
  pthread_join(thread, &result);
  return result;
}

static void destroy(void* value) {
  __atomic_add_fetch(&destroyed, value != NULL, __ATOMIC_SEQ_CST);
}

static void* share(void* argument) {
  const int number = *(int*)argument;
  pthread_setspecific(key, argument);
  own += number;
  for (int i = 0; i < rounds; i++) {
    char* text = malloc(16 + i % 100);
    sprintf(text, "line %d\n", number);
    fputs(text, lines);
    free(text);
    pthread_mutex_lock(&mutex);
    counter++;
    pthread_mutex_unlock(&mutex);
  }
  errno = number;
  pthread_barrier_wait(&barrier);
  return errno == number && own == 7 + number ? pthread_getspecific(key) : NULL;
}

static void sharing(void) {
  char* text = NULL;
  size_t size = 0;
  lines = open_memstream(&text, &size);
  pthread_key_create(&key, destroy);
  pthread_barrier_init(&barrier, NULL, thread_count);
  own = 100;
  pthread_t threads[thread_count];
  int numbers[thread_count];
  for (int i = 0; i < thread_count; i++) {
    numbers[i] = i + 1;
    pthread_create(&threads[i], NULL, share, &numbers[i]);
  }
  int apart = 0;
  for (int i = 0; i < thread_count; i++) {
    void* result = NULL;
    pthread_join(threads[i], &result);
    apart += result == &numbers[i];
  }
  fclose(lines);
  int whole = 0;
  for (size_t at = 0; at < size; at += 7) whole += strncmp(text + at, "line ", 5) == 0;
  printf("counter %d, apart %d, destroyed %d, lines %d\n", counter, apart, destroyed, whole);
  free(text);
}

static void say(void* text) { puts(text); }

static void* leave(void* result) {
  pthread_cleanup_push(say, "second");
  pthread_cleanup_push(say, "first");
  pthread_exit(result);
  pthread_cleanup_pop(0);
  pthread_cleanup_pop(0);
}

static void* use_stack(void* size) {
  volatile char frame[*(size_t*)size];
  frame[0] = 1;
  return frame[0] ? size : NULL;
}

static void* post(void* unused) {
  sem_post(&started);
  return unused;
}

static int twice(void* number) { thrd_exit(2 * *(int*)number); }

static void lives(void) {
  puts(run(leave, "result", NULL));
  size_t size = 3 << 20;
  printf("stack %d", run(use_stack, &size, NULL) == &size);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 20 << 20);
  size = 19 << 20;
  printf(" %d", run(use_stack, &size, &attributes) == &size);
  static _Alignas(4096) char stack[1 << 18];
  pthread_attr_setstack(&attributes, stack, sizeof stack);
  size = 1 << 16;
  printf(" %d\n", run(use_stack, &size, &attributes) == &size);

  // Together these stacks are larger than the address space.
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_attr_setstacksize(&attributes, 32 << 20);
  for (int i = 0; i < 200; i++) {
    pthread_t thread;
    if (pthread_create(&thread, &attributes, post, NULL) != 0) abort();
    sem_wait(&started);
  }

  thrd_t thread;
  int number = 21;
  thrd_create(&thread, twice, &number);
  thrd_join(thread, &number);
  printf("C11 %d\n", number);
}

static void unlock(void* held) {
  printf("held %d\n", pthread_mutex_trylock(held) == EBUSY);
  pthread_mutex_unlock(held);
}

static void* block(void* way) {
  pthread_mutex_lock(&mutex);
  pthread_cleanup_push(unlock, &mutex);
  sem_t empty;
  sem_init(&empty, 0, 0);
  sem_post(&started);
  for (;;) {
    if (strcmp(way, "condition") == 0) pthread_cond_wait(&never, &mutex);
    if (strcmp(way, "semaphore") == 0) sem_wait(&empty);
    if (strcmp(way, "sleep") == 0) sleep(1000);
    if (strcmp(way, "test") == 0) pthread_testcancel();
  }
  pthread_cleanup_pop(0);
}

static void cancel(char* way) {
  pthread_t thread;
  pthread_create(&thread, NULL, block, way);
  sem_wait(&started);
  char name[16];
  pthread_setname_np(thread, way);
  pthread_getname_np(thread, name, sizeof name);
  if (pthread_cancel(thread) != 0) abort();
  void* result = NULL;
  pthread_join(thread, &result);
  printf("%s %d\n", name, result == PTHREAD_CANCELED);
}

static void* outlive(void* main_thread) {
  void* result = NULL;
  pthread_join(*(pthread_t*)main_thread, &result);
  puts(result);
  return NULL;
}

int main(void) {
  sem_init(&started, 0, 0);
  sharing();
  lives();
  cancel("condition");
  cancel("semaphore");
  cancel("sleep");
  cancel("test");

  cpu_set_t cores;
  sched_getaffinity(0, sizeof cores, &cores);
  printf("cores %d %d, priorities %d\n", CPU_COUNT(&cores) > 0,
         pthread_setaffinity_np(pthread_self(), sizeof cores, &cores),
         sched_get_priority_max(SCHED_FIFO));

  static pthread_t main_thread, last;
  main_thread = pthread_self();
  pthread_create(&last, NULL, outlive, &main_thread);
  pthread_exit("main has left");
}
