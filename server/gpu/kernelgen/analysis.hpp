// A loop's profile and its translation, as the bytes in which they leave the sandbox.
#pragma once

#include <string>

#include "common/base/error.hpp"
#include "profiler/footprint/kernel_profile.hpp"
#include "translator/opencl/kernel_source.hpp"

namespace ferry::opencl {

/// The loop's own code keeps it off a device, so trying again is no use.
class Unsuitable : public Error {
 public:
  using Error::Error;
};

std::string serialize_profile(const KernelProfile& profile, const std::string& name);
std::string serialize_source(const KernelSource& source);
std::string serialize_refusal(const std::string& reason);

// These take any bytes. What they return is of bounded size, and its names and reasons are
// printable. They throw Unsuitable for a refusal, and Error for anything malformed.

/// The loop's name is that of the profile's `body()`.
KernelProfile parse_kernel_profile(const std::string& bytes);
/// The rest of its checks are write_program's.
KernelSource parse_kernel_source(const std::string& bytes);

}  // namespace ferry::opencl
