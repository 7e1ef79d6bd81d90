// Starts the child that analyses a module, and trusts nothing in its answer.
#include <sstream>

#include "common/base/error.hpp"
#include "common/base/lifeline.hpp"
#include "common/base/paths.hpp"
#include "common/base/text.hpp"
#include "server/sandbox/analysis.hpp"

namespace ferry::sandbox {
namespace {

/// Of the child's output, and so of what the gateway holds.
constexpr rlim_t max_output_bytes = 256 << 20;
constexpr size_t longest_line = 400;
constexpr int summary_version = 1;

std::string first_line(const std::string& text) {
  return printable(text.substr(0, std::min(text.find('\n'), longest_line)));
}

std::string run(const SandboxedAnalysis& analysis, std::span<const uint8_t> module,
                const std::string& task, uint32_t function = 0) {
  Finished finished = run_with_lifeline(
      {.arguments = {private_path("ferry-confine"), "--analyse", task, std::to_string(function)},
       .limits = {{RLIMIT_AS, analysis.memory_limit},
                  {RLIMIT_FSIZE, max_output_bytes},
                  {RLIMIT_CORE, 0}}},
      analysis.time_limit, std::string(as_text(module)), analysis.stop);
  if (finished.timed_out) fail("its analysis needed more than {} s", analysis.time_limit.count());
  if (finished.status == refused_status) fail("{}", first_line(finished.out));
  if (finished.status != 0) {
    fail("its analysis failed with status {}, given {} MiB of memory: {}", finished.status,
         analysis.memory_limit >> 20, first_line(finished.err));
  }
  return std::move(finished.out);
}

}  // namespace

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
  const auto summary = ModuleSummary::parse(run(*this, module, "validate"));
  if (!summary) fail("its analysis gave no summary");
  return *summary;
}

std::string SandboxedAnalysis::profile(std::span<const uint8_t> module) const {
  return run(*this, module, "profile");
}

Translation SandboxedAnalysis::translate(std::span<const uint8_t> module, uint32_t function) const {
  const std::string output = run(*this, module, "translate", function);
  const size_t end = output.find('\0');
  return {output.substr(0, end), output.substr(end + 1)};
}

std::string SandboxedAnalysis::function_name(std::span<const uint8_t> module,
                                             uint32_t function) const try {
  return first_line(run(*this, module, "function_name", function));
} catch (const Error&) {
  return fmt::format("func[{}]", function);
}

}  // namespace ferry::sandbox
