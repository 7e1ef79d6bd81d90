// What a trap says about its place in the source.
#include "tests/platform/platform.hpp"

namespace ferry::test {
namespace {

TEST(Backtrace, GivesFilesLinesAndInlinedCallsWithDebugInformation) {
  const auto module = platform_module("inlined_crash.c", {"-g"});
  for (const std::string& tier : both_tiers) {
    const Ran ran = run_on_tier(tier, module);
    EXPECT_EQ(ran.status, 134);
    EXPECT_THAT(ran.err, testing::ContainsRegex("integer divide by zero\n"
                                                "  in scale at [^\n]*inlined_crash.c:4\n"
                                                "  in average at [^\n]*inlined_crash.c:8\n"
                                                "  in main at [^\n]*inlined_crash.c:15\n"));
  }
}

TEST(Backtrace, GivesNamesAloneWithoutIt) {
  const Ran ran = run_on_tier("interpreter", platform_module("inlined_crash.c"));
  EXPECT_THAT(ran.err, testing::HasSubstr("by zero\n  in average\n  in main\n"));
}

}  // namespace
}  // namespace ferry::test
