// Translates a parallel loop into an OpenCL C program. opencl_prelude.cl explains its workings.
#pragma once

#include <compare>
#include <cstdint>
#include <string>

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
}  // namespace kernel_limits

/// Why a kernel's work-items stopped, as bits. The prelude has the same names in capitals.
namespace kernel_flag {
inline constexpr uint32_t trapped = 1;
inline constexpr uint32_t missed = 2;     ///< Touched a page that it was not given.
inline constexpr uint32_t unaligned = 4;  ///< An address broke its instruction's hint.
inline constexpr uint32_t wished = 8;     ///< Stopped nothing: more pages would have been quicker.
inline constexpr uint32_t unsupported = 16;  ///< Reached something that only a CPU can do.
inline constexpr uint32_t stopped = trapped | missed | unaligned | unsupported;
}  // namespace kernel_flag

struct KernelSource {
  /// Defines the kernel `run_loop` and, with reductions, `merge_partials`.
  std::string text;
  /// Of the C stack, for each work-item.
  uint32_t stack_size = 0;
  uint32_t call_depth = 0;
  /// The size of the kernel's context argument: a multiple of 8, and never zero.
  uint32_t context_argument_size = 0;
  bool needs_f64 = false;
};

/// `loop` need not be trusted. Throws Error with a reason that completes "not on OpenCL: ...".
KernelSource translate_to_opencl(const Module& module, const LoopCode& loop);

}  // namespace ferry
