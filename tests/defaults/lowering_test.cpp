// OpenMP's loops, reductions and queries give what the serial program gives, wherever they run.
#include <gmock/gmock.h>

#include "tests/defaults/random_loops.hpp"
#include "tests/end_to_end/harness.hpp"

namespace ferry::test {
namespace {

void expect_locally(const std::filesystem::path& module, std::string_view expected) {
  for (const char* threads : {"1", "3"}) {
    const Finished finished = run_ferry({"run", "--threads", threads, module});
    EXPECT_EQ(finished.out, expected) << threads << " threads: " << finished.err;
  }
}

void expect_offloaded(const std::filesystem::path& module, std::string_view expected) {
  const TestServer server;
  const Ran ran = run_always(server.address(), module, {}, {"--only", "*:*", "--threads", "3"});
  EXPECT_EQ(ran.out, expected) << ran.err;
  EXPECT_GT(ran.offloaded_calls(), 0u);
  EXPECT_EQ(ran.fallbacks(), 0u);
}

TEST(Lowering, ConstructsOfCGiveTheirRightValues) {
  constexpr std::string_view expected =
      "wide bounds 11 6\n"
      "unequal 9 10 9\n"
      "slanted 20 15\n"
      "between 27 40\n"
      "infinities -inf inf -inf\n"
      "scans 100 130 140, 110 140 140\n"
      "scans 0 0 100, 0 0 100\n"
      "queries 0 1 1\n";
  const auto source = source_path("tests/defaults/programs/lowering.c");
  const auto module = compile(source, {"-fverify-intermediate-code"});
  expect_locally(module, expected);
  expect_offloaded(module, expected);
  expect_locally(compile(source, {"-O0", "-g", "-fverify-intermediate-code"}), expected);
}

TEST(Lowering, LoopsAreCorrectedInTemplatesLambdasAndMembers) {
  expect_locally(
      compile(source_path("tests/defaults/programs/lowering.cpp"), {"-fverify-intermediate-code"}),
      "11 11 11 11 11 11 11\n20 20 20 20 20\n");
}

TEST(Lowering, LoopsMayHaveBillionsOfIterations) {
  expect_locally(compile(source_path("tests/defaults/programs/long_loops.c")),
                 "4100000000 2100000000\n");
}

std::filesystem::path compile_random(uint64_t seed, int count, Language language) {
  const char* name = language == Language::c ? "random.c" : "random.cpp";
  return compile(scratch_file(name, random_loops(seed, count, language)),
                 {"-w", "-fverify-intermediate-code"});
}

/// `--gtest_random_seed=N` gives other loops.
uint64_t seed() { return GTEST_FLAG_GET(random_seed); }

TEST(RandomLoops, MatchTheSerialLoopInC) {
  expect_locally(compile_random(seed(), 60, Language::c), "60 loops\n");
}

TEST(RandomLoops, MatchTheSerialLoopInCpp) {
  expect_locally(compile_random(~seed(), 40, Language::cpp), "40 loops\n");
}

TEST(RandomLoops, MatchTheSerialLoopOnAServer) {
  expect_offloaded(compile_random(seed() + (1 << 20), 12, Language::c), "12 loops\n");
}

}  // namespace
}  // namespace ferry::test
