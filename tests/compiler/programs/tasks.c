// Tasks of every kind. The output does not depend on the team's size or the scheduler.
#include <omp.h>
#include <stdio.h>

static int fibonacci(int n) {
  if (n < 2) return n;
  int first, second;
#pragma omp task shared(first) untied
  first = fibonacci(n - 1);
#pragma omp task shared(second) if (n > 8) final(n < 5) mergeable
  second = fibonacci(n - 2);
#pragma omp taskwait
  return first + second;
}

// An untied task with locals that must outlive each point where it could move.
static int untied_parts(int n) {
  int result = 0;
#pragma omp task untied shared(result) if (n % 2)
  {
    int parts[41], scale = n;
    for (int i = 0; i < 4; i++) {
#pragma omp task untied shared(parts)
      parts[i] = i * scale;
#pragma omp taskyield
    }
#pragma omp taskwait
    for (int i = 0; i < 4; i++) result += parts[i];
  }
#pragma omp taskwait
  return result;
}

// Nobody waits for these but the barrier.
static void scatter(int depth, int* leaves) {
  if (depth == 0) {
#pragma omp atomic
    ++*leaves;
    return;
  }
  for (int i = 0; i < 3; i++) {
#pragma omp task
    scatter(depth - 1, leaves);
  }
}

static void copies_its_data(void) {
  long long sum = 0;
  struct {
    double weight;
    int cells[600];
  } data = {0.5, {0}};
#pragma omp parallel
#pragma omp single
  for (int i = 0; i < 2000; i++) {
    data.cells[599] = i;
#pragma omp task firstprivate(data)
#pragma omp atomic
    sum += (long long)(data.cells[599] * data.weight);
  }
  printf("copies %lld\n", sum);
}

int main(void) {
  printf("outside a region %d\n", fibonacci(10));
  int leaves = 0, parts = 0;
#pragma omp parallel
  {
#pragma omp single
    printf("inside %d\n", fibonacci(18));
#pragma omp single
    scatter(6, &leaves);
#pragma omp single
    {
      printf("leaves %d\n", leaves);
#pragma omp task final(1)
#pragma omp task
      printf("final %d\n", omp_in_final());
    }
  }
#pragma omp parallel for reduction(+ : parts)
  for (int i = 0; i < 30; i++) parts += untied_parts(i);
  printf("parts %d, final %d\n", parts, omp_in_final());
  copies_its_data();
}
