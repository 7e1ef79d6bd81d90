// Signals in a program with one thread. Without an argument it prints what gcc's build prints.
#define _GNU_SOURCE
#include <errno.h>
#include <poll.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define SHOW(fact) printf("%s: %d\n", #fact, (int)(fact))

static volatile sig_atomic_t runs, last, depth, deepest, code, value, own;
static atomic_int atomic_flag_of_handler;
static _Thread_local volatile int thread_own;
static sigjmp_buf escape;
static sem_t semaphore;
static int ends[2];
static _Alignas(512) struct {
  volatile sig_atomic_t ticks;
  unsigned cells[64];
} ledger;
static char alternate[1 << 16];

static void count(int number) { ++runs, last = number; }
static void count_plainly(void) { ++runs; }
static void set_flags(int number) { atomic_flag_of_handler = thread_own = number; }
static void jump(int number) { siglongjmp(escape, number); }
static void post(int number) { last = number, sem_post(&semaphore); }
static void feed(int number) { last = number, runs += write(ends[1], "x", 1); }
static void leave(int number) { exit(number); }
static void say(int number) { runs = write(1, "handled\n", 8) + number; }
static void note_stack(int number) {
  own = (size_t)((char*)&number - alternate) < sizeof alternate;
}

static void inform(int number, siginfo_t* info, void* context) {
  (void)context;
  last = info->si_signo == number ? number : -1;
  code = info->si_code;
  value = info->si_code == SI_QUEUE ? info->si_value.sival_int : 0;
  own = info->si_pid == getpid();
}

static void nest(int number) {
  if (++depth > deepest) deepest = depth;
  if (++runs == 1) raise(number);
  --depth;
}

/// It computes until another signal has come.
static void linger(int number) {
  last = number;
  setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {0, 1000}}, NULL);
  while (last == number) continue;
}

static void take_long(int number) {
  for (volatile int i = 0; i < 20000; ++i) continue;
  count(number);
}

static void handle(int number, void (*handler)(int), int flags) {
  sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
  runs = last = deepest = 0;
}

static void alarm_in(int microseconds, int interval) {
  setitimer(ITIMER_REAL, &(struct itimerval){{0, interval}, {0, microseconds}}, NULL);
}

static sigset_t only(int number) {
  sigset_t set;
  sigemptyset(&set);
  if (number != 0) sigaddset(&set, number);
  return set;
}

static void mask(int how, int number) {
  const sigset_t set = only(number);
  sigprocmask(how, &set, NULL);
}

static int is_blocked(int number) {
  sigset_t set;
  sigprocmask(SIG_BLOCK, NULL, &set);
  return sigismember(&set, number);
}

static void actions(void) {
  SHOW(signal(SIGUSR1, count) == SIG_DFL && signal(SIGUSR1, SIG_IGN) == count);
  SHOW(raise(SIGUSR1) == 0 && runs == 0 && signal(SIGUSR1, count) == SIG_IGN);
  SHOW(raise(SIGUSR1) == 0 && runs == 1 && kill(getpid(), SIGUSR1) == 0 && runs == 2);
  SHOW(signal(SIGKILL, count) == SIG_ERR && errno == EINVAL && raise(65) != 0);
  SHOW(raise(SIGWINCH) == 0 && kill(getpid(), 0) == 0);
  handle(SIGHUP, (void (*)(int))count_plainly, 0);
  SHOW(raise(SIGHUP) == 0 && runs == 1);
  handle(SIGUSR1, count, SA_RESETHAND);
  SHOW(raise(SIGUSR1) == 0 && runs == 1 && signal(SIGUSR1, count) == SIG_DFL);
  handle(SIGUSR1, nest, 0);
  SHOW(raise(SIGUSR1) == 0 && runs == 2 && deepest == 1);
  handle(SIGUSR1, nest, SA_NODEFER);
  SHOW(raise(SIGUSR1) == 0 && runs == 2 && deepest == 2);
  sigaction(SIGUSR2, &(struct sigaction){.sa_sigaction = inform, .sa_flags = SA_SIGINFO}, NULL);
  SHOW(kill(getpid(), SIGUSR2) == 0 && last == SIGUSR2 && code == SI_USER && own);
  SHOW(sigqueue(getpid(), SIGUSR2, (union sigval){42}) == 0 && code == SI_QUEUE && value == 42);
  sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL);
  handle(SIGUSR1, note_stack, 0);
  SHOW(raise(SIGUSR1) == 0 && !own);
  handle(SIGUSR1, note_stack, SA_ONSTACK);
  SHOW(raise(SIGUSR1) == 0 && own);
}

static void masks(void) {
  const sigset_t none = only(0), first = only(SIGUSR1), timer = only(SIGALRM);
  sigset_t pending;
  handle(SIGUSR1, count, 0);
  mask(SIG_BLOCK, SIGUSR1);
  SHOW(raise(SIGUSR1) + raise(SIGUSR1) == 0 && runs == 0);
  SHOW(sigpending(&pending) == 0 && sigismember(&pending, SIGUSR1));
  SHOW(sigsuspend(&none) == -1 && errno == EINTR && runs == 1 && is_blocked(SIGUSR1));
  raise(SIGUSR1);
  SHOW(ppoll(NULL, 0, NULL, &none) == -1 && errno == EINTR && runs == 2 && is_blocked(SIGUSR1));
  SHOW(sigtimedwait(&first, NULL, &(struct timespec){0, 1000}) == -1 && errno == EAGAIN);
  raise(SIGUSR1);
  SHOW(sigtimedwait(&first, NULL, &(struct timespec){0}) == SIGUSR1 && runs == 2);
  raise(SIGUSR1);
  mask(SIG_UNBLOCK, SIGUSR1);
  SHOW(runs == 3);
  int number = 0;
  mask(SIG_BLOCK, SIGALRM);
  alarm_in(2000, 0);
  SHOW(sigwait(&timer, &number) == 0 && number == SIGALRM);
  mask(SIG_UNBLOCK, SIGALRM);
}

static void waits(void) {
  char byte = 0;
  struct timespec left = {0};
  SHOW(pipe(ends) == 0 && sem_init(&semaphore, 0, 0) == 0);
  SHOW(alarm(1000) == 0 && alarm(0) > 900 && alarm(0) == 0);
  handle(SIGALRM, count, SA_RESTART);
  alarm_in(2000, 2000);
  SHOW(sleep(1000) > 900 && pause() == -1 && errno == EINTR);
  SHOW(nanosleep(&(struct timespec){1000, 0}, &left) == -1 && errno == EINTR && left.tv_sec > 900);
  SHOW(poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, -1) == -1 && errno == EINTR);
  handle(SIGALRM, count, 0);
  SHOW(read(ends[0], &byte, 1) == -1 && errno == EINTR);
  SHOW(sem_wait(&semaphore) == -1 && errno == EINTR);
  handle(SIGALRM, feed, SA_RESTART);
  SHOW(read(ends[0], &byte, 1) == 1 && byte == 'x');
  handle(SIGALRM, post, SA_RESTART);
  SHOW(sem_wait(&semaphore) == 0);
  alarm_in(0, 0);

  handle(SIGALRM, jump, 0);
  mask(SIG_BLOCK, SIGALRM);
  const sigset_t none = only(0);
  if (sigsetjmp(escape, 1) == 0) alarm_in(2000, 0), sigsuspend(&none), puts("no jump");
  mask(SIG_UNBLOCK, SIGALRM);
  if (sigsetjmp(escape, 1) == 0) raise(SIGALRM), puts("no jump");
  SHOW(is_blocked(SIGALRM));
  if (sigsetjmp(escape, 0) == 0) raise(SIGALRM), puts("no jump");
  SHOW(is_blocked(SIGALRM));
  mask(SIG_UNBLOCK, SIGALRM);

  handle(SIGPIPE, count, 0);
  close(ends[0]);
  SHOW(write(ends[1], "x", 1) == -1 && errno == EPIPE && last == SIGPIPE);
  handle(SIGPIPE, SIG_IGN, 0);
  SHOW(write(ends[1], "x", 1) == -1 && errno == EPIPE);
}

__attribute__((noinline)) static int has_run(void) { return runs; }

static void computations(void) {
  handle(SIGALRM, count, 0);
  alarm_in(2000, 0);
  while (!runs) continue;
  runs = 0, alarm_in(2000, 0);
  while (!has_run()) continue;
  static char* volatile block;
  block = malloc(1 << 22);
  runs = 0, alarm_in(2000, 0);
  for (char* bytes = block; !runs;) memset(bytes, last, (1 << 22) - last);
  handle(SIGALRM, set_flags, 0);
  alarm_in(2000, 0);
  while (!atomic_flag_of_handler) continue;
  SHOW(thread_own == SIGALRM);
  handle(SIGPROF, count, 0);
  handle(SIGALRM, linger, 0);
  alarm_in(2000, 0);
  while (!runs) continue;
  SHOW(last == SIGPROF);
}

/// It takes many periods of a timer whose handler takes longer than one.
__attribute__((noinline)) unsigned churn(unsigned rounds) {
  unsigned state = 1;
  for (unsigned done = 0; done < rounds || runs < 20; ++done) state = state * 1664525 + 1013904223;
  return state;
}

/// On a server it would never end.
__attribute__((noinline)) void spin(volatile int* cell) {
  while (!runs) ++*cell;
}

__attribute__((noinline)) unsigned total(unsigned count) {
  unsigned sum = runs;
  for (unsigned i = 0; i < count; ++i) sum += i % 7;
  return sum;
}

/// Its cells share a page with what the handler writes.
__attribute__((noinline)) void add_to_cells(unsigned rounds) {
  for (unsigned i = 0; i < rounds; ++i) ledger.cells[i % 64] += i;
}

static void tally(int number) { ledger.ticks += write(ends[1], &number, 1); }

/// Each run of the handler is also counted in a pipe, which nothing can roll back.
static void count_ticks_among_calls(unsigned rounds) {
  static char bytes[1 << 16];
  pipe(ends);
  add_to_cells(rounds);
  handle(SIGALRM, tally, SA_RESTART);
  alarm_in(3000, 3000);
  unsigned calls = 1;
  for (; calls < 200 || ledger.ticks < 100; ++calls) add_to_cells(rounds);
  mask(SIG_BLOCK, SIGALRM);
  SHOW(read(ends[0], bytes, sizeof bytes) == ledger.ticks);
  SHOW(ledger.cells[0] == calls * 32 * (rounds / 64) * (rounds / 64 - 1));
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  static volatile int cell;
  setvbuf(stdout, NULL, _IOLBF, 0);
  if (*mode == 0) {
    actions(), masks(), waits(), computations();
  } else if (strcmp(mode, "progress") == 0) {
    handle(SIGALRM, take_long, 0);
    alarm_in(1, 1);
    cell = churn(1000000 + argc);
  } else if (strcmp(mode, "offloaded") == 0) {
    printf("%u\n", total(7000 * argc));
    handle(SIGALRM, count, 0);
    alarm_in(300000, 0);
    spin(&cell);
    printf("%u\n", total(7000 * argc));
  } else if (strcmp(mode, "ticks") == 0) {
    count_ticks_among_calls(argc << 15);
  } else if (strcmp(mode, "alarm") == 0) {
    alarm_in(2000, 0);
    spin(&cell);
  } else if (strcmp(mode, "exit") == 0 || strcmp(mode, "jump") == 0) {
    handle(SIGALRM, *mode == 'e' ? leave : jump, 0);
    if (sigsetjmp(escape, 1) == 0) alarm_in(200000, 0), spin(&cell);
  } else if (strcmp(mode, "abort") == 0) {
    handle(SIGABRT, say, 0);
    abort();
  } else {
    // It answers that signal twice, once at work and once asleep, and then takes the default
    // action.
    handle(atoi(mode), count, 0);
    puts("ready");
    spin(&cell);
    printf("%d\n", last);
    while (runs == 1) usleep(1000);
    const int number = last;
    handle(number, SIG_DFL, 0);
    printf("%d\n", number);
    pause();
  }
  return 0;
}
