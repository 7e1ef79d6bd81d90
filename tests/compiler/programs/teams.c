// What the members of a team do together. Team sizes are fixed, so the output is too.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int own = 5;
static double own_row[3] = {1, 2, 3};
#pragma omp threadprivate(own, own_row)

static void say_where(const char* place) {
  printf("%s: %d threads, parallel %d, level %d, active %d, outer size %d\n", place,
         omp_get_num_threads(), omp_in_parallel(), omp_get_level(), omp_get_active_level(),
         omp_get_team_size(1));
}

static void nesting(int enabled) {
  say_where("outside");
#pragma omp parallel num_threads(3) if (enabled)
  {
#pragma omp master
    say_where("inside");
#pragma omp barrier
#pragma omp single
#pragma omp parallel num_threads(2)
    say_where("nested");
  }
#pragma omp parallel
#pragma omp single
  say_where("after the clause");
}

static void orphan(int* cells, int n) {
#pragma omp for nowait
  for (int i = 0; i < n; i++) cells[i]++;
#pragma omp barrier
}

static void work_sharing(void) {
  int cells[50] = {0}, singles = 0, last = 0, total = 0, agreed = 0;
  orphan(cells, 50);
#pragma omp parallel
  {
    for (int round = 0; round < 20; round++) {
      orphan(cells, 50);
#pragma omp single nowait
#pragma omp atomic
      singles++;
#pragma omp for schedule(dynamic) nowait
      for (int i = 0; i < 9; i++) {
#pragma omp atomic
        total += i;
      }
    }
#pragma omp barrier
#pragma omp sections lastprivate(last) reduction(+ : total)
    {
      last = 1, total += 1000;
#pragma omp section
      last = 2, total += 2000;
#pragma omp section
      last = 3;
    }
    int secret = 0;
#pragma omp single copyprivate(secret)
    secret = 42;
#pragma omp critical
    agreed += secret;
  }
#pragma omp parallel sections
  {
    cells[0] += 100;
#pragma omp section
    cells[49] += 200;
  }
  printf("%d %d %d %d %d %d\n", cells[0], cells[49], singles, last, total, agreed);
}

static void exclusion(void) {
  int named = 0, locked = 0, nested = 0, tickets = 0, bits = 0;
  unsigned char byte = 0;
  short half = 0;
  long long wide = 0;
  float single = 0;
  double real = 0, power = 1;
  long double widest = 0;
  omp_lock_t lock;
  omp_nest_lock_t nest;
  omp_init_lock(&lock);
  omp_init_nest_lock(&nest);
#pragma omp parallel reduction(+ : tickets)
  for (int i = 0; i < 500; i++) {
#pragma omp critical(name)
    named++;
    if (i % 2 == 0 || !omp_test_lock(&lock)) omp_set_lock(&lock);
    locked++;
    omp_unset_lock(&lock);
    omp_set_nest_lock(&nest);
    nested += omp_test_nest_lock(&nest);
    omp_unset_nest_lock(&nest);
    omp_unset_nest_lock(&nest);
#pragma omp atomic
    byte++;
#pragma omp atomic
    wide -= 1LL << 33;
#pragma omp atomic
    single += 0.5f;
#pragma omp atomic
    real -= 0.25;
#pragma omp atomic
    power *= i % 100 == 0 ? 2 : 1;
#pragma omp atomic
    bits |= 1 << i % 20;
#pragma omp atomic
    widest += 1;
    short ticket;
#pragma omp atomic capture
    ticket = half++;
    tickets += ticket;
  }
  omp_destroy_lock(&lock);
  omp_destroy_nest_lock(&nest);
  printf("%d %d %d %d %lld %g %g %g %x %.1Lf %d\n", named, locked, nested, byte, wide, single, real,
         power, bits, widest, tickets);
}

static void hand_over(void) {
  int ready = 0, message = 0;
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 1) {
    message = 99;
#pragma omp flush
#pragma omp atomic write
    ready = 1;
  } else {
    for (int seen = 0; !seen;) {
#pragma omp atomic read
      seen = ready;
    }
#pragma omp flush
    printf("message %d\n", message);
  }
}

static void thread_private(void) {
  int sum = 0;
#pragma omp parallel
  own += omp_get_thread_num();
#pragma omp parallel reduction(+ : sum)
  sum += own + (int)own_row[2];
  own_row[1] = 20;
#pragma omp parallel copyin(own_row) reduction(+ : sum)
  sum += 1000 * (int)own_row[1];
  printf("threadprivate %d %d\n", own, sum);
}

static void library(void) {
  int intact = 0;
#pragma omp parallel reduction(+ : intact)
  {
    const int mark = omp_get_thread_num() + 1;
    char* blocks[8] = {0};
    for (int i = 0; i < 3000; i++) {
      char** block = &blocks[i % 8];
      intact += *block != NULL && (*block)[0] == mark && (*block)[15] == mark;
      if (i % 3 == 0) free(*block), *block = NULL;
      *block = realloc(*block, 16 + i % 500);
      memset(*block, mark, 16);
    }
    for (int i = 0; i < 8; i++) free(blocks[i]);
    for (int i = 0; i < 10; i++) printf("every %s says %d\n", "member", 1234567);
  }
  printf("intact %d\n", intact);
}

int main(void) {
  omp_set_num_threads(4);
  printf("at most %d\n", omp_get_max_threads());
  nesting(1);
  work_sharing();
  exclusion();
  hand_over();
  thread_private();
  library();
#pragma omp parallel if (omp_get_wtime() < 0) num_threads(3)
  say_where("alone");
}
