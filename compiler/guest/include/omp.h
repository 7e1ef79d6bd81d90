/* The routines of OpenMP 4.5, and some of libomp's own. See docs/openmp.md. */
#ifndef FERRY_OMP_H
#define FERRY_OMP_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  unsigned word;
} omp_lock_t;

typedef struct {
  unsigned word;
  int owner;
  int depth;
} omp_nest_lock_t;

typedef enum omp_sched_t {
  omp_sched_static = 1,
  omp_sched_dynamic = 2,
  omp_sched_guided = 3,
  omp_sched_auto = 4
} omp_sched_t;

typedef enum omp_proc_bind_t {
  omp_proc_bind_false = 0,
  omp_proc_bind_true = 1,
  omp_proc_bind_master = 2,
  omp_proc_bind_close = 3,
  omp_proc_bind_spread = 4
} omp_proc_bind_t;

typedef enum omp_lock_hint_t {
  omp_lock_hint_none = 0,
  omp_lock_hint_uncontended = 1,
  omp_lock_hint_contended = 2,
  omp_lock_hint_nonspeculative = 4,
  omp_lock_hint_speculative = 8
} omp_lock_hint_t;

void omp_set_num_threads(int count);
int omp_get_num_threads(void);
int omp_get_max_threads(void);
int omp_get_thread_num(void);
int omp_get_num_procs(void);
int omp_get_thread_limit(void);
void omp_set_dynamic(int enabled);
int omp_get_dynamic(void);
void omp_set_schedule(omp_sched_t kind, int chunk);
void omp_get_schedule(omp_sched_t* kind, int* chunk);

void omp_set_nested(int enabled);
int omp_get_nested(void);
void omp_set_max_active_levels(int levels);
int omp_get_max_active_levels(void);
int omp_in_parallel(void);
int omp_in_final(void);
int omp_get_level(void);
int omp_get_active_level(void);
int omp_get_ancestor_thread_num(int level);
int omp_get_team_size(int level);

void omp_init_lock(omp_lock_t* lock);
void omp_destroy_lock(omp_lock_t* lock);
void omp_set_lock(omp_lock_t* lock);
void omp_unset_lock(omp_lock_t* lock);
int omp_test_lock(omp_lock_t* lock);
void omp_init_nest_lock(omp_nest_lock_t* lock);
void omp_destroy_nest_lock(omp_nest_lock_t* lock);
void omp_set_nest_lock(omp_nest_lock_t* lock);
void omp_unset_nest_lock(omp_nest_lock_t* lock);
int omp_test_nest_lock(omp_nest_lock_t* lock);
void omp_init_lock_with_hint(omp_lock_t* lock, omp_lock_hint_t hint);
void omp_init_nest_lock_with_hint(omp_nest_lock_t* lock, omp_lock_hint_t hint);

double omp_get_wtime(void);
double omp_get_wtick(void);

int omp_get_cancellation(void);
int omp_get_max_task_priority(void);
omp_proc_bind_t omp_get_proc_bind(void);
int omp_get_num_places(void);
int omp_get_place_num_procs(int place);
void omp_get_place_proc_ids(int place, int* processors);
int omp_get_place_num(void);
int omp_get_partition_num_places(void);
void omp_get_partition_place_nums(int* places);

void omp_set_default_device(int device);
int omp_get_default_device(void);
int omp_get_num_devices(void);
int omp_get_initial_device(void);
int omp_is_initial_device(void);
int omp_get_num_teams(void);
int omp_get_team_num(void);
void* omp_target_alloc(size_t size, int device);
void omp_target_free(void* block, int device);
int omp_target_is_present(const void* address, int device);
int omp_target_memcpy(void* to, const void* from, size_t size, size_t to_offset, size_t from_offset,
                      int to_device, int from_device);
int omp_target_memcpy_rect(void* to, const void* from, size_t element_size, int dimensions,
                           const size_t* volume, const size_t* to_offsets,
                           const size_t* from_offsets, const size_t* to_sizes,
                           const size_t* from_sizes, int to_device, int from_device);
int omp_target_associate_ptr(const void* address, const void* on_device, size_t size, size_t offset,
                             int device);
int omp_target_disassociate_ptr(const void* address, int device);

void kmp_set_blocktime(int milliseconds);
int kmp_get_blocktime(void);
void kmp_set_warnings_on(void);
void kmp_set_warnings_off(void);
void* kmp_malloc(size_t size);
void* kmp_aligned_malloc(size_t size, size_t alignment);
void* kmp_calloc(size_t count, size_t size);
void* kmp_realloc(void* block, size_t size);
void kmp_free(void* block);

#ifdef __cplusplus
}
#endif

#endif
