// The routines that ask about the team, and about the caller's place in it.
#include <omp.h>

#include "compiler/guest/imports.h"

int omp_get_thread_num(void) { return (int)__ferry_omp_thread_number(); }
int omp_get_num_threads(void) { return (int)__ferry_omp_team_size(); }
int omp_get_ancestor_thread_num(int at) { return __ferry_omp_query(thread_at_level, at); }
int omp_get_team_size(int at) { return __ferry_omp_query(team_size_at_level, at); }
int omp_get_num_procs(void) { return __ferry_omp_query(default_team_size, 0); }
int omp_in_parallel(void) { return omp_get_active_level() != 0; }
int omp_in_final(void) { return __ferry_omp_query(in_final, 0); }
int omp_get_level(void) { return __ferry_omp_query(level, 0); }
int omp_get_active_level(void) { return __ferry_omp_query(active_level, 0); }

uint32_t __ferry_worker(void) { return __ferry_omp_worker(); }
int __ferry_is_master(void) { return __ferry_omp_thread_number() == 0; }

/// The pass adds calls of this that never run. Its name lacks the runtime's prefix, so a server
/// takes its callers to tell their threads apart.
void __thread_local_is_used(void) { __ferry_omp_worker(); }
