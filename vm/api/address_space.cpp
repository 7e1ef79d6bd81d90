#include "vm/api/address_space.hpp"

#include <malloc.h>

#include <algorithm>

#include "common/base/free_memory.hpp"
#include "common/wasm/wasi_threads.hpp"
#include "vm/api/signal_binding.hpp"
#include "vm/api/spawner.hpp"
#include "vm/api/tier_binding.hpp"
#include "vm/interpreter/routine.hpp"
#include "vm/native/call_trace.hpp"
#include "vm/openmp/runtime.hpp"

namespace ferry::api {
namespace {

/// For the memory's gates, and for the threads and buffers of the link.
constexpr uint64_t host_bytes = 32 << 20;
/// The interpreter's code, for each byte of the module.
constexpr uint64_t code_expansion = 8;
/// The system's stack of an OpenMP thread.
constexpr uint64_t native_stack_bytes = 8 << 20;
/// By default the stacks get at most one part in so many.
constexpr uint64_t stack_parts = 16;
/// Unless it is insisted on, the native tier gets at most one part in so many of the memory's room.
constexpr uint64_t native_parts = 4;

/// By default, a thread that the program starts gets at most so much stack. So a thousand of them
/// fit in 39 bits of address, and about a hundred in 32 bits.
constexpr size_t later_stack_bytes = size_t{sizeof(void*) == 4 ? 1 : 32} << 20;
/// Where addresses are limited, room is left for so many of them, and of nested signal handlers.
constexpr uint64_t expected_spawns = 8;
constexpr uint64_t expected_handlers = 2;

ThreadOptions thread_options(const ProgramOptions& options) {
  ThreadOptions result;
  result.max_call_depth = options.max_depth.value_or(result.max_call_depth);
  result.stack_bytes = options.max_stack.value_or(result.stack_bytes);
  if (result.max_call_depth == 0 || result.max_call_depth > ThreadOptions::deepest) {
    fail("the limit on depth must be from 1 to {} calls", ThreadOptions::deepest);
  }
  if (result.stack_bytes < page_size || result.stack_bytes > ThreadOptions::largest_stack) {
    fail("the limit on the stack must be from {} to {} bytes", page_size,
         ThreadOptions::largest_stack);
  }
  return result;
}

uint64_t thread_count(const Module& module, const ProgramOptions& options) {
  const bool parallel = std::ranges::any_of(
      module.imports, [](const Import& import) { return import.module == omp::import_module; });
  return (parallel ? omp::Options{.workers = options.threads}.team_size() : 1) +
         (std::ranges::any_of(module.imports, is_thread_spawn) ? expected_spawns : 0) +
         (std::ranges::any_of(module.imports, SignalBinding::is_signal_call) ? expected_handlers
                                                                             : 0);
}

uint32_t pages_in(uint64_t bytes) {
  return static_cast<uint32_t>(std::min<uint64_t>(bytes / page_size, max_memory_pages));
}

/// What the native tier maps besides the memory: its code, and each thread's stack and trace.
uint64_t native_tier_bytes(const Module& module, const ThreadOptions& thread, uint64_t threads) {
  const uint64_t trace = 2 * (uint64_t{~CallTrace::context_mask(thread.max_call_depth)} + 1);
  return FERRY_MEMORY_MARGIN + code_expansion * module.bytes.size() + native_stack_bytes +
         threads * (uint64_t{thread.stack_bytes} + ThreadOptions::host_stack_bytes + trace);
}

}  // namespace

Reservations plan_reservations(const Module& module, const ProgramOptions& options, uint64_t free) {
  Reservations plan{pages_in(options.max_memory), thread_options(options), thread_options(options)};
  if (!options.max_stack) plan.later_thread.stack_bytes = later_stack_bytes;
  const TierMode tier = chosen_tier(options);
  plan.native = tier != TierMode::interpreter;
  plan.explicit_bounds = plan.native && explicit_bounds_asked();
  if (free == UINT64_MAX) return plan;

  const uint64_t threads = thread_count(module, options);
  size_t& stack = plan.thread.stack_bytes;
  if (!options.max_stack) {
    stack =
        static_cast<size_t>(std::clamp<uint64_t>(free / stack_parts / threads, page_size, stack));
    plan.later_thread.stack_bytes = std::min(stack, later_stack_bytes);
  }
  const uint64_t each = std::min<uint64_t>(stack, free) + 2 * interpreter::max_frame_bytes +
                        uint64_t{plan.thread.max_call_depth} * 2 * sizeof(interpreter::Caller);
  const uint64_t others = host_bytes + code_expansion * module.bytes.size() + threads * each +
                          (threads - 1) * native_stack_bytes;
  const uint32_t room = pages_in(free - std::min(free, others));
  const uint64_t least = module.memory ? module.memory->min : 0;
  if (free < others || room < least) {
    fail(
        "the program needs {} MiB of address space, and `ulimit -v` or `ulimit -d` leaves {}; "
        "raise "
        "that limit, or lower --max-stack, --max-depth or --threads",
        ((others + least * page_size) >> 20) + 1, free >> 20);
  }
  plan.memory_pages = std::min(plan.memory_pages, room);
  if (!plan.native) return plan;

  const uint64_t spare = free - others;
  const uint64_t native = native_tier_bytes(module, plan.thread, threads);
  const uint32_t pages = std::min(plan.memory_pages, pages_in(spare - std::min(spare, native)));
  plan.native =
      native <= spare && pages >= least &&
      (tier == TierMode::native || plan.memory_pages - pages <= plan.memory_pages / native_parts);
  if (plan.native) plan.memory_pages = pages;
  return plan;
}

Reservations plan_reservations(const Module& module, const ProgramOptions& options) {
  const uint64_t free = free_address_space();
  // Otherwise the C library reserves 64 MiB for each thread that allocates.
  if (free != UINT64_MAX) ::mallopt(M_ARENA_MAX, 1);
  return plan_reservations(module, options, free);
}

}  // namespace ferry::api
