// The routines about devices, leagues and places. The host is the only device, a league that can
// ask has one team, and no thread is bound to a place.
#include <omp.h>
#include <stdlib.h>
#include <string.h>

enum { host = 0 };

int omp_get_num_devices(void) { return 0; }
int omp_get_initial_device(void) { return host; }
int omp_is_initial_device(void) { return 1; }
int omp_get_num_teams(void) { return 1; }
int omp_get_team_num(void) { return 0; }

omp_proc_bind_t omp_get_proc_bind(void) { return omp_proc_bind_false; }
int omp_get_num_places(void) { return 0; }
int omp_get_place_num_procs(int place) { return (void)place, 0; }
void omp_get_place_proc_ids(int place, int* processors) { (void)place, (void)processors; }
int omp_get_place_num(void) { return -1; }
int omp_get_partition_num_places(void) { return 0; }
void omp_get_partition_place_nums(int* places) { (void)places; }

int omp_get_cancellation(void) { return 0; }
int omp_get_max_task_priority(void) { return 0; }

void* omp_target_alloc(size_t size, int device) { return device == host ? malloc(size) : NULL; }

void omp_target_free(void* block, int device) {
  if (device == host) free(block);
}

int omp_target_is_present(const void* address, int device) { return (void)address, device == host; }

int omp_target_memcpy(void* to, const void* from, size_t size, size_t to_offset, size_t from_offset,
                      int to_device, int from_device) {
  if (to_device != host || from_device != host) return -1;
  memmove((char*)to + to_offset, (const char*)from + from_offset, size);
  return 0;
}

int omp_target_memcpy_rect(void* to, const void* from, size_t element_size, int dimensions,
                           const size_t* volume, const size_t* to_offsets,
                           const size_t* from_offsets, const size_t* to_sizes,
                           const size_t* from_sizes, int to_device, int from_device) {
  if (to_device != host || from_device != host) return -1;
  // This is how a program asks for the most dimensions.
  if (to == NULL && from == NULL) return __INT_MAX__;
  if (to == NULL || from == NULL || dimensions < 1) return -1;
  size_t to_stride = element_size;
  size_t from_stride = element_size;
  for (int inner = 1; inner < dimensions; ++inner) {
    to_stride *= to_sizes[inner];
    from_stride *= from_sizes[inner];
  }
  char* to_first = (char*)to + to_offsets[0] * to_stride;
  const char* from_first = (const char*)from + from_offsets[0] * from_stride;
  if (dimensions == 1) {
    memmove(to_first, from_first, volume[0] * element_size);
    return 0;
  }
  for (size_t row = 0; row < volume[0]; ++row) {
    omp_target_memcpy_rect(to_first + row * to_stride, from_first + row * from_stride, element_size,
                           dimensions - 1, volume + 1, to_offsets + 1, from_offsets + 1,
                           to_sizes + 1, from_sizes + 1, host, host);
  }
  return 0;
}

// Memory of the host cannot stand for other memory of the host, so these two always fail.

int omp_target_associate_ptr(const void* address, const void* on_device, size_t size, size_t offset,
                             int device) {
  return (void)address, (void)on_device, (void)size, (void)offset, (void)device, -1;
}

int omp_target_disassociate_ptr(const void* address, int device) {
  return (void)address, (void)device, -1;
}
