// Exceptions and longjmp, inside an offloaded call and out of it.
#include "tests/platform/platform.hpp"

namespace ferry::test {
namespace {

TEST(OffloadedCall, CatchesAndThrowsWithoutFallingBack) {
  const TestServer server;
  const auto module = platform_module("offloaded_throws.cpp");
  const std::string expected = native_output(platform_source("offloaded_throws.cpp"));
  for (const std::string& tier : both_tiers) {
    const Ran ran = run_on_tier(
        tier, module, {"--server", server.address(), "--offload", "always", "--only", "heavy_*"});
    EXPECT_EQ(ran.out, expected) << ran.err;
    EXPECT_EQ(ran["heavy_catches"].offloaded_calls, 1);
    EXPECT_EQ(ran["heavy_throws"].offloaded_calls, 2);
    EXPECT_EQ(ran["heavy_jumps"].offloaded_calls, 1);
    EXPECT_EQ(ran.fallbacks(), 0);
  }
}

}  // namespace
}  // namespace ferry::test
