// OpenMP as it turns up in programs that were written for other compilers.
#include "tests/platform/platform.hpp"

namespace ferry::test {
namespace {

TEST(ForeignOpenMp, IsOnByDefaultAndHasLibompsRoutines) {
  EXPECT_EQ(run_on_tier("interpreter", platform_module("openmp_on_by_default.c")).out, "4950\n");
  EXPECT_EQ(run_on_tier("interpreter", platform_module("omp_kmp.c")).out, "7\n");
}

TEST(ForeignOpenMp, TargetLoopsAndLoopsThatMightThrowReachAnAccelerator) {
  const TestServer server({"--place", "opencl"});
  const Ran ran =
      run_always(server.address(), platform_module("gpu_loops.cpp"), {}, {"--only", "*:*"});
  EXPECT_EQ(ran.out, "495000 198\n") << ran.err;
  for (const char* region : {"for_a_gpu:7", "for_a_gpu:9", "with_checks:17"}) {
    EXPECT_EQ(ran[region].loops.on_opencl, 1) << to_table(ran.report);
  }
  EXPECT_EQ(ran.fallbacks(), 0);
}

}  // namespace
}  // namespace ferry::test
