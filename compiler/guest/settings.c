// OpenMP's control variables, and the routines that ask about the team.
//
// They live in guest memory, so they travel with an offloaded call and are undone with it.
#include <ctype.h>
#include <omp.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "compiler/guest/imports.h"

// As omp::at_most.
static const uint32_t at_most = 1U << 31;

// Compiled code reads these: the `threads` of a region without a clause, and `schedule(runtime)`.
uint32_t __ferry_threads = 0;
uint32_t __ferry_schedule = omp_sched_static;
uint32_t __ferry_chunk = 0;

/// Replaced by a true one if thread_number.c is linked.
__attribute__((weak)) bool __ferry_tells_threads_apart = false;

static omp_sched_t schedule_kind = omp_sched_static;
static bool is_dynamic = false;

/// Inside a region, a setting could only affect nested regions, and those have one thread.
static bool outside_regions(void) { return omp_get_level() == 0; }

void omp_set_num_threads(int count) {
  if (count > 0 && outside_regions())
    __ferry_threads = count < max_team_size ? count : max_team_size;
}

int omp_get_max_threads(void) {
  if (__ferry_threads != 0) return (int)(__ferry_threads & ~at_most);
  const int count = omp_get_num_procs();
  // The next region may run on another machine, and the answer has to hold there too. A program
  // that deals out work by thread number needs exactly that many threads.
  const bool exactly = __ferry_tells_threads_apart && !is_dynamic;
  if (outside_regions()) __ferry_threads = exactly ? (uint32_t)count : count | at_most;
  return count;
}

void omp_set_schedule(omp_sched_t kind, int chunk) {
  if (kind < omp_sched_static || kind > omp_sched_auto) return;
  schedule_kind = kind;
  __ferry_schedule = kind == omp_sched_auto ? omp_sched_static : kind;
  __ferry_chunk = kind == omp_sched_auto || chunk < 1 ? 0 : chunk;
}

void omp_get_schedule(omp_sched_t* kind, int* chunk) {
  *kind = schedule_kind;
  *chunk = __ferry_chunk == 0 && __ferry_schedule != omp_sched_static ? 1 : (int)__ferry_chunk;
}

void omp_set_dynamic(int enabled) { is_dynamic = enabled != 0; }
int omp_get_dynamic(void) { return is_dynamic; }
void omp_set_nested(int enabled) { (void)enabled; }
int omp_get_nested(void) { return 0; }
void omp_set_max_active_levels(int levels) { (void)levels; }
int omp_get_max_active_levels(void) { return 1; }
int omp_get_thread_limit(void) { return max_team_size; }

int omp_get_num_threads(void) { return (int)__ferry_omp_team_size(); }
int omp_get_num_procs(void) { return __ferry_omp_query(default_team_size, 0); }
int omp_in_parallel(void) { return omp_get_active_level() != 0; }
int omp_in_final(void) { return __ferry_omp_query(in_final, 0); }
int omp_get_level(void) { return __ferry_omp_query(level, 0); }
int omp_get_active_level(void) { return __ferry_omp_query(active_level, 0); }
int omp_get_team_size(int at) { return __ferry_omp_query(team_size_at_level, at); }

/// `text` is as in OMP_SCHEDULE: "guided" or "dynamic,4".
static void read_schedule(const char* text) {
  static const char* const names[] = {"static", "dynamic", "guided", "auto"};
  while (isspace((unsigned char)*text)) ++text;
  const char* comma = strchr(text, ',');
  for (omp_sched_t kind = omp_sched_static; kind <= omp_sched_auto; ++kind) {
    const char* name = names[kind - omp_sched_static];
    if (strncasecmp(text, name, strlen(name)) == 0) {
      omp_set_schedule(kind, comma != NULL ? atoi(comma + 1) : 0);
    }
  }
}

__attribute__((constructor(101))) static void read_environment(void) {
  const char* threads = getenv("OMP_NUM_THREADS");
  if (threads != NULL) omp_set_num_threads(atoi(threads));
  const char* schedule = getenv("OMP_SCHEDULE");
  if (schedule != NULL) read_schedule(schedule);
}
