// Puts a trap's calls into words.
#pragma once

#include "vm/include/ferry/embed.hpp"
#include "vm/runtime/thread.hpp"

namespace ferry::api {

/// Adds calls that lie outside those which `trapped` has, and the functions inlined into them.
void append_frames(Trapped& trapped, const Backtrace& backtrace);

}  // namespace ferry::api
