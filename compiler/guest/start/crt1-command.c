// The entry point of a program that has a `main`.
#include <wasi/api.h>

#include "compiler/guest/start/run.h"

__attribute__((weak)) int __ferry_run_main(void) { return run_program(); }

__attribute__((export_name("_start"))) void _start(void) {
  const int status = __ferry_run_main();
  if (status != 0) __wasi_proc_exit(status);
}
