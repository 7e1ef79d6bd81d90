// Numbers that Ferry tells of the process.
#pragma once

#include "compiler/guest/host.h"

/// In the order of fact_get in vm/wasi/system_calls.cpp.
enum fact {
  fact_process,
  fact_parent,
  fact_process_group,
  fact_session,
  fact_user,
  fact_group,
  fact_most_files,
  fact_ram,
  fact_free_ram,
  fact_priority,
  fact_most_memory,
};

/// Gives `otherwise` on another runtime.
static inline int64_t fact_or(enum fact fact, int64_t otherwise) {
  int64_t value = otherwise;
  REQUEST(fact_get, fact, ADDRESS(&value));
  return value;
}
