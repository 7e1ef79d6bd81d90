// The life of a program that has a `main`.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

void __wasm_call_ctors(void);
int __main_void(void);
void __wasm_call_dtors(void);

/// Calls `run_program`. The C++ library replaces it with one that reports exceptions.
int __ferry_run_main(void);

#ifdef __cplusplus
}
#endif

static inline int run_program(void) {
  __wasm_call_ctors();
  const int status = __main_void();
  __wasm_call_dtors();
  return status;
}
