// Starts the child that analyses a module, and trusts nothing in its answer.
#include <sstream>

#include "common/base/error.hpp"
#include "common/base/lifeline.hpp"
#include "common/base/text.hpp"
#include "server/sandbox/plan_text.hpp"

namespace ferry::sandbox {
namespace {

/// Of the child's output, and so of what the gateway holds.
constexpr rlim_t max_output_bytes = 256 << 20;
constexpr size_t longest_line = 400;
constexpr int summary_version = 1;

std::string first_line(const std::string& text) {
  return printable(text.substr(0, std::min(text.find('\n'), longest_line)));
}

}  // namespace

std::string SandboxedAnalysis::run(std::span<const uint8_t> module, const char* task,
                                   const LoopCode& code) const {
  Command command{
      .arguments = {program, "--analyse", task},
      .limits = {{RLIMIT_AS, memory_limit}, {RLIMIT_FSIZE, max_output_bytes}, {RLIMIT_CORE, 0}}};
  for (const uint32_t number :
       {code.body, code.init, code.merge, code.partial_size, code.context_size}) {
    command.arguments.push_back(std::to_string(number));
  }
  return answer_of(run_with_lifeline(command, time_limit, std::string(as_text(module)), stop));
}

std::string SandboxedAnalysis::answer_of(Finished child) const {
  if (child.timed_out) fail("its analysis needed more than {} s", time_limit.count());
  if (child.status == refused_status && !first_line(child.out).empty()) {
    throw Unsuitable(first_line(child.out));
  }
  if (child.status != 0) {
    fail("its analysis failed with status {}, given {} MiB of memory: {}", child.status,
         memory_limit >> 20, first_line(child.err));
  }
  return std::move(child.out);
}

std::string ModuleSummary::text() const {
  return fmt::format("{} {} {} {}", summary_version, functions, memory_pages, table_elements);
}

std::optional<ModuleSummary> ModuleSummary::parse(const std::string& text) {
  ModuleSummary summary;
  int version = 0;
  std::istringstream words(text);
  words >> version >> summary.functions >> summary.memory_pages >> summary.table_elements;
  return words && version == summary_version ? std::optional(summary) : std::nullopt;
}

ModuleSummary SandboxedAnalysis::validate(std::span<const uint8_t> module) const {
  const auto summary = ModuleSummary::parse(run(module, "validate"));
  if (!summary) fail("its analysis gave no summary");
  return *summary;
}

std::string SandboxedAnalysis::profile(std::span<const uint8_t> module) const {
  return run(module, "profile");
}

FunctionPlan SandboxedAnalysis::plan(std::span<const uint8_t> module, uint32_t function,
                                     std::span<const uint32_t> compiled) const {
  const std::string input = to_text(compiled).append(as_text(module));
  const std::string output = run(as_bytes(input), "plan", {function});
  std::string_view text = output;
  FunctionPlan plan = take_plan(text);
  plan.name = first_line(plan.name);
  return plan;
}

std::vector<std::vector<uint32_t>> SandboxedAnalysis::plan_module(
    std::span<const uint8_t> module) const {
  const std::string output = run(module, "plan_module");
  std::vector<std::vector<uint32_t>> units;
  for (std::string_view text = output; !text.empty();) {
    if (units.emplace_back(take_numbers(text)).empty()) fail("its analysis gave an empty unit");
  }
  return units;
}

UnitSource SandboxedAnalysis::translate(std::span<const uint8_t> module, const PlannedUnit& unit,
                                        const Target& target) const {
  const std::string input = (to_text(target) + to_text(unit)).append(as_text(module));
  const std::string output = run(as_bytes(input), "translate");
  std::string_view text = output;
  const std::vector<uint32_t> effort = take_numbers(text);
  if (effort.size() != 1) fail("its analysis gave no source");
  return {std::string(text), std::min(to_effort(effort[0]), unit.most)};
}

KernelProfile SandboxedAnalysis::profile_loop(std::span<const uint8_t> module,
                                              const LoopCode& loop) const {
  return parse_kernel_profile(run(module, "profile_loop", loop));
}

KernelSource SandboxedAnalysis::translate_loop(std::span<const uint8_t> module,
                                               const LoopCode& loop) const {
  return parse_kernel_source(run(module, "translate_loop", loop));
}

std::string SandboxedAnalysis::function_name(std::span<const uint8_t> module,
                                             uint32_t function) const try {
  return first_line(run(module, "function_name", {function}));
} catch (const Error&) {
  return fmt::format("func[{}]", function);
}

}  // namespace ferry::sandbox
