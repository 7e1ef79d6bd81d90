// A loop's profile and its translation, as the JSON in which they leave the sandbox.
#pragma once

#include "profiler/footprint/kernel_profile.hpp"
#include "translator/opencl/kernel_source.hpp"

namespace ferry::sandbox {

std::string to_json(const KernelSource& source);

// These take any bytes, and throw Error for malformed ones. What they return is of bounded size,
// and its names and reasons are printable.

/// From a profile of the loop's body alone.
KernelProfile parse_kernel_profile(std::string_view json);
/// The rest of its checks are write_program's.
KernelSource parse_kernel_source(std::string_view json);

}  // namespace ferry::sandbox
