// Translates a parallel loop into OpenCL C functions. prelude.cl explains their workings.
#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/rounding.hpp"
#include "common/protocol/page_set.hpp"
#include "common/wasm/module.hpp"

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

/// The first obstacles of every source: the prelude's names for them, and their meanings.
inline constexpr std::pair<std::string_view, std::string_view> common_obstacles[] = {
    {"TRAP", "it traps"},
    {"UNALIGNED", "it uses a misaligned pointer"},
    {"STACK", "it overruns a local array, or its stack outgrows a work-item's"},
    {"IRREGULAR", "a loop in it has a counter that wraps around"},
};

struct KernelSource {
  /// Defines function0, function1 and so on. kernel_program.hpp makes a program of them.
  std::string text;
  /// The numbers of the loop's body and, with reductions, of its `init` and `merge`.
  std::vector<uint32_t> entries;
  /// Each completes "not on OpenCL: ...".
  std::vector<std::string> obstacles;
  /// Pages that it reads without a check.
  PageSet tables;
  /// The bytes of a work-item's C stack, with the room for one partial. A multiple of 16.
  uint32_t stack_size = 0;
  uint32_t call_depth = 0;
  bool needs_f64 = false;
  /// Its iterations may then write the same bytes, so they must all run on one accelerator.
  bool uses_atomics = false;
  /// It stops in place of some of the loop's code, which might ask about its team.
  bool omits_code = false;
};

inline uint64_t partial_room(const LoopCode& loop) {
  return round_up(uint64_t{loop.partial_size}, 16);
}

/// The size of the kernel's context argument: a multiple of 8, and never zero.
inline uint32_t context_argument_size(const LoopCode& loop) {
  return round_up(std::clamp(loop.context_size, 1U, kernel_limits::context_bytes), 8);
}

/// `loop` need not be trusted. Throws Error with a reason that completes "not on OpenCL: ...".
KernelSource translate_to_opencl(const Module& module, const LoopCode& loop);

}  // namespace ferry
