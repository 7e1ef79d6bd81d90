// Shares a limited address space, as under `ulimit -v`, between a program's memory and its stacks.
#pragma once

#include <cstdint>

#include "common/wasm/module.hpp"
#include "ferry/embed.hpp"
#include "vm/runtime/thread.hpp"

namespace ferry::api {

/// The system's stack of a thread that the program starts.
inline constexpr size_t spawned_system_stack_bytes = sizeof(void*) << 19;

/// What a program reserves at its start, whether or not it will use it.
struct Reservations {
  uint32_t memory_pages = 0;
  /// For its main thread and OpenMP's helpers.
  ThreadOptions thread;
  /// For each thread that it starts, and for those that run its signal handlers.
  ThreadOptions later_thread;
  /// Whether there is to be a native tier, and whether FERRY_BOUNDS denies it a guard reservation.
  bool native = false;
  bool explicit_bounds = false;
};

/// What the options ask for, as far as `free` bytes of address space allow. Room for offloading is
/// left whether or not there is a server, so that the program gets as much memory either way.
/// The native tier is left out if it would take much of the program's memory.
/// Throws Error for a limit that cannot be met.
Reservations plan_reservations(const Module& module, const ProgramOptions& options, uint64_t free);

/// The same for this process. Call it before the program starts any thread.
Reservations plan_reservations(const Module& module, const ProgramOptions& options);

}  // namespace ferry::api
