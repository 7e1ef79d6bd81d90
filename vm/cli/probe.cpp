#include "vm/cli/probe.hpp"

#include <algorithm>
#include <limits>

#include "common/base/clock.hpp"
#include "common/base/error.hpp"

namespace ferry::cli {
namespace {

constexpr uint32_t calls = 8;

/// A device has no compiler, so this is `sum(n)`, which adds 1 to n in a loop, ready made.
Bytecode sum_module() {
  // clang-format off
  return Bytecode({
      0, 'a', 's', 'm', 1, 0, 0, 0,
      1, 6, 1, 0x60, 1, 0x7f, 1, 0x7f,           // (type (func (param i32) (result i32)))
      3, 2, 1, 0,                                // (func (type 0))
      5, 3, 1, 0, 1,                             // (memory 1)
      7, 7, 1, 3, 's', 'u', 'm', 0, 0,           // (export "sum" (func 0))
      10, 27, 1, 25, 1, 1, 0x7f,                 // (local $total i32)
      0x03, 0x40,                                // loop
      0x20, 1, 0x20, 0, 0x6a, 0x21, 1,           //   $total += $n
      0x20, 0, 0x41, 1, 0x6b, 0x22, 0, 0x0d, 0,  //   again if --$n
      0x0b, 0x20, 1, 0x0b});                     // end, $total
  // clang-format on
}

}  // namespace

TierReport probe_tier(const ProgramOptions& options) {
  Program program(sum_module(), {}, options);
  if (program.call<uint32_t>("sum", 100) != 5050) fail("a result is wrong");
  return program.tier();
}

Probe probe(OffloadOptions server) {
  server.mode = OffloadMode::always;
  server.count_calls = true;
  ProgramOptions options;
  options.tier = TierMode::interpreter;
  options.attach_server(std::move(server));
  Program program(sum_module(), {}, options);

  double quickest = std::numeric_limits<double>::infinity();
  for (uint32_t n = 1; n <= calls; ++n) {
    const Time start = Clock::now();
    if (program.call<uint32_t>("sum", n) != n * (n + 1) / 2) return {"a result is wrong", true};
    quickest = std::min(quickest, seconds_since(start));
  }

  const Report report = program.detach_server();
  // The module has no profile, so its function is known only once the server has sent one.
  if (report.functions.empty()) return {report.problem, false};
  const FunctionReport& sum = report.functions.front();
  if (sum.offloaded_calls == calls) return {"", true, quickest};
  return {report.problem.empty() ? sum.reason : report.problem, true};
}

}  // namespace ferry::cli
