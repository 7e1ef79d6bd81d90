// The source of state.o: errno, a thread-local variable, and what wasi-libc emulated.
#include <errno.h>
#include <omp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static _Thread_local int calls = 100;

/// The threads whose errno and variable were their own.
int count_apart(int threads) {
  int apart = 0;
#pragma omp parallel num_threads(threads) reduction(+ : apart)
  {
    const int is_odd = omp_get_thread_num() % 2;
    errno = 0;
    calls += omp_get_thread_num();
    const long number = strtol(is_odd ? "99999999999" : "9", NULL, 10);
#pragma omp barrier
    apart = number > 0 && errno == (is_odd ? ERANGE : 0) && calls == 100 + omp_get_thread_num();
  }
  return apart;
}

static volatile sig_atomic_t signals;
static void count_signal(int number) { signals += number == SIGINT; }

/// The functions that work.
int count_emulated(void) {
  signal(SIGINT, count_signal);
  raise(SIGINT);
  signal(SIGINT, SIG_IGN);
  raise(SIGINT);
  char* page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  struct timespec now;
  return signals + (page != MAP_FAILED && munmap(page, 4096) == 0) + (clock() != -1) +
         (getpid() > 0) + (clock_gettime(CLOCK_MONOTONIC, &now) == 0);
}
