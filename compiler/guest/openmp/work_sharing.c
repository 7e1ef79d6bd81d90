// Work-sharing inside a team: the ranges of a loop, and `copyprivate`.
//
// Iterations are numbered from zero, and `last` is a range's last iteration, not its end.
#include "compiler/guest/imports.h"

#define DEFINE_LOOP_FUNCTIONS(bits, Counter)                                                      \
  /* Narrows [0, *last] to this thread's block or, with a chunk, to its first chunk. */           \
  void __ferry_static_share##bits(int* has_final, Counter* first, Counter* last, Counter* stride, \
                                  Counter chunk) {                                                \
    const Counter count = *last + 1;                                                              \
    const Counter member = __ferry_omp_thread_number();                                           \
    const Counter members = __ferry_omp_team_size();                                              \
    Counter size = chunk;                                                                         \
    if (chunk == 0) {                                                                             \
      const Counter longer_blocks = count % members;                                              \
      size = count / members + (member < longer_blocks);                                          \
      *first = count / members * member + (member < longer_blocks ? member : longer_blocks);      \
      *stride = count;                                                                            \
      *has_final = size != 0 && *first + size == count;                                           \
    } else {                                                                                      \
      const Counter chunks = *last / chunk + 1;                                                   \
      if (chunk > count) size = count;                                                            \
      *first = member < chunks ? member * size : count;                                           \
      *stride = members < chunks ? members * size : count;                                        \
      if (size > count - *first) size = count - *first;                                           \
      *has_final = (chunks - 1) % members == member;                                              \
    }                                                                                             \
    *last = *first + size - 1;                                                                    \
  }                                                                                               \
                                                                                                  \
  /* False once the loop is used up. `has_final` is right only then. */                           \
  int __ferry_claim##bits(int* has_final, Counter* first, Counter* last) {                        \
    const Counter size = (Counter)__ferry_omp_loop_claim();                                       \
    const Counter start = (Counter)__ferry_omp_loop_first();                                      \
    if (size == 0) {                                                                              \
      *has_final = *has_final && *last + 1 == start;                                              \
      return 0;                                                                                   \
    }                                                                                             \
    *has_final = 1;                                                                               \
    *first = start;                                                                               \
    *last = start + size - 1;                                                                     \
    return 1;                                                                                     \
  }

DEFINE_LOOP_FUNCTIONS(32, uint32_t)
DEFINE_LOOP_FUNCTIONS(64, uint64_t)

/// `own` lists this thread's variables. The thread that ran the `single` gives, and the rest copy.
void __ferry_copy_private(void* own, void (*copy)(void* to, void* from), int ran_single) {
  void* given = __ferry_omp_broadcast(ran_single ? own : 0);
  if (!ran_single) copy(own, given);
  __ferry_omp_barrier();
}
