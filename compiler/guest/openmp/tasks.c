// The `depend` clause, and the ranges of a `taskloop`.
#include <stdbool.h>
#include <stddef.h>

#include "compiler/guest/imports.h"

/// As libomp's `kmp_depend_info`, of which clang makes a list.
typedef struct {
  uintptr_t address;
  size_t size;
  uint8_t kind;
} Dependence;

enum { only_reads = 1 };

/// Clang passes `omp_all_memory` as a write to this address, so every dependent task reads it.
enum { all_memory = 0 };

void __ferry_await_tasks(int count, const Dependence* list) {
  __ferry_omp_task_await(all_memory, false);
  for (int i = 0; i < count; ++i)
    __ferry_omp_task_await(list[i].address, list[i].kind != only_reads);
}

/// For a task that is about to be queued.
void __ferry_await_and_declare(int count, const Dependence* list) {
  __ferry_await_tasks(count, list);
  __ferry_omp_task_declare(all_memory, false);
  for (int i = 0; i < count; ++i) {
    __ferry_omp_task_declare(list[i].address, list[i].kind != only_reads);
  }
}

enum Clause { no_clause, grainsize_clause, num_tasks_clause };

/// Where the task that starts at `first` ends, in a loop of `count` iterations.
uint64_t __ferry_task_loop_end(uint64_t count, uint64_t first, enum Clause clause, int64_t value,
                               int is_strict) {
  // The default does not depend on the team, so the tasks are the same wherever they run.
  uint64_t tasks = 4 * max_team_size;
  const uint64_t amount = value > 0 ? value : 1;
  if (clause == grainsize_clause) {
    if (is_strict) return amount < count - first ? first + amount : count;
    tasks = amount < count ? count / amount : 1;
  } else if (clause == num_tasks_clause) {
    tasks = amount;
  }
  const uint64_t size = count / tasks;
  return first + size + (first < count % tasks * (size + 1));
}
