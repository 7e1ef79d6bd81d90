// The entry point of a module that has no `main`.
#include "compiler/guest/start/run.h"

__attribute__((export_name("_initialize"))) void _initialize(void) { __wasm_call_ctors(); }
