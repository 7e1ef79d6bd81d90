// The idioms of courses and textbooks, and the later constructs that are supported. Nothing prints
// inside a region, so every region can be offloaded.
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

enum { count = 2000, bins = 16 };

static int values[count], sums[count];

static void by_thread_number(void) {
  double pi = 0;
#pragma omp parallel
  {
    double own = 0;
    for (int i = omp_get_thread_num(); i < count; i += omp_get_num_threads()) {
      own += 4 / (1 + pow((i + 0.5) / count, 2));
    }
#pragma omp atomic
    pi += own / count;
  }
  printf("pi %.6f\n", pi);
}

static void arrays(int rows, int columns) {
  double grid[rows][columns];
  int i, j, histogram[bins] = {0};
  double* totals = calloc(columns, sizeof *totals);
#pragma omp parallel for collapse(2) lastprivate(i, j)
  for (i = 0; i < rows; i++) {
    for (j = columns - 1; j >= 0; j--) grid[i][j] = i * 2 + j;
  }
#pragma omp parallel for reduction(+ : totals[ : columns], histogram) schedule(dynamic, 2)
  for (int row = 0; row < rows; row++) {
    for (int column = 0; column < columns; column++) {
      totals[column] += grid[row][column];
      histogram[(int)grid[row][column] % bins]++;
    }
  }
  printf("arrays %d %d %g %d\n", i, j, totals[columns - 1], histogram[3]);
  free(totals);
}

static void later_constructs(void) {
  int running = 0, most = 0, step = 3;
#pragma omp parallel loop
  for (int i = 0; i < count; i++) values[i] = i * 7919 % 1009;
#pragma omp parallel for reduction(inscan, + : running)
  for (int i = 0; i < count; i++) {
    running += values[i];
#pragma omp scan inclusive(running)
    sums[i] = running;
  }
#pragma omp parallel for simd linear(step : 2)
  for (int i = 0; i < count; i++) {
    sums[i] ^= step;
    step += 2;
  }
#pragma omp parallel for
  for (const int* sum = sums; sum != sums + count; sum++) {
#pragma omp atomic compare
    most = most < *sum ? *sum : most;
  }
  printf("later %d %d %d\n", sums[count / 2], step, most);
}

static void in_tasks(void) {
  long total = 0;
#pragma omp parallel
#pragma omp master
  for (int i = 0; i < 100; i++) {
#pragma omp task untied
    {
      char* text = malloc(100000);
      snprintf(text, 20, "%d", values[i]);
#pragma omp critical
      total += strtol(text, NULL, 8);
      free(text);
    }
  }
  printf("tasks %ld\n", total);
}

int main(void) {
  by_thread_number();
  arrays(9, 7);
  later_constructs();
  in_tasks();
}
