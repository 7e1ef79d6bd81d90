// Translates a parallel loop into an OpenCL C program. prelude.cl explains its workings.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "server/opencl/page_runs.hpp"
#include "vm/module/module.hpp"

namespace ferry {

/// The parts of an omp::Loop that decide its code, with function indices for table indices.
struct LoopCode {
  uint32_t body = 0;
  uint32_t init = 0;
  uint32_t merge = 0;
  uint32_t partial_size = 0;
  uint32_t context_size = 0;
  auto operator<=>(const LoopCode&) const = default;
};

namespace kernel_limits {
/// Of all the functions that a loop can reach, each counted once for each chain of calls to it,
/// because a GPU's compiler inlines them all.
inline constexpr uint64_t operations = 100'000;
inline constexpr uint32_t call_depth = 32;
/// A GPU reserves this for each of the hundreds of thousands of work-items that it can hold.
inline constexpr uint32_t stack_bytes = 32 << 10;
/// So much of a context is passed as an argument. The rest is read from memory.
inline constexpr uint32_t context_bytes = 512;
/// A work-item's own stack has the addresses from here on.
inline constexpr uint32_t memory_bytes = 3U << 30;
}  // namespace kernel_limits

/// Why a work-item stopped: zero if it did not, 1 or 2 for a page that it could not read or write,
/// and from here on for each of the source's `obstacles`.
inline constexpr uint32_t first_obstacle = 3;

struct KernelSource {
  /// Defines the kernel `run_loop` and, with reductions, `merge_partials`.
  std::string text;
  /// Each completes "not on OpenCL: ...".
  std::vector<std::string> obstacles;
  /// Pages that it reads without a check.
  opencl::PageRuns tables;
  /// Of the C stack, for each work-item.
  uint32_t stack_size = 0;
  uint32_t call_depth = 0;
  /// The size of the kernel's context argument: a multiple of 8, and never zero.
  uint32_t context_argument_size = 0;
  /// The room for a partial: a multiple of 16.
  uint32_t partial_room = 0;
  bool needs_f64 = false;
  /// Its iterations may then write the same bytes, so they must all run on one device.
  bool uses_atomics = false;
  /// It stops in place of some of the loop's code, which might ask about its team.
  bool omits_code = false;
};

/// `loop` need not be trusted. Throws Error with a reason that completes "not on OpenCL: ...".
KernelSource translate_to_opencl(const Module& module, const LoopCode& loop);

}  // namespace ferry
