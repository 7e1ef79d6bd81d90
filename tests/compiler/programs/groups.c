// OpenMP 4.5's tasks: `taskgroup`, `taskloop` and `depend`.
#include <stdio.h>

static unsigned churn(unsigned value) {
  for (int i = 0; i < 300; i++) value = value * 1664525u + 1013904223u;
  return value;
}

// No task waits for its children, so only the group does.
static void spread(unsigned* leaves, int first, int count) {
  if (count == 1) {
    leaves[first] = churn(first);
    return;
  }
#pragma omp task
  spread(leaves, first, count / 2);
#pragma omp task
  spread(leaves, first + count / 2, count - count / 2);
}

static unsigned sum_of_group(int count) {
  unsigned leaves[64] = {0};
#pragma omp taskgroup
  spread(leaves, 0, count);
  unsigned sum = 0;
  for (int i = 0; i < count; i++) sum += leaves[i];
  return sum;
}

static void groups(void) {
  unsigned sum = 0;
#pragma omp parallel
  {
    for (int i = 0; i < 40; i++) {
#pragma omp single nowait
#pragma omp task if (i % 3) final(i % 7 == 0) shared(sum)
      {
        const unsigned part = sum_of_group(20 + i);
#pragma omp atomic
        sum += part;
      }
    }
#pragma omp taskgroup
    {
#pragma omp barrier
    }
  }
  printf("groups %u\n", sum);
}

enum { side = 24 };

static void dependences(void) {
  static unsigned grid[side][side];
  unsigned chain = 1, readers[8], seen = 0;
#pragma omp parallel
#pragma omp single
  {
    for (int wave = 2; wave < 2 * side - 1; wave++) {
      for (int i = 1; i < side; i++) {
        const int j = wave - i;
        if (j < 1 || j >= side) continue;
#pragma omp task depend(in : grid[i - 1][j], grid[i][j - 1]) depend(out : grid[i][j]) if (i % 5)
        grid[i][j] = churn(grid[i - 1][j] + 3 * grid[i][j - 1] + i);
      }
    }
    for (int round = 0; round < 30; round++) {
      for (int i = 0; i < 8; i++) {
#pragma omp task depend(in : chain) depend(out : readers[i])
        readers[i] = churn(chain + i);
      }
#pragma omp task depend(inout : chain) depend(iterator(k = 0 : 8), in : readers[k])
      for (int i = 0; i < 8; i++) chain = chain * 31 + readers[i];
    }
#pragma omp taskwait depend(in : chain)
    seen = chain;
  }
  printf("dependences %u %u\n", grid[side - 1][side - 1], seen);
}

static void add_elsewhere(long* total, int amount) {
#pragma omp task in_reduction(+ : total[0 : 1])
  total[0] += amount;
}

static void loops(int count, unsigned none) {
  long sum = 0, orphans = 0;
  int last = 0, tasks = 0, strict_tasks = 0, counts[4] = {0}, most = 0, fresh = 1, squares[50];
#pragma omp parallel
#pragma omp single
  {
#pragma omp taskloop reduction(+ : sum, counts[0 : count / 25]) reduction(max : most) \
    lastprivate(last)
    for (int i = count; i > 0; i -= 3)
      sum += i, counts[i % 4]++, last = i, most = most > i ? most : i;
#pragma omp taskloop num_tasks(7) firstprivate(fresh) reduction(+ : tasks)
    for (int i = 0; i < count; i++) tasks += fresh, fresh = 0;
#pragma omp taskloop grainsize(strict : 30) firstprivate(fresh) reduction(+ : strict_tasks) if (0)
    for (int i = 0; i < count; i++) strict_tasks += fresh, fresh = 0;
#pragma omp taskloop grainsize(1) shared(sum)
    for (unsigned i = 0; i < none; i++) sum = 0;
#pragma omp taskloop simd collapse(2) nogroup grainsize(4)
    for (int i = 0; i < 10; i++) {
      for (int j = 0; j < 5; j++) squares[5 * i + j] = i * j;
    }
#pragma omp taskwait
#pragma omp taskgroup task_reduction(+ : orphans)
    for (int i = 0; i < count; i++) {
      add_elsewhere(&orphans, i);
#pragma omp task in_reduction(+ : orphans)
      {
        orphans++;
#pragma omp task in_reduction(+ : orphans)
        orphans += 2;
      }
    }
  }
  printf("loops %ld %d %d %d %d %d %d %ld\n", sum, counts[1], most, last, tasks, strict_tasks,
         squares[49], orphans);
}

int main(int argc, char** argv) {
  groups();
  dependences();
  loops(99 + argc, argc - 1);
}
