// Regions that can observe their team, in functions named held_*, and others that cannot.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

enum { count = 60 };
static int cells[count];
static int gain;
#pragma omp threadprivate(gain)
static _Thread_local int calls;

static int digest(void) {
  int sum = 0;
  for (int i = 0; i < count; ++i) sum += (i + 1) * cells[i];
  return sum;
}

static int held_size(void) {
  int size = 0;
#pragma omp parallel
#pragma omp single
  size = omp_get_num_threads();
  return size;
}

static int held_numbers(void) {
#pragma omp parallel for
  for (int i = 0; i < count; ++i) cells[i] = omp_get_thread_num();
  return digest();
}

static int own_number(void) { return omp_get_ancestor_thread_num(1); }
static int (*volatile ask)(void) = own_number;

static int held_through_a_pointer(void) {
#pragma omp parallel for
  for (int i = 0; i < count; ++i) cells[i] = ask();
  return digest();
}

static int held_in_a_task(void) {
  int size = 0;
#pragma omp parallel
#pragma omp single
#pragma omp task
  size = omp_get_team_size(1);
  return size;
}

static int held_activity(void) {
  int active = 0;
#pragma omp parallel for reduction(+ : active)
  for (int i = 0; i < count; ++i) active += omp_in_parallel();
  return active;
}

/// The test keeps this region on the device.
static void set_gain(void) {
#pragma omp parallel
  gain = 2;
}

static int held_threadprivate(void) {
  int total = 0;
#pragma omp parallel for reduction(+ : total)
  for (int i = 0; i < count; ++i) total += gain * i;
  return total;
}

static int held_thread_local(void) {
#pragma omp parallel for
  for (int i = 0; i < count; ++i) cells[i] = ++calls;
  return digest();
}

static int held_atomic_count(void) {
  int members = 0;
#pragma omp parallel
#pragma omp atomic
  ++members;
  return members;
}

static int held_reduced_count(void) {
  int members = 0;
#pragma omp parallel reduction(+ : members)
  members = 1;
  return members;
}

static int held_after_a_loop(void) {
  int members = 0;
#pragma omp parallel
  {
#pragma omp for
    for (int i = 0; i < count; ++i) cells[i] = i;
#pragma omp critical
    ++members;
  }
  return members;
}

static int held_firstprivate(void) {
  int seed = 1;
#pragma omp parallel for firstprivate(seed)
  for (int i = 0; i < count; ++i) cells[i] = seed++;
  return digest();
}

static void number_cells(int* next) {
#pragma omp for
  for (int i = 0; i < count; ++i) cells[i] = ++*next;
}

static int held_state_in_a_callee(void) {
#pragma omp parallel
  {
    int next = 0;
    number_cells(&next);
  }
  return digest();
}

static int held_state_on_the_heap(void) {
#pragma omp parallel
  {
    int* next = calloc(1, sizeof *next);
#pragma omp for
    for (int i = 0; i < count; ++i) cells[i] = ++*next;
    free(next);
  }
  return digest();
}

static int held_nested(void) {
  int members = 0;
#pragma omp parallel for reduction(+ : members)
  for (int i = 0; i < count; ++i) {
#pragma omp parallel num_threads(2) reduction(+ : members)
    ++members;
  }
  return members;
}

static int free_processors(void) {
#pragma omp parallel for
  for (int i = 0; i < count; ++i) cells[i] = 100 * omp_get_num_procs() + omp_get_max_threads();
  return cells[count - 1];
}

static int free_allocating(void) {
#pragma omp parallel for
  for (int i = 0; i < count; ++i) {
    int* volatile block = malloc(sizeof(int));
    cells[i] = *block = i;
    free(block);
  }
  return digest();
}

static void double_cells(void) {
#pragma omp for schedule(dynamic)
  for (int i = 0; i < count; ++i) cells[i] *= 2;
}

static int free_steps(void) {
  int total = 0;
  int last = 0;
#pragma omp parallel reduction(+ : total)
  {
    int* scratch = malloc(sizeof *scratch);
    for (int step = 0; step < 3; ++step) {
#pragma omp for lastprivate(last)
      for (int i = 0; i < count; ++i) {
        *scratch = cells[i] + step;
        total += last = cells[i] = *scratch;
      }
      double_cells();
#pragma omp master
      ++cells[0];
#pragma omp barrier
    }
    free(scratch);
  }
  return total + last;
}

static int free_sections(void) {
#pragma omp parallel sections
  {
    cells[1] = 5;
#pragma omp section
    cells[2] = 7;
  }
  return digest();
}

static int free_ordered(void) {
  int hash = 0;
#pragma omp parallel for ordered collapse(2)
  for (int i = 0; i < 6; ++i) {
    for (int j = 0; j < 5; ++j) {
#pragma omp ordered
      hash = (hash * 3 + i + j) % 1001;
    }
  }
  return hash;
}

static int free_array_section(int size) {
  int* bins = cells;
#pragma omp parallel for reduction(+ : bins[ : size])
  for (int i = 0; i < 500; ++i) ++bins[i % size];
  return digest();
}

static int fibonacci(int n) {
  if (n < 2) return n;
  int first = 0;
#pragma omp task shared(first)
  first = fibonacci(n - 1);
  const int second = fibonacci(n - 2);
#pragma omp taskwait
  return first + second;
}

static int free_tasks(int n) {
  int result = 0;
#pragma omp parallel
#pragma omp single
  result = fibonacci(n);
  return result;
}

/// OpenMP leaves the order of this sum open. The first thread's ones are lost to rounding.
static int free_rounding(void) {
  float sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < 12; ++i) sum += i == 0 ? 0x1p24F : 1;
  return (int)(sum - 0x1p24F);
}

#define SHOW(call) printf("%s %d\n", #call, call)

int main(int argc, char** argv) {
  (void)argv;
  set_gain();
  SHOW(omp_get_max_threads());
  SHOW(held_size());
  SHOW(held_numbers());
  SHOW(held_through_a_pointer());
  SHOW(held_in_a_task());
  SHOW(held_activity());
  SHOW(held_threadprivate());
  SHOW(held_thread_local());
  SHOW(held_atomic_count());
  SHOW(held_reduced_count());
  SHOW(held_after_a_loop());
  SHOW(held_firstprivate());
  SHOW(held_state_in_a_callee());
  SHOW(held_state_on_the_heap());
  SHOW(held_nested());
  SHOW(free_processors());
  SHOW(free_allocating());
  SHOW(free_steps());
  SHOW(free_sections());
  SHOW(free_ordered());
  SHOW(free_array_section(6 + argc));
  SHOW(free_tasks(11 + argc));
  fprintf(stderr, "%d", free_rounding());
}
