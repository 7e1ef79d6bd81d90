// Groups functions into units that a C compiler finishes in a bounded time and memory.
#pragma once

#include <span>
#include <vector>

#include "common/ir/call_graph.hpp"

namespace ferry {

/// How hard the C compiler should try.
enum class Effort : uint8_t { none, quick, full };

/// The most that a function allows: an optimiser's time grows faster than its size and its loops.
Effort effort_for(const Module& module, uint32_t function);

/// Of bytecode in a unit. gcc takes about a second for so much on a server's core.
inline constexpr size_t usual_unit_bytes = 32 << 10;

/// Puts each of `wanted`, which are the module's own and differ, in one unit. Units come in the
/// order of `wanted`, and a function brings along those of its callees that are wanted, while they
/// fit. A function that is larger than `unit_bytes`, or needs less effort, has a unit to itself.
std::vector<std::vector<uint32_t>> plan_units(const Module& module, const ir::CallGraph& calls,
                                              std::span<const uint32_t> wanted,
                                              size_t unit_bytes = usual_unit_bytes);

}  // namespace ferry
