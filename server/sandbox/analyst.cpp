// Starts the child that analyses a module.
#include "server/sandbox/analysis.hpp"
#include "vm/module/module.hpp"
#include "vm/support/error.hpp"
#include "vm/support/file.hpp"
#include "vm/support/paths.hpp"
#include "vm/support/process.hpp"

namespace ferry::sandbox {
namespace {

/// Of the child's output, and so of what the front door holds.
constexpr rlim_t max_output_bytes = 256 << 20;

std::string run(const Analyst& analyst, std::span<const uint8_t> module, const std::string& task) {
  Finished finished = run_process({.arguments = {private_path("ferry-confine"), "--analyse", task},
                                   .limits = {{RLIMIT_AS, analyst.memory_limit},
                                              {RLIMIT_FSIZE, max_output_bytes},
                                              {RLIMIT_CORE, 0}},
                                   .own_group = true},
                                  analyst.time_limit, std::string(as_text(module)));
  if (finished.timed_out) fail("its analysis needed more than {} s", analyst.time_limit.count());
  if (finished.status != 0) {
    const std::string complaint = finished.err.substr(0, finished.err.find('\n')).substr(0, 400);
    fail("its analysis failed with status {}, given {} MiB of memory: {}", finished.status,
         analyst.memory_limit >> 20, printable(complaint));
  }
  return std::move(finished.out);
}

}  // namespace

std::string Analyst::profile(std::span<const uint8_t> module) const {
  return run(*this, module, "profile");
}

Translation Analyst::translate(std::span<const uint8_t> module, uint32_t function) const {
  const std::string output = run(*this, module, std::to_string(function));
  const size_t end = output.find('\0');
  return {output.substr(0, end), output.substr(end + 1)};
}

}  // namespace ferry::sandbox
