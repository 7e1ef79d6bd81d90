// Prints OpenMP's control variables, and the teams and schedules that come of them.
#include <omp.h>
#include <stdio.h>

/// Packs the calling task's variables into decimal digits.
static int variables(void) {
  omp_sched_t kind;
  int chunk;
  omp_get_schedule(&kind, &chunk);
  return omp_get_max_threads() * 1000 + (int)kind * 100 + chunk * 10 + omp_get_dynamic();
}

static void set_variables(int threads, omp_sched_t kind, int chunk) {
  omp_set_num_threads(threads);
  omp_set_schedule(kind, chunk);
  omp_set_dynamic(0);
}

static int team(void) {
  int size = 0;
#pragma omp parallel
#pragma omp single
  size = omp_get_num_threads();
  return size;
}

static int team_of_three(void) {
  int size = 0;
#pragma omp parallel num_threads(3)
#pragma omp single
  size = omp_get_num_threads();
  return size;
}

static int variables_in_a_region(void) {
  int seen = 0;
#pragma omp parallel num_threads(1)
  seen = variables();
  return seen;
}

static void show_scopes(void) {
  int seen[6] = {0};
  char owners[9] = "";
#pragma omp parallel num_threads(2)
  {
    const int own = omp_get_thread_num();
    set_variables(5 + own, omp_sched_static, 2);
#pragma omp for schedule(runtime)
    for (int i = 0; i < 8; ++i) owners[i] = (char)('0' + omp_get_thread_num());
    if (own == 0) {
#pragma omp task
      {
        seen[2] = variables();
        set_variables(7, omp_sched_guided, 9);
#pragma omp task
        seen[3] = variables();
      }
#pragma omp task if (0)
      set_variables(8, omp_sched_dynamic, 3);
#pragma omp task final(1)
      {
#pragma omp task
        set_variables(9, omp_sched_dynamic, 4);
        seen[4] = variables();
      }
      omp_set_num_threads(4);
    }
#pragma omp barrier
    seen[own] = variables();
  }
#pragma omp parallel num_threads(1)
  {
    omp_set_num_threads(3);
#pragma omp parallel reduction(+ : seen[5 : 1])
    seen[5] += omp_get_level();
  }
  printf("scopes %s", owners);
  for (int i = 0; i < 6; ++i) printf(" %d", seen[i]);
  printf(" %d\n", variables());
}

int main(void) {
  printf("start %d %d limit %d levels %d\n", variables(), variables_in_a_region(),
         omp_get_thread_limit(), omp_get_max_active_levels());
  set_variables(omp_get_max_threads(), omp_sched_static, 5);
  printf("teams %d %d\n", team(), team_of_three());
  show_scopes();
  omp_set_max_active_levels(0);
  printf("inactive %d %d %d\n", omp_get_max_active_levels(), team(), team_of_three());
}
