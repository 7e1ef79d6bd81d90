// handwritten-opencl exact|default REPEATS WORKLOAD [ARGS...]: the yardstick of bench/gpu.py.
//
// Runs a workload's own main, with its parallel loops replaced by the kernels of workloads.cl, and
// prints each run's kernel time in seconds on the standard error. `exact` asks for the arithmetic
// that Ferry must have; `default` lets the driver fuse and approximate.

#include <algorithm>
#include <map>

#include "common/base/error.hpp"
#include "embedded/handwritten_kernels.hpp"
#include "server/gpu/daemon/accelerator.hpp"

namespace {

using namespace ferry::opencl;

cl::Program program;
cl::CommandQueue queue;
double kernel_seconds = 0;

/// An array of 32-bit numbers, and its copy on the accelerator.
struct Array {
  Array(const void* data, int count)
      : bytes(size_t{4} * count),
        buffer(queue.getInfo<CL_QUEUE_CONTEXT>(), CL_MEM_READ_WRITE, bytes) {
    queue.enqueueWriteBuffer(buffer, CL_TRUE, 0, bytes, data);
  }
  void copy_to(void* data) const { queue.enqueueReadBuffer(buffer, CL_TRUE, 0, bytes, data); }

  size_t bytes;
  cl::Buffer buffer;
};

const cl::Buffer& argument(const Array& array) { return array.buffer; }
auto argument(const auto& number) { return number; }

/// Every kernel's first argument is `width`.
void launch(const char* name, int width, int height, const auto&... arguments) {
  constexpr size_t group = 128;
  cl::Kernel kernel(program, name);
  cl_uint index = 0;
  kernel.setArg(index++, width);
  (kernel.setArg(index++, argument(arguments)), ...);
  cl::Event event;
  queue.enqueueNDRangeKernel(kernel, cl::NullRange,
                             cl::NDRange((width + group - 1) / group * group, height),
                             cl::NDRange(group, 1), nullptr, &event);
  event.wait();
  kernel_seconds += seconds_of(event);
}

void start(bool exact) {
  std::vector<cl::Device> accelerators = find_accelerators();
  if (accelerators.empty()) ferry::fail("there is no OpenCL device");
  const Accelerator accelerator(std::ranges::max(accelerators, {}, is_gpu));
  queue = cl::CommandQueue(accelerator.context(), accelerator.handle(), CL_QUEUE_PROFILING_ENABLE);
  const std::string source(ferry::embedded::handwritten_kernels);
  program = exact ? accelerator.build("#pragma OPENCL FP_CONTRACT OFF\n" + source)
                  : cl::Program(accelerator.context(), source);
  if (!exact) program.build("-cl-std=CL1.2");
}

}  // namespace

extern "C" {

int assign(const float* points, const float* centres, int* cluster, int count, int dimensions,
           int clusters) {
  int moved = 0;
  const Array chosen(cluster, count);
  const Array counter(&moved, 1);
  launch("assign", count, 1, Array(points, count * dimensions),
         Array(centres, clusters * dimensions), chosen, counter, dimensions, clusters);
  chosen.copy_to(cluster);
  counter.copy_to(&moved);
  return moved;
}

void matmul(const float* a, const float* b, float* product, int n) {
  const Array out(product, n * n);
  launch("matmul", n, n, Array(a, n * n), Array(b, n * n), out);
  out.copy_to(product);
}

void convolve(float* image, float* scratch, int width, int height, const float* weights,
              int radius) {
  const Array pixels(image, width * height);
  const Array rows(scratch, width * height);
  const Array filter(weights, 2 * radius + 1);
  launch("convolve_rows", width, height, pixels, rows, filter, radius);
  launch("convolve_columns", width, height, rows, pixels, filter, radius, height);
  pixels.copy_to(image);
}

void binomial(const void* options, float* prices, int count, int steps, float rate,
              float volatility) {
  const Array out(prices, count);
  launch("binomial", count, 1, Array(options, 3 * count), out, steps, rate, volatility);
  out.copy_to(prices);
}

void black_scholes(const float* spot, const float* strike, const float* years, float* call,
                   float* put, int count, float rate, float volatility) {
  const Array calls(call, count);
  const Array puts(put, count);
  launch("black_scholes", count, 1, Array(spot, count), Array(strike, count), Array(years, count),
         calls, puts, rate, volatility);
  calls.copy_to(call);
  puts.copy_to(put);
}

void step(void* position, void* velocity, int n) {
  const Array positions(position, 3 * n);
  const Array velocities(velocity, 3 * n);
  launch("accelerate", n, 1, positions, velocities);
  launch("advance", n, 1, positions, velocities);
  positions.copy_to(position);
  velocities.copy_to(velocity);
}

using Main = int(int, char**);
Main kmeans_main, matmul_main, convolve_main, binomial_main, black_scholes_main, nbody_main;

}  // extern "C"

int main(int argc, char** argv) try {
  const std::map<std::string_view, Main*> workloads = {
      {"kmeans", kmeans_main},     {"matmul", matmul_main},
      {"convolve", convolve_main}, {"black_scholes", black_scholes_main},
      {"binomial", binomial_main}, {"nbody", nbody_main}};
  if (argc < 4 || !workloads.contains(argv[3])) {
    ferry::fail("usage: handwritten-opencl exact|default REPEATS WORKLOAD [ARGS...]");
  }
  start(std::string_view(argv[1]) == "exact");
  for (int repeats = std::atoi(argv[2]); repeats > 0; --repeats) {
    workloads.at(argv[3])(argc - 3, argv + 3);
    fmt::print(stderr, "kernels: {}\n", std::exchange(kernel_seconds, 0));
  }
  queue = cl::CommandQueue();
  program = cl::Program();
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
