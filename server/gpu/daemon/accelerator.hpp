// The machine's accelerators, and how programs are built for them.
#pragma once

#include <CL/opencl.hpp>
#include <string>
#include <vector>

namespace ferry::opencl {

/// An accelerator with its context. Copies share both.
class Accelerator {
 public:
  explicit Accelerator(const cl::Device& accelerator)
      : accelerator_(accelerator), context_(accelerator) {}

  const cl::Device& handle() const { return accelerator_; }
  const cl::Context& context() const { return context_; }

  /// With IEEE arithmetic. Throws Error with the start of the compiler's log.
  cl::Program build(const std::string& source) const;

 private:
  cl::Device accelerator_;
  cl::Context context_;
};

/// Those of every platform. None on a machine without OpenCL.
std::vector<cl::Device> find_accelerators();

std::string name_of(const cl::Device& accelerator);
bool is_gpu(const cl::Device& accelerator);

/// Such as "clCreateBuffer failed with CL_OUT_OF_RESOURCES".
std::string describe(const cl::Error& error);

/// How long a finished command ran, on a queue with profiling.
double seconds_of(const cl::Event& event);

}  // namespace ferry::opencl
