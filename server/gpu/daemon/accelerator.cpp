#include "server/gpu/daemon/accelerator.hpp"

#include <map>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace ferry::opencl {

cl::Program Accelerator::build(const std::string& source) const {
  constexpr size_t log_limit = 400;
  cl::Program program(context_, source);
  // The C++ binding asks for the log after any failure, and its own failure then hides the cause.
  const char* options = "-cl-std=CL1.2 -cl-fp32-correctly-rounded-divide-sqrt -w";
  const cl_int status = ::clBuildProgram(program(), 1, &accelerator_(), options, nullptr, nullptr);
  if (status != CL_SUCCESS) {
    std::string cause = describe(cl::Error(status, "clBuildProgram"));
    if (status == CL_BUILD_PROGRAM_FAILURE) {
      cause += ": " + program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(accelerator_).substr(0, log_limit);
    }
    throw Error(printable(cause));
  }
  return program;
}

std::vector<cl::Device> find_accelerators() {
  // The loader reports the lack of platforms as an error, and so does a platform without
  // accelerators.
  std::vector<cl::Platform> platforms;
  cl_uint count = 0;
  if (::clGetPlatformIDs(0, nullptr, &count) == CL_SUCCESS && count > 0) {
    cl::Platform::get(&platforms);
  }
  std::vector<cl::Device> all;
  for (const cl::Platform& platform : platforms) {
    if (::clGetDeviceIDs(platform(), CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS)
      continue;
    std::vector<cl::Device> accelerators;
    platform.getDevices(CL_DEVICE_TYPE_ALL, &accelerators);
    all.insert(all.end(), accelerators.begin(), accelerators.end());
  }
  return all;
}

std::string name_of(const cl::Device& accelerator) { return accelerator.getInfo<CL_DEVICE_NAME>(); }

bool is_gpu(const cl::Device& accelerator) {
  return (accelerator.getInfo<CL_DEVICE_TYPE>() & CL_DEVICE_TYPE_CPU) == 0;
}

std::string describe(const cl::Error& error) {
  static const std::map<cl_int, std::string> names = {
      {CL_MEM_OBJECT_ALLOCATION_FAILURE, "CL_MEM_OBJECT_ALLOCATION_FAILURE"},
      {CL_OUT_OF_RESOURCES, "CL_OUT_OF_RESOURCES"},
      {CL_OUT_OF_HOST_MEMORY, "CL_OUT_OF_HOST_MEMORY"},
      {CL_BUILD_PROGRAM_FAILURE, "CL_BUILD_PROGRAM_FAILURE"}};
  const auto name = names.find(error.err());
  return fmt::format("{} failed with {}", error.what(),
                     name != names.end() ? name->second : std::to_string(error.err()));
}

double seconds_of(const cl::Event& event) {
  return 1e-9 * static_cast<double>(event.getProfilingInfo<CL_PROFILING_COMMAND_END>() -
                                    event.getProfilingInfo<CL_PROFILING_COMMAND_START>());
}

}  // namespace ferry::opencl
