// Surveys a loop's body as a function of its range, and evaluates the formulas for one launch.
#include "profiler/footprint/kernel_profile.hpp"

#include <algorithm>

#include "profiler/footprint/function_profiler.hpp"

namespace ferry {

KernelProfile::KernelProfile(const Module& module, uint32_t body) {
  if (body >= module.functions.size() || module.functions[body].imported() ||
      module.type_of(body) != omp::type_of(omp::Signature::range)) {
    fail("function {} is not the body of a parallel loop", body);
  }
  profiler::Program program(module);
  const profiler::Effects effects(program);
  body_.index = body;
  body_.name = module.function_name(body);
  profiler::FunctionProfiler(program, effects).describe(body_, profiler::candidate_effort);
}

LaunchEstimate KernelProfile::estimate(const omp::Loop& loop, const GuestReader& read) const {
  const Value arguments[] = {Value::of(loop.context), Value::of(uint64_t{0}), Value::of(loop.count),
                             Value::of(loop.result)};
  const CallState call{.arguments = arguments, .memory = {}, .reader = &read};
  LaunchEstimate estimate;
  const std::optional<double> cost = body_.cost.evaluate(call);
  estimate.operations = std::max(cost.value_or(0), static_cast<double>(loop.count));
  estimate.operations_known = body_.cost_known && cost >= 0.0;

  std::vector<Range> ranges;
  for (const ContextObject& object : body_.objects) {
    const std::optional<double> address = object.address.evaluate(call);
    const std::optional<double> extent = object.extent.evaluate(call);
    if (!address || !extent || std::abs(*address) > UINT32_MAX) {
      const uint64_t guess = std::min<uint64_t>(loop.count, UINT32_MAX) * object.element_size;
      if (object.read) estimate.bytes_read += guess;
      if (object.write) estimate.bytes_written += guess;
      continue;
    }
    ranges.push_back({static_cast<uint32_t>(static_cast<int64_t>(*address)),
                      static_cast<uint32_t>(std::clamp<double>(*extent, 0, UINT32_MAX)),
                      object.read, object.write});
  }
  for (const Range& range : disjoint_ranges(ranges, UINT32_MAX)) {
    if (range.read) estimate.bytes_read += range.size;
    if (range.write) estimate.bytes_written += range.size;
  }
  return estimate;
}

}  // namespace ferry
