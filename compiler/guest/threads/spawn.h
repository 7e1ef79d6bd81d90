// The import of the wasi-threads proposal.
#pragma once

/// Gives the new thread's number, or a negative one.
__attribute__((import_module("wasi"), import_name("thread-spawn"))) int __ferry_spawn(void* start);
