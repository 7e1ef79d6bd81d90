// Makes a whole OpenCL C program of a loop's generated functions.
#pragma once

#include <string>

#include "translator/opencl/kernel_source.hpp"

namespace ferry::opencl {

/// Defines the kernel `run_loop` and, with reductions, `merge_partials`. `source` has come from the
/// sandbox, so this throws Error unless its sizes fit `loop` and its text is plain statements.
std::string write_program(const KernelSource& source, const LoopCode& loop);

}  // namespace ferry::opencl
