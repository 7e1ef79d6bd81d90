// The machine's OpenCL devices, and how programs are built for them.
#pragma once

#include <CL/opencl.hpp>
#include <string>
#include <vector>

namespace ferry::opencl {

/// A device with its context. Copies share both.
class Device {
 public:
  explicit Device(const cl::Device& device) : device_(device), context_(device) {}

  const cl::Device& handle() const { return device_; }
  const cl::Context& context() const { return context_; }

  /// With IEEE arithmetic. Throws Error with the start of the compiler's log.
  cl::Program build(const std::string& source) const;

 private:
  cl::Device device_;
  cl::Context context_;
};

/// Those of every platform. None on a machine without OpenCL.
std::vector<cl::Device> find_devices();

std::string name_of(const cl::Device& device);
bool is_gpu(const cl::Device& device);

/// Such as "clCreateBuffer failed with CL_OUT_OF_RESOURCES".
std::string describe(const cl::Error& error);

/// How long a finished command ran, on a queue with profiling.
double seconds_of(const cl::Event& event);

}  // namespace ferry::opencl
