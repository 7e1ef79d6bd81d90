// The imports of common/wasm/openmp_imports.def that the guest runtime calls, under the symbols
// that the compiler's pass uses too.
#pragma once

#include <stdint.h>

#define FERRY_OMP(name) \
  __attribute__((import_module("ferry.omp.v1"), import_name(#name))) __ferry_omp_##name

/// As omp::max_team_size.
enum { max_team_size = 64 };

enum Query {
#include "common/wasm/openmp_queries.def"
};

/// The `worker` import, for the runtime's own bookkeeping. A server takes a direct call of the
/// import to mean that the program can tell its threads apart: see omp::runtime_prefix.
uint32_t __ferry_worker(void);

uint32_t FERRY_OMP(thread_number)(void);
uint32_t FERRY_OMP(team_size)(void);
uint32_t FERRY_OMP(worker)(void);
int FERRY_OMP(query)(enum Query query, int argument);
void FERRY_OMP(barrier)(void);
void* FERRY_OMP(broadcast)(void* value);
uint64_t FERRY_OMP(loop_claim)(void);
uint64_t FERRY_OMP(loop_first)(void);
void FERRY_OMP(task_await)(uintptr_t address, int writes);
void FERRY_OMP(task_declare)(uintptr_t address, int writes);
void FERRY_OMP(lock)(uint32_t* word);
int FERRY_OMP(try_lock)(uint32_t* word);
void FERRY_OMP(unlock)(uint32_t* word);
uint64_t FERRY_OMP(atomic_exchange)(void* address, uint32_t size, uint64_t value);
uint64_t FERRY_OMP(atomic_add)(void* address, uint32_t size, uint64_t value);
uint64_t FERRY_OMP(atomic_compare_exchange)(void* address, uint32_t size, uint64_t expected,
                                            uint64_t value);
