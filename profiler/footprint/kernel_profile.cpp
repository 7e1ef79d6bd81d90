// Surveys a loop's body as a function of its range, and evaluates the formulas for one launch.
#include "profiler/footprint/kernel_profile.hpp"

#include <algorithm>

#include "profiler/footprint/function_profiler.hpp"

namespace ferry {
namespace {

using Step = Expression::Step;

/// Evaluates formulas for a call whose memory can only be asked for.
class Evaluator {
 public:
  Evaluator(std::span<const Value> arguments, const GuestReader& read)
      : call_{arguments, {}}, read_(read) {}

  /// Replaces each load, with its operand, by what it gives.
  std::optional<double> operator()(const Expression& formula) const {
    std::vector<Step> steps;
    std::vector<size_t> starts;  // In `steps`, of each operand that is waiting.
    for (const Step& step : formula.steps()) {
      const size_t operands = info(step.operation).operands;
      if (operands == 0) starts.push_back(steps.size());
      if (operands > 1) starts.resize(starts.size() - operands + 1);
      if (step.operation < Operation::load8 || step.operation > Operation::load32) {
        steps.push_back(step);
        continue;
      }
      const auto operand = steps.begin() + static_cast<ptrdiff_t>(starts.back());
      const std::optional<double> loaded = load(step.operation, {operand, steps.end()});
      if (!loaded) return std::nullopt;
      steps.erase(operand, steps.end());
      steps.push_back({Operation::constant, *loaded});
    }
    return expression(std::move(steps)).evaluate(call_);
  }

 private:
  static Expression expression(std::vector<Step> steps) {
    return Expression::from_steps(std::move(steps)).value_or(Expression());
  }

  std::optional<double> load(Operation operation, std::vector<Step> operand) const {
    const std::optional<int64_t> address = expression(std::move(operand)).evaluate_exactly(call_);
    const size_t size = operation == Operation::load32 ? 4 : operation == Operation::load16 ? 2 : 1;
    int32_t word = 0;
    const std::span bytes(reinterpret_cast<uint8_t*>(&word), size);
    if (!address || !read_(static_cast<uint32_t>(*address), bytes)) return std::nullopt;
    return word;
  }

  CallState call_;
  const GuestReader& read_;
};

}  // namespace

KernelProfile::KernelProfile(const Module& module, uint32_t body) {
  if (body >= module.functions.size() || module.functions[body].imported() ||
      module.type_of(body) != omp::type_of(omp::Signature::range)) {
    fail("function {} is not the body of a parallel loop", body);
  }
  profiler::Program program(module);
  const profiler::CallGraph calls(program);
  const profiler::Effects effects(program, calls);
  body_.index = body;
  profiler::FunctionProfiler(program, calls, effects).describe(body_, profiler::candidate_effort);
}

LaunchEstimate KernelProfile::estimate(const omp::Loop& loop, const GuestReader& read) const {
  const Value arguments[] = {Value::of(loop.context), Value::of(uint64_t{0}), Value::of(loop.count),
                             Value::of(loop.result)};
  const Evaluator evaluate(arguments, read);
  LaunchEstimate estimate;
  const std::optional<double> cost = evaluate(body_.cost);
  estimate.operations = std::max(cost.value_or(0), static_cast<double>(loop.count));
  estimate.operations_known = body_.cost_known && cost >= 0.0;

  std::vector<Range> ranges;
  for (const ContextObject& object : body_.objects) {
    const std::optional<double> address = evaluate(object.address);
    const std::optional<double> extent = evaluate(object.extent);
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
