/* Adds policies and sets of processors, with Linux's numbers. */
#ifndef FERRY_SCHED_H
#define FERRY_SCHED_H

#include_next <sched.h>

#define SCHED_OTHER 0
#define SCHED_FIFO 1
#define SCHED_RR 2
#define SCHED_BATCH 3
#define SCHED_IDLE 5

#ifdef __cplusplus
extern "C" {
#endif

int sched_get_priority_max(int);
int sched_get_priority_min(int);
int sched_getparam(pid_t, struct sched_param*);
int sched_setparam(pid_t, const struct sched_param*);
int sched_getscheduler(pid_t);
int sched_setscheduler(pid_t, int, const struct sched_param*);

#ifdef _GNU_SOURCE
#define CPU_SETSIZE 1024

typedef struct cpu_set_t {
  unsigned long __bits[CPU_SETSIZE / 32];
} cpu_set_t;

int sched_getcpu(void);
int sched_getaffinity(pid_t, size_t, cpu_set_t*);
int sched_setaffinity(pid_t, size_t, const cpu_set_t*);
int __sched_cpucount(size_t, const cpu_set_t*);

static __inline int __cpu_is_set(size_t __cpu, size_t __size, const cpu_set_t* __set) {
  return __cpu / 8 < __size && (((const unsigned char*)__set)[__cpu / 8] >> __cpu % 8 & 1);
}

static __inline void __cpu_assign(size_t __cpu, size_t __size, cpu_set_t* __set, int __value) {
  if (__cpu / 8 < __size && __cpu_is_set(__cpu, __size, __set) != __value) {
    ((unsigned char*)__set)[__cpu / 8] ^= (unsigned char)(1 << __cpu % 8);
  }
}

#define __CPU_COMBINE(size, to, left, operator, right)                                      \
  do {                                                                                      \
    size_t __i;                                                                             \
    for (__i = 0; __i < (size); ++__i) {                                                    \
      ((unsigned char*)(to))[__i] =                                                         \
          ((const unsigned char*)(left))[__i] operator((const unsigned char*)(right))[__i]; \
    }                                                                                       \
  } while (0)

#define CPU_ALLOC_SIZE(count) (((size_t)(count) + 31) / 32 * 4)
#define CPU_ALLOC(count) ((cpu_set_t*)__builtin_malloc(CPU_ALLOC_SIZE(count)))
#define CPU_FREE(set) __builtin_free(set)

#define CPU_SET_S(cpu, size, set) __cpu_assign(cpu, size, set, 1)
#define CPU_CLR_S(cpu, size, set) __cpu_assign(cpu, size, set, 0)
#define CPU_ISSET_S(cpu, size, set) __cpu_is_set(cpu, size, set)
#define CPU_ZERO_S(size, set) ((void)__builtin_memset(set, 0, size))
#define CPU_COUNT_S(size, set) __sched_cpucount(size, set)
#define CPU_EQUAL_S(size, left, right) (__builtin_memcmp(left, right, size) == 0)
#define CPU_AND_S(size, to, left, right) __CPU_COMBINE(size, to, left, &, right)
#define CPU_OR_S(size, to, left, right) __CPU_COMBINE(size, to, left, |, right)
#define CPU_XOR_S(size, to, left, right) __CPU_COMBINE(size, to, left, ^, right)

#define CPU_SET(cpu, set) CPU_SET_S(cpu, sizeof(cpu_set_t), set)
#define CPU_CLR(cpu, set) CPU_CLR_S(cpu, sizeof(cpu_set_t), set)
#define CPU_ISSET(cpu, set) CPU_ISSET_S(cpu, sizeof(cpu_set_t), set)
#define CPU_ZERO(set) CPU_ZERO_S(sizeof(cpu_set_t), set)
#define CPU_COUNT(set) CPU_COUNT_S(sizeof(cpu_set_t), set)
#define CPU_EQUAL(left, right) CPU_EQUAL_S(sizeof(cpu_set_t), left, right)
#define CPU_AND(to, left, right) CPU_AND_S(sizeof(cpu_set_t), to, left, right)
#define CPU_OR(to, left, right) CPU_OR_S(sizeof(cpu_set_t), to, left, right)
#define CPU_XOR(to, left, right) CPU_XOR_S(sizeof(cpu_set_t), to, left, right)
#endif

#ifdef __cplusplus
}
#endif

#endif
