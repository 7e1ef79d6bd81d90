// The C and C++ libraries: exceptions, jumps, locks and threads, and what a program pays for them.
#include "common/wasm/module.hpp"
#include "tests/platform/platform.hpp"

namespace ferry::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

Ran interpret(const fs::path& module, const Words& flags = {}, const Words& arguments = {}) {
  return run_on_tier("interpreter", module, flags, arguments);
}

void expect_as_with_gcc(const std::string& name) {
  const std::string expected = native_output(platform_source(name));
  const fs::path module = platform_module(name);
  for (const std::string& tier : both_tiers) {
    const Ran ran = run_on_tier(tier, module, {"--threads", "4"});
    EXPECT_EQ(ran.out, expected) << tier;
    EXPECT_EQ(ran.status, 0) << ran.err;
  }
}

void expect_one_offload(const fs::path& module, const std::string& function) {
  const TestServer server;
  const Ran ran = run_always(server.address(), module, {}, {"--only", function});
  EXPECT_EQ(ran.out, interpret(module).out);
  EXPECT_EQ(ran[function].offloaded_calls, 1) << ran[function].reason;
  EXPECT_EQ(ran.fallbacks(), 0);
}

TEST(Library, HelloWorldIsSmallAndPlain) {
  const fs::path path = compile_text(R"(
    #include <stdio.h>
    int main(int count, char** words) { printf("hello, %s %d\n", words[0], count); })");
  EXPECT_LT(fs::file_size(path), 60000);
  for (const auto module = load_module(read_file(path)); const Import& import : module->imports) {
    EXPECT_EQ(import.module, "wasi_snapshot_preview1");
  }
  // Without flags, this accepts WebAssembly 2.0 and no more.
  output_of({"wasm-validate", path});
}

TEST(Library, OneBlockMayBeLargerThanTwoGibibytes) {
  EXPECT_EQ(interpret(platform_module("malloc_3gb.c")).out, "3\n1\n1\n");
}

TEST(Library, AProgramMayDefineAnyFunctionOfTheLibrary) {
  EXPECT_EQ(interpret(compile_text(R"(
    #include <stdio.h>
    #include <stdlib.h>
    long random(void) { return 4; }
    int main(void) { srandom(1), printf("%ld", random()); })"))
                .out,
            "4");
}

TEST(Library, SetjmpTakesTheErrorPath) {
  const fs::path module = platform_module("setjmp_error_path.c");
  EXPECT_EQ(interpret(module).out, "decoded\n");
  EXPECT_EQ(interpret(module, {}, {"bad"}).out, "bad file\n");
}

TEST(Library, ALocaleThatIsMissingIsRefused) {
  const fs::path module = compile_text(R"(
    #include <locale.h>
    #include <stdio.h>
    #include <stdlib.h>
    int main(void) {
      printf("%d %d ", !setlocale(LC_ALL, "pt_BR"), !newlocale(LC_ALL_MASK, "de_DE.UTF-8", 0));
      printf("%s %d ", setlocale(LC_NUMERIC, 0), (int)MB_CUR_MAX);
      printf("%s ", setlocale(LC_CTYPE, "en_GB.utf8"));
      printf("%d %d", (int)MB_CUR_MAX, !setlocale(LC_ALL, ""));
    })");
  EXPECT_EQ(interpret(module).out, "1 1 C 1 C.UTF-8 4 0");
}

TEST(Library, JumpsAreAsWithGcc) { expect_as_with_gcc("jumps.c"); }

TEST(Library, AJumpRunsNoDestructor) { expect_as_with_gcc("jump_past_objects.cpp"); }

TEST(Library, ACallThatJumpsIsOffloaded) {
  expect_one_offload(platform_module("jumps.c"), "count_jumps");
}

TEST(Library, ExceptionsAreAsWithGcc) { expect_as_with_gcc("exceptions.cpp"); }

TEST(Library, ACallThatCatchesIsOffloaded) {
  expect_one_offload(platform_module("exceptions.cpp", {"-DSERIAL"}), "sum_checked");
}

TEST(Library, AnUncaughtExceptionIsReportedAfterTheOutput) {
  const fs::path module = platform_module("uncaught.cpp");
  const std::string overheat = "terminate called after throwing plant::Overheat: 90 degrees\n";
  const std::pair<std::string, std::string> cases[] = {
      {"main", overheat},
      {"noexcept", overheat},
      {"thread", overheat},
      {"handler", "own handler 1\n"},
      {"number", "throwing int\n"},
      {"warm", "throwing std::invalid_argument: stoi: no conversion\n"},
      {"terminate", "without an active exception\n"}};
  for (const auto& [way, message] : cases) {
    const Ran ran = interpret(module, {}, {way});
    EXPECT_EQ(ran.status, 134) << way;
    EXPECT_EQ(ran.out, "before") << way;
    EXPECT_THAT(ran.err, HasSubstr(message)) << way;
  }
  EXPECT_THAT(interpret(module, {}, {"main"}).err, HasSubstr("in overheat()"));
}

TEST(Library, ACaughtExceptionLosesNoFile) {
  const TemporaryFolder folder;
  const Finished ran =
      run_ferry({"run", "--tier", "interpreter", "--dir", folder.path().native() + "::.",
                 platform_module("catch_loses_file.cpp")},
                "1\n2\nx\n3\n");
  EXPECT_EQ(ran.status, 0) << ran.err;
  EXPECT_EQ(read_text(folder / "rows.csv"), "1\n2\n3\n");
}

TEST(Library, HasTheStandardFilesystem) {
  const TemporaryFolder folder;
  const Ran ran =
      interpret(platform_module("std_filesystem.cpp"), {"--dir", folder.path().native() + "::."});
  EXPECT_EQ(ran.out,
            "0\ntree/c.txt 2\ntree/deep -1\ntree/deep/a.txt 5\ntree/link 2\n600 1 c.txt\n1\n5\n")
      << ran.err;
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

TEST(Library, CallOnceMakesATeamWait) {
  EXPECT_EQ(interpret(platform_module("call_once_returns_early.cpp"), {"--threads", "4"}).out,
            "runs 1, unfinished 0, last 1\n");
}

TEST(Library, LocksWithoutThreadsLeaveAProgramSerial) {
  const fs::path module = platform_module("one_thread_locks.c");
  output_of({"wasm-validate", module});
  EXPECT_EQ(interpret(module).out, native_output(platform_source("one_thread_locks.c")));
  expect_one_offload(module, "add_locked");
  EXPECT_THAT(interpret(module, {}, {"relock"}).err, HasSubstr("deadlock"));
}

TEST(Library, ThreadsAreAsWithGcc) { expect_as_with_gcc("thread_library.c"); }

TEST(Library, CountsTheProcessors) {
  const fs::path module = compile(scratch_file("count.cpp", R"(
    #include <cstdio>
    #include <thread>
    int main() { std::printf("%u", std::thread::hardware_concurrency()); })"));
  EXPECT_EQ(interpret(module, {"--threads", "3"}).out, "3");
}

}  // namespace
}  // namespace ferry::test
