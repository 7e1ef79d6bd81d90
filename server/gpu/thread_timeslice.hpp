// Gets the threads that feed a GPU a core at once, while loops on the CPU keep all cores busy.
#pragma once

namespace ferry::opencl {

/// Asks for short time slices for the calling thread, but not for those that it starts. Since Linux
/// 6.12 such a thread takes a core as it wakes, and its share of the CPU stays the same.
void wake_promptly();

}  // namespace ferry::opencl
