// C programs whose parallel loops run on an OpenCL device print what the interpreter prints.

#include <gmock/gmock.h>

#include "tests/end_to_end/harness.hpp"

namespace ferry::test {
namespace {

using testing::HasSubstr;

const Words on_opencl = {"--place", "opencl"};

/// Expects the same output and status as from the interpreter.
Ran run_both(TestServer& server, const std::filesystem::path& module, const std::string& only,
             const Words& arguments = {}) {
  const Ran local = run_reported({"--offload", "never"}, module, arguments);
  Ran offloaded = run_always(server.address(), module, arguments, {"--only", only});
  EXPECT_EQ(offloaded.out, local.out);
  EXPECT_EQ(offloaded.status, local.status);
  return offloaded;
}

LoopReport all_loops(const Ran& ran, std::string_view prefix = "") {
  LoopReport sum;
  for (const FunctionReport& function : ran.report.functions) {
    if (function.name.starts_with(prefix)) sum += function.loops;
  }
  return sum;
}

TEST(OpenCl, RunsLoopsAsPeopleWriteThemOrSaysWhyNot) {
  TestServer server(on_opencl);
  const auto module = compile(source_path("tests/end_to_end/opencl_loops.c"));
  const Ran ran = run_both(server, module, "on_*");
  EXPECT_EQ(ran.status, 0);
  EXPECT_EQ(ran.fallbacks(), 0);
  EXPECT_EQ(all_loops(ran, "on_opencl_").on_opencl, 3 + 3 * 8);
  EXPECT_EQ(all_loops(ran, "on_opencl_").on_threads, 0);
  EXPECT_THAT(ran["on_threads_recursion"].reason, HasSubstr("recursive"));
  EXPECT_THAT(ran["on_threads_identity"].reason, HasSubstr("omp_get_thread_num"));
  EXPECT_THAT(ran["on_threads_alone"].reason, HasSubstr("asks for one thread"));
  EXPECT_THAT(ran["on_threads_chunks"].reason, HasSubstr("has a chunk size"));
  EXPECT_THAT(ran["on_threads_linear"].reason, HasSubstr("`linear`"));
  EXPECT_THAT(ran["on_threads_ordered"].reason, HasSubstr("`ordered`"));
  EXPECT_THAT(ran["on_threads_if"].reason, HasSubstr("`if` clause is false"));

  const Ran trapped = run_both(server, module, "on_*", {"1234"});
  EXPECT_EQ(trapped.status, 134);
  EXPECT_THAT(trapped.err, HasSubstr("integer divide by zero"));
  EXPECT_EQ(trapped["on_threads_trap"].fallbacks, 1);

  const Ran null = run_both(server, module, "on_*", {"-1", "null"});
  EXPECT_THAT(null.err, HasSubstr("null pointer"));
  EXPECT_EQ(null["on_threads_trap"].fallbacks, 1);
}

TEST(OpenCl, RunsTheExamples) {
  TestServer server(on_opencl);
  const std::pair<std::string, Words> examples[] = {{"kmeans", {"500", "5", "7", "2"}},
                                                    {"matmul", {"37"}},
                                                    {"convolve", {"50", "3"}},
                                                    {"binomial", {"100", "33"}},
                                                    {"black_scholes", {"3000"}}};
  for (const auto& [name, arguments] : examples) {
    SCOPED_TRACE(name);
    const auto module = compile(source_path("examples/gpu/" + name + ".c"));
    const Ran ran = run_both(server, module, name, arguments);
    EXPECT_EQ(ran.fallbacks(), 0);
    EXPECT_GE(all_loops(ran).on_opencl, 1);
    EXPECT_EQ(all_loops(ran).on_threads, 0);
  }
}

TEST(OpenCl, KeepsBodiesOnTheDeviceFromCallToCall) {
  TestServer server(on_opencl);
  const auto module = compile(source_path("tests/programs/nbody.c"));
  const Ran once = run_both(server, module, "step", {"1024", "1"});
  const Ran often = run_both(server, module, "step", {"1024", "4"});
  EXPECT_EQ(often["step"].ran_opencl, 4);
  EXPECT_EQ(often["step"].loops.on_opencl, 8);
  EXPECT_EQ(often.fallbacks(), 0);
  // But for a page that the arrays share with variables of printf's.
  EXPECT_LE(often["step"].loops.bytes_uploaded, once["step"].loops.bytes_uploaded + 3 * 4096);
}

}  // namespace
}  // namespace ferry::test
