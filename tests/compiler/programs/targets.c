// Code that was written for a GPU's OpenMP, and the rest of 4.5.
#include <omp.h>
#include <stdio.h>

enum { size = 1000 };
static float x[size], y[size];

#pragma omp declare target
static float twice(float value) { return 2 * value; }
#pragma omp end declare target

static void loops(float* in, float* out, int count, double scale) {
  double sum = 0;
  int last = 0, untouched = 5;
#pragma omp target data map(to : in[0 : count]) map(tofrom : out[0 : count])
  {
#pragma omp target teams distribute parallel for simd schedule(static, 1) dist_schedule(static, 64)
    for (int i = 0; i < count; i++) in[i] = i;
#pragma omp target teams distribute num_teams(8) lastprivate(last) map(tofrom : last)
    for (int i = 0; i < count; i++) out[i] = twice(in[i]), last = i;
#pragma omp target update from(out[0 : count])
#pragma omp target teams map(tofrom : sum) reduction(+ : sum)
#pragma omp distribute parallel for collapse(2) reduction(+ : sum)
    for (int i = 0; i < count / 10; i++) {
      for (int j = 0; j < 10; j++) sum += scale * out[10 * i + j];
    }
  }
#pragma omp target nowait depend(out : out[0]) map(out[0 : 1])
  out[0] = ++untouched;
#pragma omp taskwait
  printf("loops %.1f %d %d %.0f\n", sum, last, untouched, out[0]);
}

static void questions(void) {
  int too_many = 0, by_team[64] = {0}, total = 0;
#pragma omp target teams distribute parallel for thread_limit(2) reduction(+ : too_many)
  for (int i = 0; i < 100; i++) too_many += omp_get_num_threads() > 2;
#pragma omp target teams distribute num_teams(4)
  for (int i = 0; i < 10000; i++) by_team[omp_get_team_num()]++;
  for (int team = 0; team < 64; team++) total += by_team[team];
  printf("questions %d %d %d %d\n", too_many, total, omp_get_num_devices(),
         omp_get_thread_limit() > 2);
}

static void memory(void) {
  const int host = omp_get_initial_device();
  int* block = omp_target_alloc(6 * sizeof(int), host);
  int table[3][4] = {{1, 2, 3, 4}, {5, 6, 7, 8}, {9, 10, 11, 12}}, copy[6];
  const size_t volume[] = {2, 3}, origin[] = {0, 0}, corner[] = {1, 1}, whole[] = {3, 4};
  omp_target_memcpy_rect(block, table, sizeof(int), 2, volume, origin, corner, volume, whole, host,
                         host);
  omp_target_memcpy(copy, block, sizeof copy, 0, 0, host, host);
  omp_target_free(block, host);
  printf("memory %d %d %d\n", copy[0], copy[3], copy[5]);
}

static void order_and_cancellation(int count) {
  static unsigned grid[20][20];
  int i, j, visited = 0;
#pragma omp parallel for ordered(2)
  for (i = 1; i < count; i++) {
    for (j = 1; j < count; j++) {
#pragma omp ordered depend(sink : i - 1, j) depend(sink : i, j - 1)
      grid[i][j] = 3 * grid[i - 1][j] + grid[i][j - 1] + 1;
#pragma omp ordered depend(source)
    }
  }
#pragma omp parallel
  {
#pragma omp for reduction(+ : visited)
    for (int k = 0; k < count; k++) {
      visited++;
#pragma omp cancel for if (k == 3)
    }
#pragma omp cancellation point parallel
#pragma omp barrier
#pragma omp cancel parallel
  }
  printf("order %u %d %d\n", grid[19][19], visited, omp_get_cancellation());
}

int main(int argc, char** argv) {
  loops(x, y, size - 1 + argc, 0.5);
  questions();
  memory();
  order_and_cancellation(19 + argc);
}
