// A program's signals, on both tiers and with a server.
#include <csignal>

#include "common/base/paths.hpp"
#include "tests/platform/platform.hpp"

namespace ferry::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

const std::filesystem::path& signals_module() {
  static const std::filesystem::path module = platform_module("signals.c");
  return module;
}

TEST(Signals, BehaveAsOnLinux) {
  const std::string expected = native_output(platform_source("signals.c"));
  for (const std::string& tier : both_tiers) {
    const Ran ran = run_on_tier(tier, signals_module());
    EXPECT_EQ(ran.status, 0) << tier << ran.err;
    EXPECT_EQ(ran.out, expected) << tier;
  }
}

TEST(Signals, EndAProgramThatComputes) {
  for (const std::string& tier : both_tiers) {
    SCOPED_TRACE(tier);
    const auto run = [&](const std::string& mode) {
      return run_on_tier(tier, signals_module(), {}, {mode});
    };
    EXPECT_EQ(run("exit").status, SIGALRM);
    const Ran alarmed = run("alarm");
    EXPECT_EQ(alarmed.status, 128 + SIGALRM);
    EXPECT_EQ(alarmed.err, "");
    EXPECT_THAT(run("jump").err, HasSubstr("a signal handler was left by a jump"));
    const Ran aborted = run("abort");
    EXPECT_EQ(aborted.status, 134);
    EXPECT_EQ(aborted.out, "handled\n");
  }
}

TEST(Signals, OfAFastTimerLetTheProgramGetOn) {
  for (const std::string& tier : both_tiers) {
    EXPECT_EQ(run_on_tier(tier, signals_module(), {}, {"progress"}).status, 0) << tier;
  }
}

TEST(Signals, ComeFromOutside) {
  for (const std::string& tier : both_tiers) {
    for (const int number :
         {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGALRM, SIGUSR1, SIGUSR2, SIGWINCH}) {
      const std::string text = std::to_string(number);
      SCOPED_TRACE(tier + " " + text);
      const std::filesystem::path report = scratch_path("report.json");
      Talker ferry({command_path("ferry"), "run", "--tier", tier, "--report", report,
                    signals_module(), text});
      ASSERT_EQ(ferry.line(), "ready\n");
      for (int time = 0; time < 2; ++time) {
        ferry.process().signal(number);
        ASSERT_EQ(ferry.line(), text + "\n");
      }
      // The default actions of these two would dump core and do nothing.
      const int last = number == SIGQUIT || number == SIGWINCH ? SIGTERM : number;
      ferry.process().signal(last);
      EXPECT_EQ(ferry.process().wait(), 128 + last);
      EXPECT_EQ(read_report(report).tier.ran, tier);
    }
  }
}

TEST(Signals, BringACallBackFromTheServer) {
  const TestServer server;
  for (const std::string& tier : both_tiers) {
    SCOPED_TRACE(tier);
    const Ran ran = run_always(server.address(), signals_module(), {"offloaded"},
                               {"--tier", tier, "--only", "spin", "--only", "total"});
    EXPECT_EQ(ran.report.tier.ran, tier);
    // The second sum includes what the handler wrote.
    EXPECT_EQ(ran.out, "42000\n42001\n");
    EXPECT_EQ(ran["total"].offloaded_calls, 2U);
    EXPECT_EQ(ran["spin"].local_calls, 1U);
    EXPECT_THAT(ran["spin"].reason, HasSubstr("a signal came"));
  }
}

TEST(Signals, LoseNoWriteToAServer) {
  const TestServer server;
  for (const std::string& tier : both_tiers) {
    SCOPED_TRACE(tier);
    const Ran ran = run_always(server.address(), signals_module(), {"ticks"},
                               {"--tier", tier, "--only", "add_to_cells"});
    EXPECT_EQ(ran.report.tier.ran, tier);
    EXPECT_THAT(ran.out, testing::MatchesRegex("([^\n]*: 1\n){2}"));
    EXPECT_GT(ran["add_to_cells"].offloaded_calls, 0U);
  }
}

TEST(Signals, LetALoggerCloseItsFile) {
  const std::filesystem::path folder = scratch_path("logs");
  std::filesystem::create_directory(folder);
  Talker ferry({command_path("ferry"), "run", "--dir", folder.string() + "::.",
                platform_module("sigterm_handler_never_runs.c")});
  ASSERT_EQ(ferry.line(), "logging\n");
  ferry.process().signal(SIGTERM);
  EXPECT_EQ(ferry.process().wait(), 0);
  EXPECT_THAT(read_text(folder / "samples.csv"), StartsWith("time,celsius\n"));
}

TEST(Signals, CanLeaveABrokenPipeToTheProgram) {
  const std::filesystem::path folder = scratch_path("kept");
  std::filesystem::create_directory(folder);
  Pipe pipe;
  pipe.read_end = {};
  Process ferry(
      {.arguments = {command_path("ferry"), "run", "--dir", folder.string() + "::.", "--report",
                     folder / "report.json", platform_module("sigpipe_not_ignored.c")},
       .descriptors = {{pipe.write_end.get(), STDOUT_FILENO}}});
  EXPECT_EQ(ferry.wait(), 0);
  EXPECT_EQ(read_text(folder / "kept.txt"), "kept\n");
  EXPECT_EQ(read_report(folder / "report.json").tier.ran, "interpreter");
}

TEST(Signals, NeedNoMoreThanTheUsualCalls) {
  EXPECT_EQ(run_ferry({"run", platform_module("sigaction_shutdown.c")}).out, "0\n");
  EXPECT_EQ(run_ferry({"run", platform_module("alarm_and_dup.c")}).out, "1\n");
}

TEST(Signals, CostOtherProgramsNoImport) {
  const std::filesystem::path module = compile_text(R"(
    #include <pthread.h>
    #include <setjmp.h>
    #include <signal.h>
    #include <stdlib.h>
    #include <sys/select.h>
    #include <unistd.h>
    int main(int argc, char** argv) {
      static pthread_cond_t condition;
      static pthread_mutex_t mutex;
      jmp_buf place;
      if (setjmp(place)) return sleep(0) + usleep(1) + select(0, 0, 0, 0, &(struct timeval){0});
      if (argc > 2) pthread_cond_wait(&condition, &mutex);
      if (argc > 1) abort();
      longjmp(place, 1);
    })");
  EXPECT_THAT(read_text(module), Not(HasSubstr("ferry.posix.v1")));
  EXPECT_EQ(run_ferry({"run", module}).status, 0);
}

}  // namespace
}  // namespace ferry::test
