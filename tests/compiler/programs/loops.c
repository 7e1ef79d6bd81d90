// Every schedule and clause of `parallel for`. The output does not depend on the team's size.
#include <limits.h>
#include <omp.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define PRAGMA(text) _Pragma(#text)

enum { MOST = 1000 };
static int visits[MOST];

static void report(const char* name, int count, int last, long long sum) {
  int wrong = 0;
  for (int i = 0; i < MOST; i++) wrong += visits[i] != (i < count);
  printf("%s of %d: %d wrong, last %d, sum %lld\n", name, count, wrong, count ? last : -1, sum);
  memset(visits, 0, sizeof visits);
}

// As one directive, and as a loop that a team with other work shares.
#define TRY_SCHEDULE(...)                                                               \
  do {                                                                                  \
    int last = -1, members = 0;                                                         \
    long long sum = 7;                                                                  \
    PRAGMA(omp parallel for schedule(__VA_ARGS__) lastprivate(last) reduction(+ : sum)) \
    for (int i = 0; i < count; i++) visits[i]++, last = 3 * i, sum += i;                \
    report(#__VA_ARGS__, count, last, sum);                                             \
    PRAGMA(omp parallel reduction(+ : members)) {                                       \
      members++;                                                                        \
      PRAGMA(omp for schedule(__VA_ARGS__) lastprivate(last) reduction(+ : sum))        \
      for (int i = 0; i < count; i++) visits[i]++, last = 5 * i, sum += i;              \
    }                                                                                   \
    report("shared " #__VA_ARGS__, count, last, sum + (members == 0));                  \
  } while (0)

static void schedules(int count, int chunk) {
  TRY_SCHEDULE(static);
  TRY_SCHEDULE(static, chunk);
  TRY_SCHEDULE(dynamic);
  TRY_SCHEDULE(dynamic, chunk);
  TRY_SCHEDULE(guided, chunk);
  TRY_SCHEDULE(auto);
  omp_set_schedule(omp_sched_guided, chunk);
  TRY_SCHEDULE(runtime);
}

static void counters(int n) {
  long long sum = 0;
  int i = 0;
#pragma omp parallel for reduction(+ : sum) lastprivate(i)
  for (i = n; i > -n; i -= 7) sum += i * i;
  printf("downwards %lld, ends at %d\n", sum, i);
#pragma omp parallel for reduction(+ : sum) schedule(dynamic, 3)
  for (uint64_t k = UINT64_MAX - n; k < UINT64_MAX - 1; k++) sum += k % 1000;
#pragma omp parallel for reduction(+ : sum) schedule(static, 5)
  for (unsigned k = UINT_MAX - n; k < UINT_MAX - 1; k++) sum += k % 1000;
#pragma omp parallel for reduction(+ : sum)
  for (int k = INT_MAX - n; k < INT_MAX; k++) sum += k % 1000;
#pragma omp parallel for
  for (int* p = visits; p < visits + n; p++) ++*p;
  report("wide counters and pointers", n, 0, sum);
}

static void collapsed(int rows, int columns) {
  int i = -1, j = -1, k = -1;
  long long sum = 0;
#pragma omp parallel for collapse(2) reduction(+ : sum) lastprivate(i, j)
  for (i = 0; i < rows; i++) {
    for (j = 0; j < columns; j++) visits[i * columns + j]++, sum += i * 1000 + j;
  }
  report("collapse(2)", rows * columns, i * 1000 + j, sum);
#pragma omp parallel for collapse(3) reduction(+ : sum) schedule(dynamic, 5)
  for (i = rows; i > 0; i -= 2) {
    for (j = 3; j <= columns; j += 3) {
      for (k = -2; k < 3; k++) sum += i * 10000 + j * 100 + k * k;
    }
  }
  printf("collapse(3) %lld\n", sum);
#pragma omp parallel
  {
#pragma omp for collapse(2) schedule(static, 7) reduction(+ : sum)
    for (size_t row = 0; row < (size_t)rows; row++) {
      for (unsigned column = 0; column < (unsigned)columns; column++) {
        if (++visits[row * columns + column] && column % 4 == 1) continue;
        sum += row * column;
      }
    }
#pragma omp for collapse(2) reduction(+ : sum)
    for (int a = 0; a < 9; a++) {
      for (int b = a; b < 11; b++) sum += a * 100 + b;
    }
#pragma omp for collapse(2) ordered schedule(dynamic, 4)
    for (int a = 0; a < 5; a++) {
      for (int b = 0; b < 3; b++) {
#pragma omp ordered
        sum = sum * 3 % 1000003 + a * b;
      }
    }
  }
  report("shared collapse", rows * columns, 0, sum);
}

static void reductions(int n) {
  int all = 1, any = 0, low = 1 << 30, difference = 5, histogram[300] = {1}, part[6] = {0};
  unsigned both = ~0u, either = 0, parity = 0;
  unsigned char small = 3;
  float high = -1;
  double product = 3;
#pragma omp parallel for reduction(&& : all) reduction(|| : any) reduction(min : low)     \
    reduction(max : high) reduction(& : both) reduction(| : either) reduction(^ : parity) \
    reduction(* : product) reduction(- : difference) reduction(+ : small, histogram, part[2 : 3])
  for (int i = 1; i < n; i++) {
    all = all && i > 0, any = any || i == 77;
    low = i % 91 + 4 < low ? i % 91 + 4 : low;
    high = i * 0.5f > high ? i * 0.5f : high;
    both &= i | 0x100, either |= i, parity ^= i * i;
    product *= i % 50 == 0 ? 2 : 1;
    difference -= i, small += i, histogram[i % 7]++, part[2 + i % 3]++;
  }
  printf("%d %d %d %g %x %x %x %g %d %d %d %d\n", all, any, low, high, both, either, parity,
         product, difference, small, histogram[0], part[4]);
  _Complex double wave = 1;
#pragma omp parallel for reduction(+ : wave) reduction(+ : part[ : n / 100])
  for (int i = 0; i < n; i++) wave += i, part[i % (n / 100)]++;
  printf("complex %g, section %d\n", __real__ wave, part[1]);
}

// Each thread keeps its copy from one of its chunks to the next.
static void first_private(int n) {
  int seen = 0, table[3] = {4, 5, 6}, most = 0, both = 9;
  double scale = 1.5;
#pragma omp parallel for firstprivate(seen, table, scale) reduction(max : most) \
    schedule(static, 2) num_threads(2)
  for (int i = 0; i < n; i++) most = ++seen + (int)(table[0] * scale);
#pragma omp parallel for firstprivate(both) lastprivate(both)
  for (int i = 0; i < n; i++) both += i == n - 1;
  printf("firstprivate %d %d %d\n", seen, most, both);
}

static void in_order(int n) {
  unsigned hash = 0;
#pragma omp parallel for ordered schedule(dynamic, 2)
  for (int i = 0; i < n; i++) {
    if (i % 3 == 0) continue;
#pragma omp ordered
    hash = hash * 31 + i;
  }
#pragma omp parallel for ordered
  for (int i = 0; i < n; i++) {
#pragma omp ordered
    hash = hash * 33 + i;
  }
  printf("ordered %u\n", hash);
}

static void variable_length(int rows, int columns) {
  int grid[rows][columns], row[columns], sum = 0;
#pragma omp parallel for private(row) if (rows > 5)
  for (int i = 0; i < rows; i++) {
    for (int j = 0; j < columns; j++) row[j] = i + j;
    for (int j = 0; j < columns; j++) grid[i][j] = row[columns - 1 - j];
  }
#pragma omp parallel
#pragma omp for reduction(+ : sum)
  for (int i = 0; i < rows; i++) sum += grid[i][i % columns];
  printf("variable length %d\n", sum);
}

int main(void) {
  const int counts[] = {0, 1, 2, 37, MOST};
  for (int i = 0; i < 5; i++) schedules(counts[i], i == 3 ? 100 : 3);
  counters(500);
  collapsed(31, 17);
  collapsed(40, 1);
  reductions(400);
  first_private(40);
  in_order(50);
  variable_length(20, 7);
  variable_length(3, 7);
}
