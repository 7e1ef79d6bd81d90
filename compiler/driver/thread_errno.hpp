// Makes the C library use the `errno` of the thread that calls it.
#pragma once

#include <cstdint>
#include <vector>

#include "common/wasm/module.hpp"

namespace ferry::cc {

/// `linked` has its symbols and relocations, and compiler/guest/thread_errno.c. No instruction
/// moves, so those and any debug information stay true.
std::vector<uint8_t> with_errno_for_each_thread(const Module& linked);

}  // namespace ferry::cc
