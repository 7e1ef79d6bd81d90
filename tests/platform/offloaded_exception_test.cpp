// Exceptions and longjmp, inside an offloaded call and out of it.
#include <set>

#include "tests/platform/platform.hpp"
#include "translator/call_plan.hpp"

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

/// What the server compiles for a function that fills a vector, when `main` has this body.
std::set<std::string> reach_of_cxx(const std::string& main) {
  const auto module = load_module(read_file(compile(scratch_file("grows.cpp", R"(
    #include <cstdio>
    #include <vector>
    extern "C" [[gnu::noinline]] int grows(int n) {
      std::vector<int> all;
      for (int i = 0; i < n; ++i) all.push_back(i * n);
      return all.at(n / 2);
    }
    int main(int count, char**) {)" + main + "}"))));
  const auto root = std::ranges::find(module->functions, "grows", &Function::name);
  const std::array roots{static_cast<uint32_t>(root - module->functions.begin())};
  const std::vector<uint32_t> reach = plan_call(*module, ir::CallGraph(*module), roots).reach;
  std::set<std::string> names;
  for (const uint32_t index : reach) names.insert(module->function_name(index));
  return names;
}

TEST(OffloadedCall, GetsCodeToThrowOnlyUnderACatchAndNoneToPrint) {
  using testing::Contains;
  using testing::Not;
  const auto prints = testing::ContainsRegex("printf|fputs|fflush");
  EXPECT_THAT(reach_of_cxx(R"(std::printf("%d", grows(count));)"),
              testing::AllOf(Not(Contains("__cxa_throw")), Not(Contains(prints))));
  EXPECT_THAT(reach_of_cxx(R"(try { std::printf("%d", grows(count)); } catch (...) { return 1; })"),
              testing::AllOf(Contains("__cxa_throw"), Not(Contains(prints))));
}

}  // namespace
}  // namespace ferry::test
